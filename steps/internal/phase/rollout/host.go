package rollout

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// apply makes a host's change, and rolls the host back unless all that restarts becomes healthy.
// It also proves what an earlier attempt has changed.
func (r Rollout) apply(e *op.Env, m *cluster.Machine) engine.Step {
	s, c := e.Survey, r.Changes[m.Name]
	apply := engine.Step{ID: "apply", Title: title(c), Timeout: s.Timeouts.Step + 3*s.Timeouts.Ready}
	if c.Restarts(kubeadm.Etcd) {
		apply.Disrupts = engine.WholeHost
	} else if len(c.Readers) > 0 {
		apply.Disrupts = step.KubeletRestart(s, m) // also to end a static pod's back-off
	}
	if c.Restarts(Kubelet) {
		apply.Permissions = verify.Step(s, m.Name, nil).Permissions
	}
	apply.Do = func(ctx context.Context) error {
		all, err := begin(ctx, s, m, c)
		if err != nil {
			return err
		}
		podsCrashing, err := trial.PodsCrashing(ctx, s, m, all.among(kubeadm.Components)...)
		if err != nil {
			return err
		}
		on := &restarter{s: s, m: m, h: s.Host(m), Change: all}
		change := func(ctx context.Context) error { return on.forward(ctx, e.Allow) }
		undo := func(ctx context.Context) error {
			err := rollBack(ctx, s, m.Name)
			if err == nil {
				hostCleanup.Drop(ctx, m.Name)
			}
			return err
		}
		checks := []step.FailFast{r.withOwnFix(podsCrashing), r.withOwnFix(trial.UnitCrashing(s, m, Kubelet))}
		if err := trial.Run(ctx, s, "the old configuration", change, undo, checks...); err != nil {
			return engine.WithFix(err, r.fix())
		}
		return s.Host(m).ClearPending(ctx, host.RolloutTrial)
	}
	return apply
}

func (r Rollout) fix() string {
	if r.Source == "" {
		return "Correct the setting, then run `kwiz resume`."
	}
	return "Correct the setting in " + r.Source + ", then run `kwiz resume`."
}

// withOwnFix replaces a crash loop's general advice: in a rollout, no image or binary has changed.
func (r Rollout) withOwnFix(crashing step.FailFast) step.FailFast {
	return func(ctx context.Context, began time.Time) error {
		err := crashing(ctx, began)
		if loop, is := errors.AsType[trial.CrashLoop](err); is {
			return engine.WithFix(loop, r.fix())
		}
		return err
	}
}

// among lists those of the programs that the change restarts.
func (c Change) among(programs []string) []string {
	return lists.Filter(programs, func(program string) bool { return c.Restarts(program) })
}

func title(c Change) string {
	programs := slices.Sorted(maps.Keys(c.Readers))
	switch {
	case len(c.Files) == 0:
		return "Finish the restart"
	case len(programs) == 0:
		return "Write files"
	case len(programs) > 2:
		return "Reconfigure " + op.Count(len(programs), "component")
	}
	return "Reconfigure " + strings.Join(programs, ", ")
}

// begin makes a rollback possible. It returns the change, with the restarts that an earlier attempt may not have made.
func begin(ctx context.Context, s *cluster.Survey, m *cluster.Machine, c Change) (Change, error) {
	h := s.Host(m)
	earlier, err := readBackup(ctx, h)
	if err != nil {
		return c, err
	}
	if !hostCleanup.IsPending(ctx, m.Name) { // any backup is then that of a rollout that was committed or given up
		if err := h.ClearPending(ctx, host.Rollout); err != nil {
			return c, err
		}
	}
	if err := hostCleanup.Add(ctx, m.Name); err != nil {
		return c, err
	}
	for _, job := range []host.Job{host.Rollout, host.RolloutTrial} {
		if err := h.MarkPending(ctx, job); err != nil {
			return c, err
		}
	}
	all, err := backUp(ctx, h, c)
	for program, files := range earlier.Readers {
		all.Readers[program] = lists.Distinct(append(all.Readers[program], files...))
	}
	all.Files = c.Files
	return all.Change, err
}

var hostCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "rollout", Title: "Roll back %s to the old settings", OnHost: true, Restarts: true,
	Undo:    rollBack,
	Remains: step.HostShows(func(p *host.Progress) bool { return p.Jobs[host.Rollout] != "" }),
})

// rollBack brings back the host's old files, and waits until all that reads them is healthy.
func rollBack(ctx context.Context, s *cluster.Survey, name string) error {
	m := s.Facts.Machines[name]
	h := s.Host(m)
	var b backup
	// A host that is down must not hold up the rollback of the others for long.
	limited, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Connect)
	defer cancel()
	err := engine.Await(limited, name+" to answer", func(ctx context.Context) (err error) {
		b, err = readBackup(ctx, h)
		return err
	})
	if err != nil {
		return err
	}
	undo, err := b.undoing(ctx, h)
	if err != nil {
		return err
	}
	if len(undo.Files) > 0 {
		engine.Logf(ctx, "rolling back %s", name)
	}
	if err := (&restarter{s: s, m: m, h: h, Change: undo}).backward(ctx); err != nil {
		return err
	}
	return h.ClearPending(ctx, host.RolloutTrial, host.Rollout)
}
