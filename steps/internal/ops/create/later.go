package create

import (
	"cmp"
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/op"
)

// later builds the steps that need the cluster. A cluster that is not yet created is surveyed when a step first needs
// it, as kwiz node add would survey it, and each step is built again from that survey when it runs.
type later struct {
	env     *op.Env
	planned *join.Facts
	turn    chan struct{} // a mutex that a stop can interrupt
	created *join.Facts
}

// builder makes the lane of m, a machine as it was planned. Which steps there are must not depend on s or j.
type builder func(s *cluster.Survey, j *join.Facts, m *cluster.Machine) []engine.Step

func (l *later) lanes(build builder) func(*cluster.Machine) []engine.Step {
	return func(m *cluster.Machine) []engine.Step {
		steps := build(l.env.Survey, l.planned, m)
		if l.env.Survey.Current() == nil {
			for i := range steps {
				l.rebuild(&steps[i], func() engine.Step { return build(l.env.Survey.Current(), l.created, m)[i] })
			}
		}
		return steps
	}
}

// rebuild has a step do the work of the one that build returns once the cluster has been surveyed.
func (l *later) rebuild(outline *engine.Step, build func() engine.Step) {
	var built engine.Step
	outline.Done = func(ctx context.Context) (bool, error) {
		if err := l.survey(ctx); err != nil {
			return false, err
		}
		if built = build(); built.Done == nil {
			return false, nil
		}
		return built.Done(ctx)
	}
	outline.Guard = func(ctx context.Context) error {
		if built.Guard == nil {
			return nil
		}
		return built.Guard(ctx)
	}
	outline.Do = func(ctx context.Context) error { return built.Do(ctx) }
}

func (l *later) survey(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.created != nil {
		return nil
	}
	return engine.Retryable(engine.During(ctx, "the new cluster to be read", func() error {
		cfg := l.env.Survey.Facts.Config // it has the hosts' addresses as kwiz has chosen them
		s := l.env.Fleet.Survey(ctx, cfg, cfg.Hosts)
		f, j := s.Facts, &join.Facts{Cluster: s.Facts}
		err := cmp.Or(f.APIProblem, f.EtcdProblem)
		if err == nil {
			err = j.ReadSetups(ctx, s, lists.Filter(f.Surveyed(), f.NeedsNode))
		}
		for _, m := range f.Surveyed() {
			if problem := cmp.Or(m.Problem, j.SetupProblems[m.Name]); problem != nil {
				return fmt.Errorf("%s: %w", m.Name, problem)
			}
		}
		if err == nil {
			l.created = j
			l.env.Survey.Created(s)
		}
		return err
	}))
}
