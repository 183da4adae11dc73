package host

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Verb is something to do with a unit.
type Verb string

// The verbs.
const (
	Hold    Verb = "hold"   // let nothing start it, until Start
	Retire  Verb = "retire" // hold it, and stop it
	Stop    Verb = "stop"
	Start   Verb = "start"   // and enable it; this does not wait
	Restart Verb = "restart" // nor does this
	Reload  Verb = "reload"  // have systemd read its files
)

// Service acts on a unit. The variables, as NAME=VALUE, override its own for this start.
func (h Host) Service(ctx context.Context, verb Verb, unit string, variables ...string) error {
	return h.do(ctx, "service", []byte(strings.Join(variables, "\n")), string(verb), unit)
}

// Park has the kubelet stop static pods, by moving their manifests to Parked.
func (h Host) Park(ctx context.Context, components ...string) error {
	return h.do(ctx, "park", nil, append([]string{"in"}, components...)...)
}

// Unpark gives the manifests back.
func (h Host) Unpark(ctx context.Context, components ...string) error {
	return h.do(ctx, "park", nil, append([]string{"out"}, components...)...)
}

// ReaddManifest removes a static pod's manifest and adds it again, which has the kubelet try to start the pod now.
func (h Host) ReaddManifest(ctx context.Context, component string) error {
	return h.do(ctx, "park", nil, "readd", component)
}

// Processes lists the ID and the arguments of each process of a binary. Those in pods' own networks do not count.
func (h Host) Processes(ctx context.Context, name string) (all [][]string, err error) {
	out, err := h.ask(ctx, "processes", name)
	for line := range strings.Lines(out) {
		if words := strings.Fields(line); len(words) > 1 {
			all = append(all, words)
		}
	}
	return all, err
}

// Stopped reports whether a unit is known to be neither running nor about to.
func (h Host) Stopped(ctx context.Context, unit string) bool {
	out, _ := h.ask(ctx, "state", unit)
	state := strings.TrimSpace(out) // during a boot or a restart, an inactive unit has a job
	return state == "inactive" || state == "failed"
}

// Reader is a process that reads some files when it starts.
type Reader struct {
	ID    string
	Stale bool // one of them has changed since
}

// AnyStale reports whether one of the processes started before a file changed.
func AnyStale(processes []Reader) bool {
	return slices.ContainsFunc(processes, func(p Reader) bool { return p.Stale })
}

// Readers lists the processes of a binary, and whether each started before one of the files changed.
func (h Host) Readers(ctx context.Context, program string, files ...string) (all []Reader, err error) {
	out, err := h.ask(ctx, "readers", append([]string{program}, files...)...)
	for line := range strings.Lines(out) {
		id, state, _ := strings.Cut(strings.TrimSpace(line), " ")
		all = append(all, Reader{id, state == "stale"})
	}
	return all, err
}

// Terminate sends SIGTERM to a process, if it still runs that binary.
func (h Host) Terminate(ctx context.Context, program string, r Reader) error {
	return h.do(ctx, "terminate", nil, program, r.ID)
}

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

// RestartKubeletWithout is RestartKubelet that deletes checkpoint files while the kubelet is stopped.
func (h Host) RestartKubeletWithout(ctx context.Context, checkpoints []string) error {
	if len(checkpoints) == 0 {
		return h.RestartKubelet(ctx, "")
	}
	return h.do(ctx, "checkpoints", nil, checkpoints...)
}

// ForceAPIServerExit waits for the API server on port to shut down, and to answer its requests in flight within the
// limit. It then keeps the server from waiting for its watches.
func (h Host) ForceAPIServerExit(ctx context.Context, port string, limit time.Duration) error {
	return h.do(ctx, "force-exit", nil, port, strconv.Itoa(int(limit.Seconds())))
}

// CloseEtcdWatches waits for the etcd on a loopback port to shut down, and then keeps it from waiting for its watches.
func (h Host) CloseEtcdWatches(ctx context.Context, port string) error {
	return h.do(ctx, "close-watches", nil, port)
}
