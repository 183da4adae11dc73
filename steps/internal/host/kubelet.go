package host

import (
	"context"
	"fmt"
	"strconv"
	"time"
)

// kubeletUnit reads the files that kubeadm writes, and /etc/default/kubelet for an operator's own flags.
const kubeletUnit = `[Unit]
Description=Kubernetes node agent
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=%s --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf ` +
	`--kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml ` +
	`$KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=2

[Install]
WantedBy=multi-user.target
`

// EnableKubelet makes the kubelet start at boot. A unit that is there already is left as it is.
func (h Host) EnableKubelet(ctx context.Context, f *Facts) error {
	if !f.KubeletUnit {
		unit := fmt.Appendf(nil, kubeletUnit, f.Path(Kubelet))
		if err := h.Write(ctx, "/etc/systemd/system/kubelet.service", unit, 0o644); err != nil {
			return err
		}
	}
	return h.do(ctx, "enable-kubelet", nil)
}

// RestartKubelet restarts the kubelet, which leaves the containers running. Given a server,
// the kubelet talks to that API server instead of its own until the next RestartKubelet or reboot.
func (h Host) RestartKubelet(ctx context.Context, server string) error {
	if server == "" {
		return h.do(ctx, "restart-kubelet", nil)
	}
	return h.do(ctx, "restart-kubelet", nil, server)
}

// LogComplaints copies a unit's last errors into the step's log, as evidence.
func (h Host) LogComplaints(ctx context.Context, unit string) {
	// The step's own deadline has usually passed by now.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 3*time.Second)
	defer cancel()
	_ = h.do(ctx, "journal", nil, unit)
}

// ForceAPIServerExit waits for the API server on port to begin shutting down, gives
// its requests in flight the grace, and then keeps it from waiting for its watches.
func (h Host) ForceAPIServerExit(ctx context.Context, port string, grace time.Duration) error {
	return h.do(ctx, "hurry", nil, port, strconv.Itoa(int(grace.Seconds())))
}
