package member

import (
	"bytes"
	"context"
	"errors"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/step"
)

// AddToHiera lists the machine. Unless it becomes a voter, that is undone when the run ends.
func AddToHiera(s *cluster.Survey, e *Facts, m *cluster.Machine) engine.Step {
	return editHiera(s, "hiera-add", "Add it to Hiera", m, e.HieraWith, func(ctx context.Context) error { return hieraCleanup.Add(ctx, m.Name) })
}

// RemoveFromHiera takes the machine out of the lists.
func RemoveFromHiera(s *cluster.Survey, m *cluster.Machine) engine.Step {
	without := func(text []byte, m *cluster.Machine) ([]byte, error) { return hieraWithout(s.Facts, text, m) }
	return editHiera(s, "hiera-remove", "Take it out of Hiera", m, without, func(context.Context) error { return nil })
}

func editHiera(s *cluster.Survey, id, title string, m *cluster.Machine, edit func([]byte, *cluster.Machine) ([]byte, error), first func(context.Context) error) engine.Step {
	var before, after []byte
	return engine.Step{
		ID: id, Title: title, Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (_ bool, err error) {
			if before, err = readHiera(ctx, s); err == nil {
				after, err = edit(before, m)
			}
			return err == nil && bytes.Equal(before, after), err
		},
		Do: func(ctx context.Context) error {
			if err := first(ctx); err != nil {
				return err
			}
			for _, line := range HieraDiff(before, after) {
				engine.Logf(ctx, "%s", line)
			}
			return writeHiera(ctx, s, after)
		},
	}
}

var hieraCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "hiera", Title: "Take %s out of Hiera unless it has become a voter", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		if stray, err := strayInHiera(ctx, s, name); err != nil || !stray {
			return err
		}
		return step.Run(ctx, RemoveFromHiera(s, s.Facts.Machines[name]))
	},
	Remains: strayInHiera,
})

// strayInHiera reports whether the lists have a host that has not become a voter.
func strayInHiera(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
	m := s.Facts.Machines[name]
	if !HasHiera(s.Facts) {
		return false, errors.New("the configuration names no Hiera file any more; take " + name + " out of it by hand")
	}
	if m.FQDN == "" { // under --abort, nothing has read the names that Hiera may know it by
		s.ReadDetails(ctx, []*cluster.Machine{m})
	}
	if _, own, isMember, err := s.Member(ctx, m); err != nil || isMember && !own.Learner {
		return false, err
	}
	absent, err := RemoveFromHiera(s, m).Done(ctx)
	return !absent, err
}

// RunPuppet waits out a run that is in progress, which may have read the old lists, and makes one of its own.
// Puppet may restart whatever the host runs: a member of etcd, or an API server.
func RunPuppet(s *cluster.Survey, e *Facts, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "puppet", Title: "Run Puppet", Timeout: s.Timeouts.Puppet, Skippable: true, Disrupts: engine.WholeHost,
		Guard: func(ctx context.Context) error {
			return engine.Await(ctx, "the Puppet run in progress to end", func(ctx context.Context) error {
				return s.Host(m).PuppetIdle(ctx, e.Details[m.Name].Puppet)
			})
		},
		Do: func(ctx context.Context) error {
			if err := step.Run(ctx, step.MoveLeader(s, m)); err != nil {
				return err
			}
			if m.RunsAPIServer() && s.API != nil {
				if _, err := step.OtherAPIServer(ctx, s, m); err != nil {
					return err
				}
				defer step.ShortenOutage(ctx, s, m)()
			}
			return engine.During(ctx, "Puppet to finish", func() error { return s.Host(m).RunPuppet(ctx, s.Facts.Config.Puppet.Command) })
		},
	}
}
