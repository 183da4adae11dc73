package upgrade

import (
	"bytes"
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// backUpKubelet keeps the kubelet and its files for a rollback, before anything rewrites them.
// From here until the new kubelet is proven, the host has the node's upgrade as unfinished.
func backUpKubelet(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return step.OnHost(s, m, backUpStep(s),
		func(ctx context.Context, f *host.Facts) (bool, error) {
			if f.Jobs[host.KubeletTrial] != "" {
				return f.Lacks(v, host.Kubelet) == nil, nil
			}
			return kubeletIsFinished(ctx, s, m, &f.Progress, v)
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error { return h.BackUpKubelet(ctx, f) })
}

// backUpEarlyKubelet is backUpKubelet for a worker whose kubelet came to the target without kubeadm. It runs before
// the control planes are upgraded, since after that nothing else would tell the worker from a finished one.
func backUpEarlyKubelet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: backUpStep(s).ID, Title: backUpStep(s).Title, Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error { return s.Host(m).BackUpKubelet(ctx, m.Facts) },
	}
}

func backUpStep(s *cluster.Survey) engine.Step {
	return engine.Step{ID: "back-up-kubelet", Title: "Back up the kubelet", Timeout: s.Timeouts.Step}
}

func kubeletIsFinished(ctx context.Context, s *cluster.Survey, m *cluster.Machine, p *host.Progress, v release.Version,
) (bool, error) {
	node, _, err := s.API.Node(ctx, m.Name)
	return node.Kubelet == v && p.Jobs[host.KubeletTrial] == "" && p.Jobs[host.Upgrade] == "", err
}

// kubeletArgs are those with which kubeadm upgrade writes the kubelet's files.
func kubeletArgs(f *cluster.Facts, m *cluster.Machine) []string {
	if m.RunsAPIServer() { // it has had the other phases, but a rollback may have undone this one
		return []string{"node", "phase", "kubelet-config"}
	}
	return append([]string{"node"}, kubeadm.PreflightFlags(f.Config.Kubeadm)...)
}

// upgradeKubeletConfig has kubeadm write the kubelet's files for the hop's target.
func upgradeKubeletConfig(s *cluster.Survey, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	base := engine.Step{ID: "upgrade", Title: "Upgrade kubelet config", Timeout: s.Timeouts.Upgrade}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			return kubeletIsFinished(ctx, s, m, &f.Progress, hop.Target)
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			err := u.kubeadmUpgrade(ctx, s, m.With(f), hop, kubeletArgs(s.Facts, m))
			if err != nil || !hop.DropsSandboxFlag {
				return err
			}
			files, err := h.Read(ctx, host.KubeletFlags)
			written := files[host.KubeletFlags]
			if flags := kubeadm.WithoutSandboxFlag(written); !bytes.Equal(flags, written) {
				engine.Logf(ctx, "removing --%s from %s", kubeadm.SandboxFlag, host.KubeletFlags)
				return h.Replace(ctx, host.KubeletFlags, flags)
			}
			return err
		})
}

// restartKubelet starts the new kubelet, and rolls back unless it runs the node. A retry first repeats the steps
// that the rollback has undone.
func restartKubelet(s *cluster.Survey, m *cluster.Machine, v release.Version, undone ...engine.Step) engine.Step {
	base := engine.Step{
		ID: "restart-kubelet", Title: "Restart the kubelet",
		Timeout: s.Timeouts.Step + 2*s.Timeouts.Ready, Disrupts: engine.StaticPods,
	}
	var repeat []engine.Step
	return step.OnHost(s, m, base,
		func(ctx context.Context, p *host.Progress) (bool, error) { return kubeletIsFinished(ctx, s, m, p, v) },
		func(ctx context.Context, _ host.Host, _ *host.Progress) error {
			for _, earlier := range repeat {
				if err := step.Run(ctx, earlier); err != nil {
					return err
				}
			}
			repeat = undone
			return trial.Kubelet(ctx, s, m, v)
		})
}
