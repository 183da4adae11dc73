package upgrade

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// upgradeControlPlane has kubeadm replace the machine's static pods, all but etcd, and rolls back unless they become
// healthy. On the first control plane, kubeadm also moves the cluster's own configuration to the hop's target.
func upgradeControlPlane(s *cluster.Survey, m *cluster.Machine, hop *Hop, addons Addons) engine.Step {
	v, first, command := hop.Target, m == hop.First, []string{"node"}
	if first {
		command = []string{"apply", v.String(), "--yes"}
	}
	args := slices.Concat(command, controlPlaneFlags(s.Facts, v, addons))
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
			return trial.ControlPlane(ctx, s, m, &f.State, v, first, func(ctx context.Context) error {
				if replaced {
					return nil
				}
				if s.Facts.HasStackedMember(m) {
					if err := h.MarkPending(ctx, host.UpgradeEtcd); err != nil {
						return err
					}
				}
				return replaceStaticPods(ctx, s, m.With(f), args)
			})
		})
}

func controlPlaneFlags(f *cluster.Facts, v release.Version, addons Addons) []string {
	return append([]string{"--etcd-upgrade=false"}, kubeadm.UpgradeFlags(f.Config.Kubeadm, v, addons.Skipped)...)
}

// replaceStaticPods gives kubeadm, which watches the pods through the API, a server that stays up.
func replaceStaticPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine, args []string) error {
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
	defer trial.KeepTouchingMirrorPods(ctx, s, m)()
	args = slices.Concat(args, []string{"--kubeconfig", host.Upgrade.Input()})
	upgrade := func(ctx context.Context) error { return kubeadmUpgrade(ctx, s, m, kubeconfig, args) }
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
func kubeadmUpgrade(ctx context.Context, s *cluster.Survey, m *cluster.Machine, input []byte, args []string) error {
	h := s.Host(m)
	// kubeadm takes the manifests' no_proxy from its environment, which need not know what the join has added.
	if proxy := prepare.APIServerProxy(m.Facts); proxy.IsSet() {
		h = h.Exempting(proxy.Exempt)
	}
	args = slices.Concat([]string{"upgrade"}, args, kubeadm.PatchFlags(s.Facts.Config.Kubeadm))
	run := func() error { return h.RunKubeadm(ctx, m.Facts, host.Upgrade, input, args) }
	for tries := 1; ; tries++ {
		err := engine.During(ctx, "kubeadm upgrade to finish", run)
		if failed, ran := errors.AsType[*host.CommandError](err); !ran || !lateTestPod.MatchString(failed.Cause) ||
			tries == testPodTries {
			return step.WithKubeletLog(ctx, h, err)
		}
		engine.Logf(ctx, "kubeadm's test pod was late, and kubeadm has changed nothing; running it again")
	}
}

// lateTestPod is kubeadm's preflight giving up on a pod after 15 s. A controller manager that the minor before has
// just restarted takes as long to win its leader election, and so can the first pull of the pod's image.
var lateTestPod = regexp.MustCompile(`\[ERROR CreateJob\].*did not complete`)

const testPodTries = 4
