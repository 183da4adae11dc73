package engine

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine/event"
)

// AddCleanup records a temporary change before it is made. Unless a step settles it,
// the plan's CleanUp is called for it when the run ends. On an error the record
// is not safe on disk, and the change must not be made.
func AddCleanup(ctx context.Context, debt event.Cleanup) error {
	t := taskOf(ctx)
	if t == nil {
		return nil
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if slices.Contains(t.run.debts, debt) {
		return nil
	}
	if _, err := t.run.emitLocked(event.Event{Type: event.CleanupAdd, Host: t.host, Step: t.path, Cleanup: &debt}); err != nil {
		return err
	}
	t.run.debts = append(t.run.debts, debt)
	return nil
}

// DropCleanup closes a debt: the step has put the change back, or made it for good.
func DropCleanup(ctx context.Context, debt event.Cleanup) {
	t := taskOf(ctx)
	if t == nil {
		return
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if i := slices.Index(t.run.debts, debt); i >= 0 {
		t.run.debts = slices.Delete(t.run.debts, i, i+1)
		_, _ = t.run.emitLocked(event.Event{Type: event.CleanupEnd, Host: t.host, Step: t.path, Cleanup: &debt, Result: event.Already})
	}
}

// HasCleanup reports whether a debt is open.
func HasCleanup(ctx context.Context, debt event.Cleanup) bool {
	t := taskOf(ctx)
	if t == nil {
		return false
	}
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	return slices.Contains(t.run.debts, debt)
}

// putBack repays the open debts, newest first. It returns sentences on those that it did not.
func (r *Run) putBack() (unpaid []string) {
	var failed []string
	for _, debt := range slices.Backward(slices.Clone(r.debts)) {
		settle := event.Event{Type: event.CleanupEnd, Cleanup: &debt, Result: event.Done}
		if err := r.repay(debt); err != nil {
			settle.Result, settle.Text = event.Failed, err.Error()
			if kept, is := errors.AsType[KeptError](err); is {
				unpaid = append(unpaid, string(kept)+". "+fixFor(err))
			} else {
				failed = append(failed, debt.Title)
			}
		}
		_ = r.emit(settle)
	}
	if failed != nil {
		unpaid = append(unpaid, "Not put back: "+strings.Join(failed, "; ")+".")
	}
	return unpaid
}

// KeptError is CleanUp's reason for leaving a change in place on purpose. The run's end repeats it, with its fix.
type KeptError string

func (e KeptError) Error() string { return string(e) }

func (r *Run) repay(debt event.Cleanup) error {
	if r.alive.Err() != nil {
		return errKilled
	}
	return r.chore(r.alive, func(ctx context.Context) error {
		// What this run changed may by now be what the run that has the lock relies on.
		if r.lock.Confirm != nil {
			if err := r.lock.Confirm(ctx); isRefusal(err) {
				return err
			}
		}
		return r.plan.CleanUp(ctx, debt)
	})
}
