package act

import (
	"bytes"
	"context"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
)

func owedHiera(m *cluster.Machine) event.Cleanup {
	return event.Cleanup{Kind: hieraDebt, Object: m.Name, Title: "Take " + m.Name + " out of Hiera unless it has become a voter"}
}

// AddToHiera lists the machine. Unless it becomes a voter, that is undone when the run ends.
func (a Actor) AddToHiera(m *cluster.Machine) engine.Step {
	return a.editHiera("hiera-add", "Add it to Hiera", m, a.HieraWith, func(ctx context.Context) error { return engine.AddCleanup(ctx, owedHiera(m)) })
}

// RemoveFromHiera takes the machine out of the lists.
func (a Actor) RemoveFromHiera(m *cluster.Machine) engine.Step {
	return a.editHiera("hiera-remove", "Take it out of Hiera", m, a.HieraWithout, func(context.Context) error { return nil })
}

func (a Actor) editHiera(id, title string, m *cluster.Machine, edit func([]byte, *cluster.Machine) ([]byte, error), first func(context.Context) error) engine.Step {
	var before, after []byte
	return engine.Step{
		ID: id, Title: title, Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (_ bool, err error) {
			if before, err = a.ReadHiera(ctx); err == nil {
				after, err = edit(before, m)
			}
			return err == nil && bytes.Equal(before, after), err
		},
		Do: func(ctx context.Context) error {
			if err := first(ctx); err != nil {
				return err
			}
			for _, line := range cluster.HieraDiff(before, after) {
				engine.Logf(ctx, "%s", line)
			}
			return a.WriteHiera(ctx, after)
		},
	}
}

// strayInHiera reports whether the lists have a machine that has not become a voter.
func (a Actor) strayInHiera(ctx context.Context, m *cluster.Machine) (bool, error) {
	if _, own, isMember, err := a.member(ctx, m); err != nil || isMember && !own.Learner {
		return false, err
	}
	absent, err := a.RemoveFromHiera(m).Done(ctx)
	return !absent, err
}

func (a Actor) dropFromHiera(ctx context.Context, m *cluster.Machine) error {
	if stray, err := a.strayInHiera(ctx, m); err != nil || !stray {
		return err
	}
	return perform(ctx, a.RemoveFromHiera(m))
}

// RunPuppet waits out a run that is in progress, which may have read the old lists, and makes one of its own.
// Puppet may restart whatever the host runs: a member of etcd, or an API server.
func (a Actor) RunPuppet(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "puppet", Title: "Run Puppet", Timeout: a.Config.Timeouts.Puppet, Skippable: true, Disrupts: engine.WholeHost,
		Guard: func(ctx context.Context) error {
			return engine.Await(ctx, "the Puppet run in progress to end", func(ctx context.Context) error {
				return a.Host(m).PuppetIdle(ctx, m.Details.Puppet)
			})
		},
		Do: func(ctx context.Context) error {
			if err := perform(ctx, a.MoveLeader(m)); err != nil {
				return err
			}
			if m.APIServer().Exists() && a.API != nil {
				if _, err := a.otherAPIServer(ctx, m); err != nil {
					return err
				}
				defer a.shortenOutage(ctx, m)()
			}
			return engine.During(ctx, "Puppet to finish", func() error { return a.Host(m).RunPuppet(ctx, a.Config.Puppet.Command) })
		},
	}
}
