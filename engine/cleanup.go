package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine/event"
)

// AddCleanup records a temporary change before it is made. Unless a step drops the cleanup,
// the plan's CleanUp is called for it when the run ends. On an error the record
// is not safe on disk, and the change must not be made.
func AddCleanup(ctx context.Context, cleanup event.Cleanup) error {
	t := taskOf(ctx)
	if t == nil {
		return nil
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if slices.Contains(t.run.cleanups, cleanup) {
		return nil
	}
	added := event.Event{Type: event.CleanupAdd, Host: t.host, Step: t.path, Cleanup: &cleanup}
	if _, err := t.run.emitLocked(added); err != nil {
		return err
	}
	t.run.cleanups = append(t.run.cleanups, cleanup)
	return nil
}

// DropCleanup cancels a pending cleanup: the step has undone the change, or made it permanent.
func DropCleanup(ctx context.Context, cleanup event.Cleanup) {
	t := taskOf(ctx)
	if t == nil {
		return
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if i := slices.Index(t.run.cleanups, cleanup); i >= 0 {
		t.run.cleanups = slices.Delete(t.run.cleanups, i, i+1)
		e := event.Event{Type: event.CleanupEnd, Host: t.host, Step: t.path, Cleanup: &cleanup, Result: event.Already}
		_, _ = t.run.emitLocked(e)
	}
}

// HasCleanup reports whether a cleanup is pending.
func HasCleanup(ctx context.Context, cleanup event.Cleanup) bool {
	t := taskOf(ctx)
	if t == nil {
		return false
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	return slices.Contains(t.run.cleanups, cleanup)
}

// runCleanups runs the pending cleanups, newest first. It returns sentences about those that were not done.
func (r *Run) runCleanups() (notDone []string) {
	var failed []string
	for _, cleanup := range slices.Backward(slices.Clone(r.cleanups)) {
		ended := event.Event{Type: event.CleanupEnd, Cleanup: &cleanup, Result: event.Done}
		if err := r.runCleanup(cleanup); err != nil {
			ended.Result, ended.Text = event.Failed, err.Error()
			if kept, is := errors.AsType[KeptError](err); is {
				notDone = append(notDone, string(kept)+". "+FixFor(err))
			} else {
				failed = append(failed, cleanup.Title)
			}
		}
		_ = r.emit(ended)
	}
	if failed != nil {
		notDone = append(notDone, "Cleanup failed: "+strings.Join(failed, "; ")+".")
	}
	return notDone
}

// KeptError is CleanUp's reason for leaving a change in place on purpose. The run's end repeats it, with its fix.
type KeptError string

func (e KeptError) Error() string { return string(e) }

func (r *Run) runCleanup(cleanup event.Cleanup) error {
	if r.alive.Err() != nil {
		return errKilled
	}
	timeout := r.plan.CleanupTimeout
	if r.plan.CleanupNeeds != nil {
		timeout = max(timeout, r.plan.CleanupNeeds(cleanup))
	}
	return r.outsideStep(r.alive, timeout, func(ctx context.Context) error {
		// If another run has the lock by now, it may rely on the change that this cleanup would undo.
		if r.lock.Confirm != nil {
			if err := r.lock.Confirm(ctx); isRefusal(err) {
				return err
			}
		}
		return r.plan.CleanUp(ctx, cleanup)
	})
}
