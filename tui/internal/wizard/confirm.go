package wizard

import (
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
)

// confirmation is the name that must be typed before a run that cannot be undone. The zero value asks for none.
type confirmation struct {
	name    string
	purpose string // as in "Type w1 to remove it"
}

func (c confirmation) String() string { return c.name + " to " + c.purpose }

// confirmationOf may be called in the background. A resume needs what the run that it continues needed.
func (w *Wizard) confirmationOf(r steps.Request, plan engine.Plan) (_ confirmation, err error) {
	if r.Operation == steps.Resume && !r.Abort && plan.Resumes != "" {
		if r, err = w.cluster.RequestOf(plan.Resumes); err != nil {
			return confirmation{}, err
		}
	}
	cluster := strings.TrimSpace(event.Plain(w.cluster.Config().Name)) // as it can be typed
	if cluster == "" {
		cluster = "cluster"
	}
	switch {
	case r.Abort: // it only undoes temporary changes
	case r.Operation == steps.RemoveNode && len(r.Names) == 1:
		return confirmation{r.Names[0], "remove it"}, nil
	case r.Operation == steps.RemoveNode:
		return confirmation{cluster, "remove " + look.Count(len(r.Names), "node") + " from this cluster"}, nil
	case r.Operation == steps.ReplaceNode && len(r.Names) > 0:
		return confirmation{r.Names[0], "replace it"}, nil
	case r.Operation == steps.Restore:
		return confirmation{cluster, "restore this cluster"}, nil
	}
	return confirmation{}, nil
}
