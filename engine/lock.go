package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kwiz/engine/event"
)

// Locker takes the lock that keeps other runs off the cluster. It returns a refusal if another
// run has the lock, and calls lost, once, if the lock is taken away before Release.
type Locker func(ctx context.Context, run string, header event.Header, lost func(error)) (Lock, error)

// Lock is held from before a run's first step until its cleanups have run.
type Lock struct {
	Confirm func(context.Context) error // called before every change; it refuses if another run has the lock
	Release func(context.Context) error
	Idle    time.Duration // for at least so long before this run, no other had the lock
}

// acquire reports whether the run may begin.
func (r *Run) acquire(header event.Header) bool {
	if r.plan.Locker == nil {
		return true
	}
	lost := func(err error) { r.endEarly(runEnd{result: event.Failed, text: fmt.Sprintf("Stopped: %v.", err)}) }
	err := r.outsideStep(r.active, r.plan.CleanupTimeout, func(ctx context.Context) (err error) {
		r.lock, err = r.plan.Locker(ctx, r.id, header, lost)
		return err
	})
	switch {
	case err != nil && r.active.Err() != nil:
		r.endEarly(runEnd{result: event.Interrupted})
	case err != nil:
		r.endEarly(runEnd{result: event.Refused, text: fmt.Sprintf("Cannot lock the cluster: %v.", err)})
	}
	return err == nil
}

// releaseTimeout is short, since a lock lapses by itself.
const releaseTimeout = 20 * time.Second

// release is called after a Kill too, so that the lock can stop renewing itself and lapse.
func (r *Run) release() {
	if r.lock.Release == nil {
		return
	}
	ctx, cancel := context.WithTimeout(r.alive, releaseTimeout)
	defer cancel()
	if err := r.outsideStep(ctx, r.plan.CleanupTimeout, r.lock.Release); err != nil && r.alive.Err() == nil {
		text := fmt.Sprintf("the lock could not be released, and will expire: %v", err)
		_ = r.emit(event.Event{Type: event.Log, Text: text})
	}
}

// outsideStep does the run's own work, such as a cleanup, with retries and within a timeout.
func (r *Run) outsideStep(parent context.Context, timeout time.Duration, do func(context.Context) error) error {
	t := &task{run: r}
	defer t.endWait()
	ctx, cancel := context.WithTimeout(context.WithValue(parent, taskKey{}, t), timeout)
	defer cancel()
	return t.retry(ctx, parent, func() error { return do(ctx) })
}

// freshFor is how old an unattended run's plan may be, and still be used without planning again.
const freshFor = 5 * time.Second

// isFresh reports whether the plan is so new that a second one would know no better.
// One that took long to make is, if no other run can have been at work meanwhile.
func (r *Run) isFresh() bool {
	age := time.Since(r.plan.Read)
	return age >= 0 && (age < freshFor || age < r.lock.Idle && time.Since(r.plan.Made) < freshFor)
}

// ChangedError is how a plan differs from the one that was reviewed: lines after "- " are gone, those after "+ " new.
type ChangedError []string

func (ChangedError) Error() string { return "the plan has changed" }

// replan plans again, and reports whether the plan is unchanged. If so, the run uses the fresh plan.
func (r *Run) replan() bool {
	if r.plan.Replan == nil || !r.attended && r.isFresh() {
		return true
	}
	t := &task{run: r}
	t.showWait(r.active, "kwiz to check that the plan still holds", "")
	fresh, err := r.plan.Replan(r.active, r.id)
	t.endWait()

	changes, changed := errors.AsType[ChangedError](err)
	switch {
	case r.active.Err() != nil:
		r.endEarly(runEnd{result: event.Interrupted})
	case changed:
		text := "Nothing was started: the plan has changed since it was shown. Review the plan again."
		r.endEarly(runEnd{result: event.Refused, text: text, changes: changes})
	case err != nil:
		r.endEarly(runEnd{result: event.Refused, text: fmt.Sprintf("Nothing was started: %v.", err)})
	default:
		r.plan = fresh
		return true
	}
	return false
}
