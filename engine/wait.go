package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"kwiz/engine/event"
)

const (
	firstPoll = 20 * time.Millisecond
	maxPoll   = 250 * time.Millisecond
)

// Await polls check until it returns nil, and meanwhile shows what is awaited
// and, from check's retryable errors, what was last seen. Any other error ends the
// wait, as does the step's deadline. what completes "waiting for …".
//
// A stop ends the wait, by cancelling the step's context.
func Await(ctx context.Context, what string, check func(context.Context) error) error {
	next := firstPoll
	return await(ctx, what, check, func() bool {
		poll := next
		next = min(poll*3/2, maxPoll)
		return pause(ctx, poll)
	})
}

// Watch is Await for a state that signals its changes: it checks at each signal, and otherwise once a second.
func Watch(ctx context.Context, what string, changed <-chan struct{}, check func(context.Context) error) error {
	return await(ctx, what, check, func() bool {
		select {
		case <-changed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
		return ctx.Err() == nil
	})
}

// await calls sleep between two checks. sleep reports whether there is time for another check.
func await(ctx context.Context, what string, check func(context.Context) error, sleep func() bool) error {
	t := taskOf(ctx)
	defer t.endWait()
	if i, found := ctx.Value(interrupterKey{}).(interrupter); found {
		defer context.AfterFunc(i.active, i.interrupt)()
	}
	var seen error
	for {
		err := check(ctx)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil && seen != nil: // this check was cut short
		case ctx.Err() != nil && errors.Is(err, context.DeadlineExceeded): // so the wait has seen nothing
			return WithFix(waitedError{what}, FixFor(err))
		case ctx.Err() != nil || IsRetryable(err):
			seen = err
			t.showWait(ctx, what, err.Error())
		default:
			return err
		}
		if !sleep() {
			// Not wrapped: the wait is over, so the error is no longer retryable.
			return WithFix(fmt.Errorf("waited for %s; last seen: %s", what, seen.Error()), FixFor(seen))
		}
	}
}

// interrupter lets a wait end its step, once the run no longer goes on.
type interrupter struct {
	active    context.Context
	interrupt context.CancelFunc
}

type interrupterKey struct{}

// Uninterrupted is for waits that a stop must not end, such as those of a rollback.
func Uninterrupted(ctx context.Context) context.Context {
	return context.WithValue(ctx, interrupterKey{}, nil)
}

// During shows what is awaited for as long as do takes: a long command, say.
func During(ctx context.Context, what string, do func() error) error {
	t := taskOf(ctx)
	t.showWait(ctx, what, "")
	defer t.endWait()
	err := do()
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		return waitedError{what}
	}
	return err
}

// waitedError is a deadline that says what it has cut short.
type waitedError struct{ what string }

func (e waitedError) Error() string { return "waited for " + e.what }
func (waitedError) Unwrap() error   { return context.DeadlineExceeded }

func (t *task) showWait(ctx context.Context, what, seen string) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wait.For == what && t.wait.Seen == seen {
		return
	}
	if t.wait.For != what {
		deadline, _ := ctx.Deadline()
		t.wait = event.Wait{For: what, Since: time.Now().UTC(), Deadline: deadline.UTC()}
	}
	t.wait.Seen = seen
	t.emit(event.Event{Type: event.WaitStart, Wait: &t.wait})
}

func (t *task) endWait() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.wait.For != "" {
		t.wait = event.Wait{}
		t.emit(event.Event{Type: event.WaitEnd})
	}
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
