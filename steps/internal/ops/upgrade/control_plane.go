package upgrade

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// upgradeControlPlane runs kubeadm upgrade, which replaces those static pods that are not new yet, all but etcd.
// It rolls back unless they are healthy. On the first control plane, kubeadm also moves the cluster's own
// configuration to the hop's target.
func upgradeControlPlane(s *cluster.Survey, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	v, first := hop.Target, m == hop.First
	var replaced bool
	timeout := s.Timeouts.Upgrade + 2*s.Timeouts.Ready
	base := engine.Step{
		ID: "upgrade", Title: "Upgrade the control plane", Timeout: timeout, Permissions: []string{kube.Everything},
	}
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
			if !replaced && step.ManifestsAt(f, v) {
				if err := awaitMirrorPods(ctx, s, m.With(f)); err != nil {
					return err
				}
			}
			upgrade := func(ctx context.Context) error {
				if replaced {
					return nil
				}
				if !step.ManifestsAt(f, v) {
					if err := u.beforeKubeadmReplaces(ctx, s, m.With(f)); err != nil {
						return err
					}
				}
				// The run has just been through that phase, whose test pod takes seconds.
				var skipped []string
				if first && u.stopsOnce(m, hop) {
					skipped = []string{"preflight"}
				}
				return u.upgradeWithKubeadm(ctx, s, m.With(f), hop, u.controlPlaneArgs(s.Facts, m, hop, skipped...))
			}
			if err := trial.ControlPlane(ctx, s, m, &f.State, v, first, upgrade); err != nil {
				return err
			}
			return h.ClearPending(ctx, host.Trial)
		})
}

// beforeKubeadmReplaces notes that etcd has to follow, and renews the certificates if kubeadm must not.
func (u *Facts) beforeKubeadmReplaces(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if s.Facts.HasStackedMember(m) {
		if err := s.Host(m).MarkPending(ctx, host.UpgradeEtcd); err != nil {
			return err
		}
	}
	node := u.Drift.Nodes[m.Name]
	if len(node.OwnCertificates()) == 0 {
		return nil
	}
	_, others := node.Renewable() // kubeadm renews all certificates or none
	return s.Host(m).Renew(ctx, m.Facts, others...)
}

// controlPlaneArgs are those of kubeadm upgrade, but for the patches and the kubeconfig.
func (u *Facts) controlPlaneArgs(f *cluster.Facts, m *cluster.Machine, hop *Hop, skipped ...string) []string {
	args := []string{"node"}
	if m == hop.First {
		args = []string{"apply", hop.Target.String(), "--yes"}
	}
	return append(args, u.controlPlaneFlags(f, m, hop, skipped...)...)
}

func (u *Facts) controlPlaneFlags(f *cluster.Facts, m *cluster.Machine, hop *Hop, skipped ...string) []string {
	flags := []string{"--etcd-upgrade=false"}
	if len(u.Drift.Nodes[m.Name].OwnCertificates()) > 0 {
		flags = append(flags, "--certificate-renewal=false")
	}
	skipped = slices.Concat(skipped, u.Addons.Skipped)
	return append(flags, kubeadm.UpgradeFlags(f.Config.Kubeadm, hop.Target, skipped)...)
}

// adminKubeconfig gives a control plane's kubeadm a server that stays up. Its own may restart, or still be stopped
// from an earlier run.
func adminKubeconfig(ctx context.Context, s *cluster.Survey, m *cluster.Machine) ([]byte, error) {
	server, err := step.OtherAPIServer(ctx, s, m)
	if err != nil {
		return nil, err
	}
	return s.Facts.Admin.Through(cmp.Or(server, s.Facts.Admin.Server()))
}

func (u *Facts) upgradeWithKubeadm(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, args []string,
) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Upgrade)
	defer cancel()
	defer step.ShortenOutage(ctx, s, m)() // also after static-pods: kubeadm replaces a manifest that it finds different
	defer trial.KeepTouchingMirrorPods(ctx, s, m)()
	upgrade := func(ctx context.Context) error { return u.kubeadmUpgrade(ctx, s, m, hop, args) }
	return step.WithFailFast(ctx, upgrade, step.KubeletKeepsFailing(s, m))
}

// kubeadmUpgrade runs kubeadm upgrade with the arguments, as a job that outlives a lost connection.
// The machine's files keep their edits.
func (u *Facts) kubeadmUpgrade(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, args []string,
) error {
	h, settings := s.Host(m), s.Facts.Config.Kubeadm
	// kubeadm takes the manifests' no_proxy from its environment, which need not know what the join has added.
	if proxy := prepare.APIServerProxy(m.Facts); proxy.IsSet() {
		h = h.Exempting(proxy.Exempt)
	}
	patches, err := u.patches(ctx, s, m, hop, m.Path(host.Kubeadm))
	if err == nil && patches != nil {
		settings.Patches, err = h.WritePatches(ctx, patches)
	}
	if err != nil {
		return err
	}
	args = slices.Concat([]string{"upgrade"}, args, kubeadm.PatchFlags(settings))
	var kubeconfig []byte
	if m.RunsAPIServer() {
		if kubeconfig, err = adminKubeconfig(ctx, s, m); err != nil {
			return err
		}
		args = append(args, "--kubeconfig", host.Upgrade.Input())
	}
	run := func() error { return h.RunKubeadm(ctx, m.Facts, host.Upgrade, kubeconfig, args) }
	if err := untilTestPodRuns(ctx, "kubeadm upgrade", run); err != nil {
		return step.WithKubeletLog(ctx, h, err)
	}
	if err := u.Drift.Nodes[m.Name].KeepFlags(ctx, h); err != nil || patches == nil {
		return err
	}
	return h.DiscardPatches(ctx)
}

func untilTestPodRuns(ctx context.Context, command string, run func() error) error {
	for tries := 1; ; tries++ {
		err := engine.During(ctx, command+" to finish", run)
		if failed, ran := errors.AsType[*host.CommandError](err); !ran || !lateTestPod.MatchString(failed.Cause) ||
			tries == testPodTries {
			return err
		}
		engine.Logf(ctx, "kubeadm's test pod timed out before kubeadm changed anything; running kubeadm again")
	}
}

// lateTestPod is kubeadm's preflight giving up on a pod after 15 s. A controller manager that the minor before has
// just restarted takes as long to win its leader election, and so can the first pull of the pod's image.
var lateTestPod = regexp.MustCompile(`\[ERROR CreateJob\].*did not complete`)

const testPodTries = 4
