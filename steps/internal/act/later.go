package act

import (
	"context"
	"sync/atomic"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
)

// unborn is a cluster that the run itself makes. It is surveyed once, when a step first needs it.
type unborn struct {
	survey func(context.Context) (Actor, error)
	turn   chan struct{}
	born   atomic.Pointer[Actor]
}

// Expecting is the actor for a cluster that is yet to be made, and that survey can read once it is.
func (a Actor) Expecting(survey func(context.Context) (Actor, error)) Actor {
	a.unborn = &unborn{survey: survey, turn: make(chan struct{}, 1)}
	return a
}

func (u *unborn) actor(ctx context.Context) (Actor, error) {
	select {
	case u.turn <- struct{}{}:
		defer func() { <-u.turn }()
	case <-ctx.Done():
		return Actor{}, ctx.Err()
	}
	if u.born.Load() == nil {
		a, err := u.survey(ctx)
		if err != nil {
			return a, err
		}
		u.born.Store(&a)
	}
	return *u.born.Load(), nil
}

// Later is a step that needs the cluster. Where that is yet to be made, the step is built again when it runs.
func (a Actor) Later(m *cluster.Machine, build func(Actor, *cluster.Machine) engine.Step) engine.Step {
	step := build(a, m)
	if a.unborn == nil {
		return step
	}
	var built engine.Step
	step.Done = func(ctx context.Context) (bool, error) {
		born, err := a.unborn.actor(ctx)
		if err != nil {
			return false, err
		}
		if built = build(born, born.Machines[m.Name]); built.Done == nil {
			return false, nil
		}
		return built.Done(ctx)
	}
	step.Guard = func(ctx context.Context) error {
		if built.Guard == nil {
			return nil
		}
		return built.Guard(ctx)
	}
	step.Do = func(ctx context.Context) error { return built.Do(ctx) }
	return step
}

// current is the actor for the cluster as it is now, unless that is yet to be made.
func (a Actor) current() (_ Actor, created bool) {
	if a.unborn == nil {
		return a, true
	}
	if born := a.unborn.born.Load(); born != nil {
		return *born, true
	}
	return a, false
}

// Vitals has nothing to tell of a cluster until that exists.
func (a Actor) Vitals(ctx context.Context) []event.Gauge {
	if a, created := a.current(); created {
		return a.Survey.Vitals(ctx)
	}
	return nil
}
