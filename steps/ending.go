package steps

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/internal/act"
)

// ending is where a run stopped.
type ending struct {
	journal.Summary
	steps, finished int
	open            []string // the steps that had begun and not succeeded, as HOST: TITLE
	pending         []string // the paths of all that had not succeeded
	cause           string
	owed            []event.Cleanup
	workloads       map[string][]event.Item // by node, as they were before its drain
}

func readEnding(run journal.Summary) (ending, error) {
	end, titles := ending{Summary: run, workloads: map[string][]event.Item{}}, map[string]string{}
	for e, err := range journal.Events(run.Path) {
		switch {
		case err != nil:
			return end, err
		case e.Type == event.RunStart && e.Plan != nil:
			for _, stage := range e.Plan.Stages {
				for _, lane := range stage.Lanes {
					for _, step := range lane.Steps {
						titles[step.Path] = lane.Host + ": " + step.Title
						end.pending = append(end.pending, step.Path)
					}
				}
			}
			end.steps, end.owed = len(titles), e.Plan.Cleanups
		case e.Type == event.StepStart && !slices.Contains(end.open, titles[e.Step]):
			end.open = append(end.open, titles[e.Step])
		case e.Type == event.StepEnd && e.Result != event.Failed && e.Result != event.Interrupted:
			end.open = slices.DeleteFunc(end.open, func(title string) bool { return title == titles[e.Step] })
			end.pending = slices.DeleteFunc(end.pending, func(path string) bool { return path == e.Step })
			end.finished++
		case e.Type == event.CleanupAdd && e.Cleanup != nil:
			end.owed = append(end.owed, cleanupOf(e))
		case e.Type == event.CleanupEnd && e.Cleanup != nil && e.Result != event.Failed:
			end.owed = slices.DeleteFunc(end.owed, func(debt event.Cleanup) bool { return debt == cleanupOf(e) })
		case e.Type == event.Progress && e.Item != nil && act.NotesWorkloads(e.Step):
			end.workloads[e.Host] = append(end.workloads[e.Host], *e.Item)
		case e.Type == event.RunEnd && e.Failure != nil:
			end.cause = e.Failure.Cause
		}
	}
	return end, nil
}

func (e ending) String() string {
	how := map[event.Result]string{"": "was cut off", event.Failed: "failed", event.Interrupted: "was interrupted"}[e.Result]
	text := fmt.Sprintf("%s %s at %s UTC, after %d of %d steps", e.Title, how, e.Ended.UTC().Format(time.DateTime), e.finished, e.steps)
	if len(e.open) > 0 {
		text += ", in " + strings.Join(e.open, "; ")
	}
	if e.cause != "" {
		text += " (" + e.cause + ")"
	}
	return text
}

// left reports whether a node's step has yet to be done. A cluster does not show which of its nodes a run has
// rebooted, so for once the journal has to say. The same command, given again, asks for all of its work.
func (r Request) left(node, step string) bool {
	return !r.resuming || r.continues.isPending(node, step)
}

// movedFrom lists the workloads that the resumed run has drained off a node, and not seen recover.
func (r Request) movedFrom(node string) []event.Item {
	if !r.resuming || len(r.continues.workloads[node]) == 0 || !r.continues.isPending(node, act.AwaitWorkloads) {
		return nil
	}
	return r.continues.workloads[node]
}

func (e *ending) isPending(node, step string) bool {
	return e != nil && slices.ContainsFunc(e.pending, func(path string) bool {
		return strings.HasSuffix(path, "/"+node+"/"+step)
	})
}

func (e *ending) hasPendingStage(prefix string) bool {
	return slices.ContainsFunc(e.pending, func(path string) bool { return strings.HasPrefix(path, prefix) })
}

// cleanupOf mends a cleanup in which redaction has damaged a node's name, as journals may have it.
func cleanupOf(e event.Event) event.Cleanup {
	debt := *e.Cleanup
	if strings.Contains(debt.Object, event.Redacted) && e.Host != "" {
		debt.Title, debt.Object = strings.Replace(debt.Title, debt.Object, e.Host, 1), e.Host
	}
	return debt
}
