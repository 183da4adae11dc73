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

// later builds the steps that need the cluster. If that is not yet created, it is surveyed when a step first needs it,
// as kwiz node add would survey it, and each step is built again when it runs.
type later struct {
	env     *op.Env
	planned *join.Facts
	turn    chan struct{} // a mutex that a stop can interrupt
	created *join.Facts
}

type builder func(*cluster.Survey, *join.Facts, *cluster.Machine) engine.Step

func newLater(e *op.Env, j *join.Facts) *later {
	return &later{env: e, planned: j, turn: make(chan struct{}, 1)}
}

func (l *later) step(m *cluster.Machine, build builder) engine.Step {
	outline := build(l.env.Survey, l.planned, m)
	if l.env.Survey.Current() != nil {
		return outline
	}
	var built engine.Step
	outline.Done = func(ctx context.Context) (bool, error) {
		if err := l.survey(ctx); err != nil {
			return false, err
		}
		s := l.env.Survey.Current()
		if built = build(s, l.created, s.Facts.Machines[m.Name]); built.Done == nil {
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
	return outline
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
