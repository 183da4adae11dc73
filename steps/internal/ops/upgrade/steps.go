package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// upgradeControlPlane has kubeadm replace the machine's static pods, all but etcd, and rolls back unless they become
// healthy. On the first control plane, kubeadm also moves the cluster's own configuration to the hop's target.
func upgradeControlPlane(s *cluster.Survey, m *cluster.Machine, hop *Hop, addons Addons) engine.Step {
	v, first, args := hop.Target, m == hop.First, []string{"node"}
	if first {
		args = []string{"apply", v.String(), "--yes"}
	}
	args = append(args, "--etcd-upgrade=false")
	args = append(args, kubeadm.UpgradeFlags(s.Facts.Config.Kubeadm, v, addons.Skipped)...)
	var replaced bool
	timeout := s.Timeouts.Upgrade + 2*s.Timeouts.Ready
	return step.OnHost(s, m, engine.Step{ID: "upgrade", Title: "Upgrade the control plane", Timeout: timeout},
		func(ctx context.Context, f *host.Facts) (_ bool, err error) {
			if replaced = step.ControlPlaneAt(f, v); replaced && first {
				var current kubeadm.ClusterConfig
				current, err = s.ReadKubeadm(ctx)
				replaced = current.Version == v
			}
			return replaced && f.Jobs[host.Trial] == "", err
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if replaced {
				return awaitOrRollBack(ctx, s, m, first)
			}
			// Keep the old manifests, unless an earlier attempt has replaced some already.
			isNew := func(component string) bool { return f.StaticPod(component).Version() == v }
			if !slices.ContainsFunc(step.APIComponents, isNew) {
				if err := h.KeepManifests(ctx, f, step.APIComponents); err != nil {
					return err
				}
			}
			if s.Facts.HasStackedMember(m) {
				if err := h.MarkPending(ctx, host.UpgradeEtcd); err != nil {
					return err
				}
			}
			if err := replaceStaticPods(ctx, s, m, f, host.Upgrade, args...); err != nil {
				return err
			}
			return awaitOrRollBack(ctx, s, m, first)
		})
}

// upgradeEtcd has kubeadm replace the machine's etcd. Left to itself, kubeadm would
// restart etcd and the API server back to back, and their two outages would be one long one.
func upgradeEtcd(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{
		ID: "upgrade-etcd", Title: "Upgrade etcd", Timeout: s.Timeouts.Upgrade, Disrupts: engine.StaticPods,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.UpgradeEtcd] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			// kubeadm would do this only if it had a manifest to change, which it need not have any more.
			if err := h.RenewEtcd(ctx, f); err != nil {
				return err
			}
			// The other components' manifests are as this phase would write them, so it leaves them alone.
			return replaceStaticPods(ctx, s, m, f, host.UpgradeEtcd, "node", "phase", "control-plane")
		})
}

// replaceStaticPods gives kubeadm, which watches the pods through the API, a server that stays up.
func replaceStaticPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts,
	job host.Job, args ...string,
) error {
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
	args = slices.Concat(args, []string{"--kubeconfig", job.Input()})
	upgrade := func(ctx context.Context) error { return kubeadmUpgrade(ctx, s, m.With(f), job, kubeconfig, args) }
	// kubeadm never stops the kubelet in an upgrade. Killing kubeadm now would leave half of the manifests new.
	kubeletIsStopped := func(ctx context.Context, _ time.Time) error {
		if !s.Host(m).Stopped(ctx, "kubelet") {
			return nil
		}
		return engine.WithFix(errors.New("the kubelet has been stopped, so nothing starts the new static pods"),
			"Run systemctl start kubelet on "+m.Name+". "+
				"kubeadm is still waiting there, and rolls back after five minutes.")
	}
	return step.WithFailFast(ctx, upgrade, kubeletIsStopped, step.KubeletKeepsFailing(s, m))
}

// kubeadmUpgrade runs kubeadm upgrade with the arguments, as a job that outlives a lost connection.
func kubeadmUpgrade(ctx context.Context, s *cluster.Survey, m *cluster.Machine,
	job host.Job, input []byte, args []string,
) error {
	h := s.Host(m)
	// kubeadm takes the manifests' no_proxy from its environment, which need not know what the join has added.
	if proxy := prepare.APIServerProxy(m.Facts); proxy.IsSet() {
		h = h.Exempting(proxy.Exempt)
	}
	args = slices.Concat([]string{"upgrade"}, args, kubeadm.PatchFlags(s.Facts.Config.Kubeadm))
	run := func() error { return h.RunKubeadm(ctx, m.Facts, job, input, args) }
	return step.WithKubeletLog(ctx, h, engine.During(ctx, "kubeadm upgrade to finish", run))
}

// keepTouchingMirrorPods spares each replaced static pod the kubelet's back-off. A failure only costs time.
func keepTouchingMirrorPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	return step.Every(ctx, 500*time.Millisecond, func(ctx context.Context) { _ = s.API.TouchMirrorPods(ctx, m.Name) })
}

// retagKubeProxy sets kube-proxy's image, where kubeadm's kube-proxy phase is skipped.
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
		func(ctx context.Context, _ *host.Facts) (bool, error) { return kubeletIsAt(s, m, v)(ctx) },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			args := append([]string{"node"}, kubeadm.PreflightFlags(s.Facts.Config.Kubeadm)...)
			return kubeadmUpgrade(ctx, s, m.With(f), host.Upgrade, nil, args)
		})
}

// restartKubelet starts a worker's new kubelet.
func restartKubelet(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: s.Timeouts.Step, Disrupts: engine.StaticPods,
		Done: kubeletIsAt(s, m, v),
		Do:   func(ctx context.Context) error { return s.Host(m).RestartKubelet(ctx, "") },
	}
}

// restartKubeletOnPeer starts a control plane's new kubelet, with a peer's API server if there is one. It waits
// for the static pods to settle, since a kubelet of a new minor goes on to restart etcd and the API server.
func restartKubeletOnPeer(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet", Timeout: s.Timeouts.Ready, Disrupts: engine.StaticPods,
		Done: kubeletIsAt(s, m, v),
		Do: func(ctx context.Context) error {
			defer step.ShortenOutage(ctx, s, m)()
			if err := step.RestartKubeletOnPeer(ctx, s, m); err != nil {
				return err
			}
			return step.WaitUntilSettled(ctx, s, m, step.Settling{Version: v})
		},
	}
}

// awaitStaticPods waits until a worker's new kubelet, of version v, runs its static pods for good: it may replace them
// some seconds after the node is Ready.
func awaitStaticPods(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	await := step.AwaitControlPlane(s, m)
	await.Do = func(ctx context.Context) error { return step.WaitUntilSettled(ctx, s, m, step.Settling{Version: v}) }
	return await
}

func kubeletIsAt(s *cluster.Survey, m *cluster.Machine, v release.Version) func(context.Context) (bool, error) {
	return func(ctx context.Context) (bool, error) {
		node, _, err := s.API.Node(ctx, m.Name)
		return node.Kubelet == v, err
	}
}

// verifyCAsUnchanged fails unless every control plane has the CAs and the service account key that
// the preflight found on it. That they were the same on all is a check before the run.
func verifyCAsUnchanged(s *cluster.Survey, before map[string]Keys) engine.Step {
	return engine.Step{
		ID: "keys", Title: "Verify the CAs and sa.key", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			var changed []string
			for _, name := range slices.Sorted(maps.Keys(before)) {
				before := before[name]
				now, err := keyReader(s)(ctx, s.Facts.Machines[name])
				if err != nil {
					return err
				}
				either := maps.Clone(before)
				maps.Copy(either, now)
				for _, file := range slices.Sorted(maps.Keys(either)) {
					if now[file] != before[file] {
						changed = append(changed, file+" on "+name)
					}
				}
				engine.Logf(ctx, "%s: compared %d files", name, len(either))
			}
			if changed == nil {
				return nil
			}
			return engine.WithFix(fmt.Errorf("changed during the upgrade: %s", strings.Join(changed, ", ")),
				"Copy the old file back from another control plane or a backup, and restart the host's static pods.")
		},
	}
}
