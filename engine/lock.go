package engine

import (
	"context"
	"fmt"
	"time"

	"kwiz/engine/event"
)

// Locker takes whatever keeps other runs away. It returns a refusal if another
// run has it, and calls lost, once, if it is taken away before Release.
type Locker func(ctx context.Context, run string, header event.Header, lost func(error)) (Lock, error)

// Lock is held from before a run's first step until all is put back.
type Lock struct {
	Confirm func(context.Context) error // is it still held? Asked before every change; a refusal if another has it
	Release func(context.Context) error
}

// acquire reports whether the run may begin.
func (r *Run) acquire(header event.Header) bool {
	if r.plan.Locker == nil {
		return true
	}
	lost := func(err error) { r.endShort(shortEnd{result: event.Failed, text: fmt.Sprintf("Stopped: %v.", err)}) }
	err := r.chore(r.going, func(ctx context.Context) (err error) {
		r.lock, err = r.plan.Locker(ctx, r.id, header, lost)
		return err
	})
	switch {
	case err != nil && r.going.Err() != nil:
		r.endShort(shortEnd{result: event.Interrupted})
	case err != nil:
		r.endShort(shortEnd{result: event.Refused, text: fmt.Sprintf("Cannot lock the cluster: %v.", err)})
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
	if err := r.chore(ctx, r.lock.Release); err != nil && r.alive.Err() == nil {
		_ = r.emit(event.Event{Type: event.Log, Text: fmt.Sprintf("the lock could not be released, and will lapse: %v", err)})
	}
}

// chore is work of the run's own, outside any step: retried and bounded all the same.
func (r *Run) chore(parent context.Context, do func(context.Context) error) error {
	t := &task{run: r}
	defer t.endWait()
	ctx, cancel := context.WithTimeout(context.WithValue(parent, taskKey{}, t), r.plan.CleanupTimeout)
	defer cancel()
	return t.retry(ctx, parent, func() error { return do(ctx) })
}
