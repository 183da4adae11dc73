package act

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// UpgradeKubeletConfig has kubeadm write a worker's kubelet configuration for version v.
func (a Actor) UpgradeKubeletConfig(m *cluster.Machine, v release.Version) engine.Step {
	step := engine.Step{ID: "upgrade", Title: "Upgrade the kubelet's configuration", Timeout: a.Config.Timeouts.Upgrade}
	return a.onHost(m, step,
		// The kubelet is replaced only after this step.
		func(ctx context.Context, _ *host.Facts) (bool, error) { return a.reports(m, v)(ctx) },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			return a.kubeadmUpgrade(ctx, h, f, host.Upgrade, nil, append([]string{"node"}, kubeadm.PreflightFlags(a.Config.Kubeadm)...))
		})
}

// RestartKubelet starts a worker's new kubelet.
func (a Actor) RestartKubelet(m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: a.Config.Timeouts.Step, Disrupts: engine.StaticPods,
		Done: a.reports(m, v),
		Do:   func(ctx context.Context) error { return a.Host(m).RestartKubelet(ctx, "") },
	}
}

// RestartControlPlaneKubelet starts a control plane's new kubelet, on a detour, and
// stays until it has settled: one of a new minor goes on to restart etcd and the API server.
func (a Actor) RestartControlPlaneKubelet(m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: a.Config.Timeouts.Ready, Disrupts: engine.StaticPods,
		Done: a.reports(m, v),
		Do: func(ctx context.Context) error {
			defer a.shortenOutage(ctx, m)()
			if detoured, err := a.startDetour(ctx, m); err != nil {
				return err
			} else if !detoured {
				if err := a.Host(m).RestartKubelet(ctx, ""); err != nil {
					return err
				}
			}
			return a.awaitSettled(ctx, m, settling{version: v})
		},
	}
}

func (a Actor) reports(m *cluster.Machine, v release.Version) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		node, _, err := a.API.Node(ctx, m.Name)
		return node.Kubelet == v, err
	}
}
