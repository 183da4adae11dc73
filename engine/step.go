package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"
	"time"

	"kwiz/engine/event"
)

const (
	firstBackoff = 100 * time.Millisecond
	maxBackoff   = 2 * time.Second
)

// runStep runs a step until it succeeds, or somebody gives up on it.
func (r *Run) runStep(host, path string, step Step) {
	defer r.withdrawOffer(path)
	for {
		r.withdrawOffer(path)
		t := &task{run: r, host: host, path: path}
		t.emit(event.Event{Type: event.StepStart})
		result, err := t.perform(step)
		if err == nil {
			t.emit(event.Event{Type: event.StepEnd, Result: result})
			if result == event.Interrupted {
				r.endEarly(runEnd{result: result})
			}
			return
		}

		failure := &event.Failure{
			Host: host, Step: path, Title: step.Title,
			Cause: err.Error(), Output: t.lastLines(), Fix: FixFor(err),
		}
		t.emit(event.Event{Type: event.StepEnd, Result: event.Failed, Failure: failure})
		switch r.ask(failure, step.Skippable) {
		case event.Retry:
			continue
		case event.Skip:
			t.emit(event.Event{Type: event.StepEnd, Result: event.Skipped})
			r.mu.Lock()
			r.skipped = append(r.skipped, host+": "+step.Title)
			r.mu.Unlock()
		case event.Abort:
			end := runEnd{result: event.Failed, failure: failure}
			if isRefusal(err) {
				end.result = event.Refused
			}
			r.endEarly(end)
		}
		return
	}
}

// perform makes attempts at a step until its deadline.
func (t *task) perform(step Step) (event.Result, error) {
	parent := t.run.alive
	if step.Interruptible {
		parent = t.run.active
	}
	parent, interrupt := context.WithCancel(parent)
	defer interrupt()
	if step.Needs != nil {
		asking, cancel := context.WithTimeout(parent, step.Timeout)
		step.Timeout = max(step.Timeout, step.Needs(asking))
		cancel()
	}
	ctx := context.WithValue(parent, interrupterKey{}, interrupter{t.run.active, interrupt})
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, taskKey{}, t), step.Timeout)
	defer cancel()

	result := event.Done
	// Between attempts nothing is under way, so there a stop need not wait.
	err := t.retry(ctx, t.run.active, func() (err error) {
		result, err = t.attempt(ctx, step)
		return err
	})
	switch {
	case err == nil:
		return result, nil
	case parent.Err() != nil || errors.Is(err, errInterrupted):
		return event.Interrupted, nil
	case ctx.Err() != nil:
		err = fmt.Errorf("not done after %v: %w", step.Timeout, err)
		return event.Failed, WithFix(err, "Check what the step is waiting for. If the step is only slow, "+
			"raise its timeout under timeouts in the configuration.")
	}
	return event.Failed, err
}

func (t *task) attempt(ctx context.Context, step Step) (result event.Result, err error) {
	// A panic in one step must not prevent the run's cleanups.
	defer func() {
		if bug := recover(); bug != nil {
			for line := range strings.Lines(string(debug.Stack())) {
				t.log(strings.TrimSpace(line))
			}
			result, err = event.Failed, fmt.Errorf("a bug in kwiz: %v", bug)
		}
	}()
	if step.Done != nil {
		if done, err := step.Done(ctx); done || err != nil {
			return event.Already, err
		}
	}
	if step.Guard != nil {
		if err := step.Guard(ctx); err != nil {
			return event.Failed, err
		}
	}
	if confirm := t.run.lock.Confirm; confirm != nil && !step.Harmless {
		if err := confirm(ctx); err != nil {
			return event.Failed, err
		}
	}
	t.run.mu.Lock()
	t.run.worked = true
	t.run.changed = t.run.changed || !step.Harmless && !step.OffCluster
	t.run.mu.Unlock()
	return event.Done, step.Do(ctx)
}

var (
	errInterrupted = errors.New("interrupted between attempts")
	errKilled      = errors.New("the run was stopped immediately")
)

// retry repeats try while its errors are retryable. It ends with ctx, or between two attempts with stop.
func (t *task) retry(ctx, stop context.Context, try func() error) error {
	var last error
	for backoff := firstBackoff; ; backoff = min(2*backoff, maxBackoff) {
		err := try()
		switch {
		case last != nil && errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil:
			return last // an attempt that the deadline cut short says less than the one before
		case !IsRetryable(err) || ctx.Err() != nil:
			return err
		case last == nil || last.Error() != err.Error():
			t.emit(event.Event{Type: event.StepRetry, Text: err.Error()})
		}
		last = err
		t.showWait(ctx, "the next attempt to succeed", err.Error())
		select {
		case <-time.After(backoff):
		case <-ctx.Done():
			return err
		case <-stop.Done():
			return errInterrupted
		}
	}
}
