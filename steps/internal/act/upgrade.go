package act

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
)

const (
	// requestGrace is how long an API server that has closed its port gets for its requests in flight.
	requestGrace = 3 * time.Second
	prodEvery    = 500 * time.Millisecond
)

// ControlPlaneAt reports whether kubeadm has finished bringing the host's control plane, etcd aside, to version v.
func ControlPlaneAt(f *host.Facts, v release.Version) bool {
	for _, component := range upgraded {
		if f.StaticPod(component).Version() != v {
			return false
		}
	}
	return f.Jobs[host.Upgrade] == ""
}

// UpgradeControlPlane has kubeadm replace the machine's static pods, all but etcd. On the
// first control plane, kubeadm also moves the cluster's own configuration to version v.
// Pods that do not become healthy are rolled back.
func (a Actor) UpgradeControlPlane(m *cluster.Machine, v release.Version, first bool) engine.Step {
	args := []string{"node"}
	if first {
		args = []string{"apply", v.String(), "--yes"}
	}
	args = slices.Concat(args, []string{"--etcd-upgrade=false"}, kubeadm.UpgradeFlags(a.Config.Kubeadm, v, a.Addons.Skipped))
	var replaced bool
	timeouts := a.Config.Timeouts
	step := engine.Step{ID: "upgrade", Title: "Upgrade the control plane", Timeout: timeouts.Upgrade + 2*timeouts.Ready}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (_ bool, err error) {
			if replaced = ControlPlaneAt(f, v); replaced && first {
				var current kubeadm.ClusterConfig
				current, err = a.ReadKubeadm(ctx)
				replaced = current.Version == v
			}
			return replaced && f.Jobs[host.Trial] == "", err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if !replaced {
				if err := keepManifests(ctx, h, f, v); err != nil {
					return err
				}
				if a.HasStackedMember(m) {
					if err := h.MarkPending(ctx, host.UpgradeEtcd); err != nil {
						return err
					}
				}
				if err := a.replaceStaticPods(ctx, m, f, host.Upgrade, args); err != nil {
					return err
				}
			}
			return a.proveOrRollBack(ctx, m, first)
		})
}

// UpgradeEtcd has kubeadm replace the machine's etcd. Left to itself, kubeadm would
// restart etcd and the API server back to back, and their two outages would be one long one.
func (a Actor) UpgradeEtcd(m *cluster.Machine) engine.Step {
	step := engine.Step{
		ID: "upgrade-etcd", Title: "Upgrade etcd", Timeout: a.Config.Timeouts.Upgrade,
		Disrupts: engine.StaticPods,
	}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.UpgradeEtcd] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			// kubeadm would do this only if it had a manifest to change, which it need not have any more.
			if err := h.RenewEtcd(ctx, f); err != nil {
				return err
			}
			// The other components' manifests are as this phase would write them, so it leaves them alone.
			return a.replaceStaticPods(ctx, m, f, host.UpgradeEtcd, []string{"node", "phase", "control-plane"})
		})
}

// replaceStaticPods gives kubeadm, which watches the pods through the API, a server that stays up.
func (a Actor) replaceStaticPods(ctx context.Context, m *cluster.Machine, f *host.Facts, job host.Job, args []string) error {
	ctx, cancel := context.WithTimeout(ctx, a.Config.Timeouts.Upgrade)
	defer cancel()
	server, err := a.otherAPIServer(ctx, m)
	if err != nil {
		return err
	}
	kubeconfig, err := a.Admin.Through(cmp.Or(server, a.Admin.Server()))
	if err != nil {
		return err
	}
	defer a.shortenOutage(ctx, m)()
	defer a.keepProdding(ctx, m)()
	return unlessDoomed(ctx, func(ctx context.Context) error {
		return a.kubeadmUpgrade(ctx, a.Host(m), f, job, kubeconfig, slices.Concat(args, []string{"--kubeconfig", job.Input()}))
	}, a.kubeletIsStopped(m), a.kubeletKeepsFailing(m))
}

func (a Actor) kubeadmUpgrade(ctx context.Context, h host.Host, f *host.Facts, job host.Job, input []byte, args []string) error {
	// kubeadm takes the manifests' no_proxy from its environment, which need not know what the join has added.
	if proxy := prepare.APIServerProxy(f); proxy.IsSet() {
		h = h.Exempting(proxy.Exempt)
	}
	return withEvidence(ctx, h, engine.During(ctx, "kubeadm upgrade to finish", func() error {
		return h.RunKubeadm(ctx, f, job, input, slices.Concat([]string{"upgrade"}, args, kubeadm.PatchFlags(a.Config.Kubeadm)))
	}))
}

// shortenOutage keeps the machine's API server from lingering, should it be stopped before
// the returned function is called. Where it is the nodes' endpoint, an outage longer than
// their grace period would have every node and pod marked not ready.
func (a Actor) shortenOutage(ctx context.Context, m *cluster.Machine) (stop func()) {
	a.API.Avoid(m.Name)
	return alongside(ctx, func(ctx context.Context) {
		if err := a.Host(m).ForceAPIServerExit(ctx, m.APIServer().Port(), requestGrace); err != nil && ctx.Err() == nil {
			engine.Logf(ctx, "cannot watch the old API server, which may take 30 s longer to go: %v", err)
		}
	})
}

// keepProdding spares each static pod that is replaced the kubelet's back-off. If it fails, that only costs time.
func (a Actor) keepProdding(ctx context.Context, m *cluster.Machine) (stop func()) {
	return alongside(ctx, func(ctx context.Context) {
		for {
			select {
			case <-time.After(prodEvery):
				_ = a.API.TouchMirrorPods(ctx, m.Name)
			case <-ctx.Done():
				return
			}
		}
	})
}

// RetagKubeProxy upgrades a kube-proxy that kubeadm was kept away from.
func (a Actor) RetagKubeProxy(v release.Version) engine.Step {
	return engine.Step{
		ID: "kube-proxy", Title: "Upgrade kube-proxy's image", Timeout: a.Config.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error { return a.API.UpgradeKubeProxy(ctx, v) },
	}
}
