// Package step holds the steps that several operations share. Each exported function that returns an engine.Step only
// builds it. The survey tells the step where to look, and the step asks the cluster afresh when it runs.
package step

import (
	"context"
	"sync"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// Background runs help until the returned function is called.
func Background(ctx context.Context, help func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var helping sync.WaitGroup
	helping.Go(func() { help(ctx) })
	return func() { cancel(); helping.Wait() }
}

// Run does a step's work within another.
func Run(ctx context.Context, step engine.Step) error {
	if done, err := step.Done(ctx); done || err != nil {
		return err
	}
	return step.Do(ctx)
}

// OnHost makes a step of two functions of a host's facts, which are read afresh for every attempt.
func OnHost(s *cluster.Survey, m *cluster.Machine, step engine.Step,
	done func(context.Context, *host.Facts) (bool, error),
	do func(context.Context, host.Host, *host.Facts) error,
) engine.Step {
	var fresh *host.Facts
	step.Done = func(ctx context.Context) (_ bool, err error) {
		if fresh, err = s.Host(m).Probe(ctx); err != nil {
			return false, err
		}
		return done(ctx, fresh)
	}
	step.Do = func(ctx context.Context) error { return do(ctx, s.Host(m), fresh) }
	return step
}
