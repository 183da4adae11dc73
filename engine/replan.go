package engine

import (
	"errors"
	"fmt"
	"time"

	"kwiz/engine/event"
)

// freshFor is how long after its first read a plan that nobody has reviewed is taken as it is.
const freshFor = 5 * time.Second

// ChangedError is how a plan differs from the one that was reviewed: lines after "- " are gone, those after "+ " new.
type ChangedError []string

func (ChangedError) Error() string { return "the plan has changed" }

// replan reports whether the plan still holds. If so, the run goes on with the fresh one.
func (r *Run) replan() bool {
	age := time.Since(r.plan.Read)
	if r.plan.Replan == nil || !r.attended && age >= 0 && age < freshFor {
		return true
	}
	t := &task{run: r}
	t.showWait(r.going, "the cluster to be read again", "")
	fresh, err := r.plan.Replan(r.going, r.id)
	t.endWait()

	changes, changed := errors.AsType[ChangedError](err)
	switch {
	case r.going.Err() != nil:
		r.endShort(shortEnd{result: event.Interrupted})
	case changed:
		text := "Nothing was started: the plan has changed since it was shown. Review it again."
		r.endShort(shortEnd{result: event.Refused, text: text, changes: changes})
	case err != nil:
		r.endShort(shortEnd{result: event.Refused, text: fmt.Sprintf("Nothing was started: %v.", err)})
	default:
		r.plan = fresh
		return true
	}
	return false
}
