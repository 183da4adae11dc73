package containerd

import (
	"cmp"
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Steps gives a step for before any change, which downloads the release and tries it, and one for the drained node.
// With restartsKubelet, the second also shows that a kubelet starts with the new containerd.
func (c Facts) Steps(e *op.Env, m *cluster.Machine, restartsKubelet bool) (try, replace engine.Step) {
	s, v := e.Survey, c.Version
	var next installation
	try = engine.Step{
		ID: "containerd", Title: "Download and try containerd " + v.String(), Timeout: s.Timeouts.Download,
		Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			err := step.WaitForDownload(ctx, "containerd to be downloaded and tried", func() (err error) {
				next, err = prepareHost(ctx, s, m, v)
				return err
			})
			if err != nil {
				return step.AsRefusal(err)
			}
			return step.RefuseOn(ctx, next.check(m.Name, v), e.Allow)
		},
	}
	replace = engine.Step{
		ID: "containerd", Title: "Replace containerd", Timeout: s.Timeouts.Step + 2*s.Timeouts.Ready,
		Disrupts: engine.StaticPods, Permissions: verify.Step(s, m.Name, nil).Permissions,
		Do: func(ctx context.Context) error {
			h := s.Host(m)
			change := func(ctx context.Context) error {
				if err := h.InstallContainerd(ctx, v, next.binDir, next.files); err != nil {
					return err
				}
				isNew := func(now release.Version) bool { return now == v }
				if err := restart(ctx, s, m, restartsKubelet, isNew); err != nil {
					return err
				}
				return verify.AfterRestart(ctx, s, m.Name, e.Allow)
			}
			rollBack := func(ctx context.Context) error {
				if err := h.RestoreContainerd(ctx); err != nil {
					return err
				}
				isOld := func(now release.Version) bool { return now != v }
				if err := restart(ctx, s, m, restartsKubelet, isOld); err != nil {
					return err
				}
				return h.ClearPending(ctx, host.RuntimeTrial)
			}
			crashing := []step.FailFast{trial.UnitCrashing(s, m, "containerd"), trial.UnitCrashing(s, m, "kubelet")}
			if err := trial.Run(ctx, s, "the old containerd", change, rollBack, crashing...); err != nil {
				return err
			}
			if err := h.DiscardContainerd(ctx, v); err != nil {
				return err
			}
			return h.ClearPending(ctx, host.RuntimeTrial)
		},
	}
	return try, replace
}

// restart leaves the containers running, and waits until the kubelet reports the containerd that is wanted.
func restart(ctx context.Context, s *cluster.Survey, m *cluster.Machine, withKubelet bool,
	isWanted func(release.Version) bool,
) error {
	h := s.Host(m)
	if err := h.Tune(ctx, "containerd"); err != nil {
		return err
	}
	if withKubelet { // it asks the runtime for its cgroup driver only as it starts
		if err := h.RestartKubelet(ctx, ""); err != nil {
			return err
		}
	}
	err := engine.Await(ctx, m.Name+" to report the restarted containerd", func(ctx context.Context) error {
		node, _, err := s.API.Node(ctx, m.Name)
		if now := Running(node); err == nil && (now.IsZero() || !isWanted(now)) {
			return engine.NotYet("the kubelet reports %s", node.Runtime)
		}
		return cmp.Or(err, step.NodeReadiness(ctx, s, m.Name, release.Version{}))
	})
	if err != nil || !m.RunsAPIServer() {
		return err
	}
	return step.WaitUntilSettled(ctx, s, m, step.Settling{SameKubelet: true})
}
