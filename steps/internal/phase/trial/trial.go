// Package trial replaces what a host runs, proves that the replacement works, and otherwise rolls it back.
// While a trial is under way, the host has it as a pending job, with the backup. So a later run can finish it.
package trial

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/step"
)

// Work is one part of a trial.
type Work func(context.Context) error

// trial is a change that is either proven or rolled back.
type trial struct {
	what     string // as in "the old kubelet"
	change   Work   // optional
	prove    Work
	checks   []step.FailFast // each ends the change and the proof; a CrashLoop is rolled back
	rollBack Work            // and wait until the old one is healthy

	wasFailing bool // the old one, in part
}

// CrashLoop is the error of something that keeps exiting.
type CrashLoop struct {
	Name  string
	Cause string
}

func (c CrashLoop) Error() string { return c.Name + " keeps crashing: " + c.Cause }

// Run is a trial of work that both changes something and proves it. what is as in "the old configuration".
func Run(ctx context.Context, s *cluster.Survey, what string, work, rollBack Work, checks ...step.FailFast) error {
	return trial{what: what, prove: work, checks: checks, rollBack: rollBack}.run(ctx, s)
}

// isInconclusive reports whether a failure, such as a lost connection, says nothing of the replacement.
// The next attempt then goes on with the proof.
func isInconclusive(failure error) bool {
	return engine.IsRetryable(failure) || errors.Is(failure, errKubeletStopped)
}

// run does not roll back a change that fails by itself, since kubeadm undoes its own, nor an inconclusive one.
func (t trial) run(ctx context.Context, s *cluster.Survey) error {
	ctx = engine.Uninterrupted(ctx) // a stop must not leave a broken component behind
	changed := false
	failure := step.WithFailFast(ctx, func(ctx context.Context) error {
		if t.change != nil {
			if err := t.change(ctx); err != nil {
				return err
			}
		}
		changed = true
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
		defer cancel()
		return t.prove(ctx)
	}, t.checks...)

	isBroken := changed || errors.As(failure, new(CrashLoop))
	if failure == nil || !isBroken || isInconclusive(failure) || ctx.Err() != nil {
		return failure
	}
	engine.Logf(ctx, "%v; rolling back", failure)
	if err := t.rollBack(ctx); err != nil {
		return fmt.Errorf("%w; and the rollback failed: %s", failure, err.Error())
	}
	if t.wasFailing {
		return fmt.Errorf("%w; rolled back to %s", failure, t.what)
	}
	return fmt.Errorf("%w; rolled back to %s, which is healthy", failure, t.what)
}
