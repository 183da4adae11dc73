package upgrade

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// upgradeControlPlane has kubeadm replace the machine's static pods, all but etcd. On the
// first control plane, kubeadm also moves the cluster's own configuration to version v.
// Pods that do not become healthy are rolled back.
func upgradeControlPlane(s *cluster.Survey, m *cluster.Machine, v release.Version, first bool, skipped []string) engine.Step {
	args := []string{"node"}
	if first {
		args = []string{"apply", v.String(), "--yes"}
	}
	args = slices.Concat(args, []string{"--etcd-upgrade=false"}, kubeadm.UpgradeFlags(s.Facts.Config.Kubeadm, v, skipped))
	var replaced bool
	timeouts := s.Timeouts
	base := engine.Step{ID: "upgrade", Title: "Upgrade the control plane", Timeout: timeouts.Upgrade + 2*timeouts.Ready}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (_ bool, err error) {
			if replaced = step.ControlPlaneAt(f, v); replaced && first {
				var current kubeadm.ClusterConfig
				current, err = s.ReadKubeadm(ctx)
				replaced = current.Version == v
			}
			return replaced && f.Jobs[host.Trial] == "", err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if !replaced {
				if err := keepManifests(ctx, h, f, v); err != nil {
					return err
				}
				if s.Facts.HasStackedMember(m) {
					if err := h.MarkPending(ctx, host.UpgradeEtcd); err != nil {
						return err
					}
				}
				if err := replaceStaticPods(ctx, s, m, f, host.Upgrade, args); err != nil {
					return err
				}
			}
			return proveOrRollBack(ctx, s, m, first)
		})
}

// upgradeEtcd has kubeadm replace the machine's etcd. Left to itself, kubeadm would
// restart etcd and the API server back to back, and their two outages would be one long one.
func upgradeEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{
		ID: "upgrade-etcd", Title: "Upgrade etcd", Timeout: s.Timeouts.Upgrade,
		Disrupts: engine.StaticPods,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.UpgradeEtcd] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			// kubeadm would do this only if it had a manifest to change, which it need not have any more.
			if err := h.RenewEtcd(ctx, f); err != nil {
				return err
			}
			// The other components' manifests are as this phase would write them, so it leaves them alone.
			return replaceStaticPods(ctx, s, m, f, host.UpgradeEtcd, []string{"node", "phase", "control-plane"})
		})
}

// replaceStaticPods gives kubeadm, which watches the pods through the API, a server that stays up.
func replaceStaticPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts, job host.Job, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Upgrade)
	defer cancel()
	server, err := step.OtherAPIServer(ctx, s, m)
	if err != nil {
		return err
	}
	kubeconfig, err := s.Facts.Admin.Through(cmp.Or(server, s.Facts.Admin.Server()))
	if err != nil {
		return err
	}
	defer step.ShortenOutage(ctx, s, m)()
	defer keepTouchingMirrorPods(ctx, s, m)()
	return step.WithFailFast(ctx, func(ctx context.Context) error {
		return kubeadmUpgrade(ctx, s, s.Host(m), f, job, kubeconfig, slices.Concat(args, []string{"--kubeconfig", job.Input()}))
	}, step.KubeletIsStopped(s, m), step.KubeletKeepsFailing(s, m))
}

func kubeadmUpgrade(ctx context.Context, s *cluster.Survey, h host.Host, f *host.Facts, job host.Job, input []byte, args []string) error {
	// kubeadm takes the manifests' no_proxy from its environment, which need not know what the join has added.
	if proxy := prepare.APIServerProxy(f); proxy.IsSet() {
		h = h.Exempting(proxy.Exempt)
	}
	return step.WithKubeletLog(ctx, h, engine.During(ctx, "kubeadm upgrade to finish", func() error {
		return h.RunKubeadm(ctx, f, job, input, slices.Concat([]string{"upgrade"}, args, kubeadm.PatchFlags(s.Facts.Config.Kubeadm)))
	}))
}

// keepTouchingMirrorPods spares each static pod that is replaced the kubelet's back-off. If it fails, that only costs time.
func keepTouchingMirrorPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	return step.Background(ctx, func(ctx context.Context) {
		for {
			select {
			case <-time.After(500 * time.Millisecond):
				_ = s.API.TouchMirrorPods(ctx, m.Name)
			case <-ctx.Done():
				return
			}
		}
	})
}

// retagKubeProxy upgrades a kube-proxy that kubeadm was kept away from.
func retagKubeProxy(s *cluster.Survey, v release.Version) engine.Step {
	return engine.Step{
		ID: "kube-proxy", Title: "Upgrade kube-proxy's image", Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error { return s.API.UpgradeKubeProxy(ctx, v) },
	}
}

// upgradeKubeletConfig has kubeadm write a worker's kubelet configuration for version v.
func upgradeKubeletConfig(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	base := engine.Step{ID: "upgrade", Title: "Upgrade the kubelet's configuration", Timeout: s.Timeouts.Upgrade}
	return step.OnHost(s, m, base,
		// The kubelet is replaced only after this step.
		func(ctx context.Context, _ *host.Facts) (bool, error) { return reports(s, m, v)(ctx) },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			return kubeadmUpgrade(ctx, s, h, f, host.Upgrade, nil, append([]string{"node"}, kubeadm.PreflightFlags(s.Facts.Config.Kubeadm)...))
		})
}

// restartKubelet starts a worker's new kubelet.
func restartKubelet(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: s.Timeouts.Step, Disrupts: engine.StaticPods,
		Done: reports(s, m, v),
		Do:   func(ctx context.Context) error { return s.Host(m).RestartKubelet(ctx, "") },
	}
}

// restartControlPlaneKubelet starts a control plane's new kubelet, on a detour, and
// stays until it has settled: one of a new minor goes on to restart etcd and the API server.
func restartControlPlaneKubelet(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: s.Timeouts.Ready, Disrupts: engine.StaticPods,
		Done: reports(s, m, v),
		Do: func(ctx context.Context) error {
			defer step.ShortenOutage(ctx, s, m)()
			if detoured, err := step.SetAPIOverride(ctx, s, m); err != nil {
				return err
			} else if !detoured {
				if err := s.Host(m).RestartKubelet(ctx, ""); err != nil {
					return err
				}
			}
			return step.WaitUntilSettled(ctx, s, m, step.Settling{Version: v})
		},
	}
}

func reports(s *cluster.Survey, m *cluster.Machine, v release.Version) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		node, _, err := s.API.Node(ctx, m.Name)
		return node.Kubelet == v, err
	}
}
