package steps

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// ending is where a run stopped.
type ending struct {
	journal.Summary
	steps    []op.PastStep
	open     []string // the steps that had begun and not succeeded, as HOST: TITLE
	cause    string
	cleanups []event.Cleanup // that are still due
}

func readEnding(run journal.Summary) (ending, error) {
	end, index, titles := ending{Summary: run}, map[string]int{}, map[string]string{}
	for e, err := range journal.Events(run.Path) {
		i, isStep := index[e.Step]
		switch {
		case err != nil:
			return end, err
		case e.Type == event.RunStart && e.Plan != nil:
			end.cleanups = e.Plan.Cleanups
			for _, stage := range e.Plan.Stages {
				for _, lane := range stage.Lanes {
					for _, s := range lane.Steps {
						index[s.Path], titles[s.Path] = len(end.steps), lane.Host+": "+s.Title
						past := op.PastStep{Stage: stage.ID, Host: lane.Host, ID: path.Base(s.Path)}
						end.steps = append(end.steps, past)
					}
				}
			}
		case e.Type == event.StepStart && !slices.Contains(end.open, titles[e.Step]):
			end.open = append(end.open, titles[e.Step])
		case e.Type == event.StepEnd && isStep && e.Result != event.Failed && e.Result != event.Interrupted:
			end.open, end.steps[i].Finished = lists.Without(end.open, titles[e.Step]), true
		case e.Type == event.Progress && isStep && e.Item != nil:
			end.steps[i].Items = append(end.steps[i].Items, *e.Item)
		case e.Type == event.CleanupAdd && e.Cleanup != nil:
			end.cleanups = append(end.cleanups, cleanupOf(e))
		case e.Type == event.CleanupEnd && e.Cleanup != nil && e.Result != event.Failed:
			end.cleanups = lists.Without(end.cleanups, cleanupOf(e))
		case e.Type == event.RunEnd && e.Failure != nil:
			end.cause = e.Failure.Cause
		}
	}
	return end, nil
}

// cleanupOf repairs a cleanup whose node name was redacted, as stored journals may have it.
func cleanupOf(e event.Event) event.Cleanup {
	c := *e.Cleanup
	if strings.Contains(c.Object, event.Redacted) && e.Host != "" {
		c.Title, c.Object = strings.Replace(c.Title, c.Object, e.Host, 1), e.Host
	}
	return c
}

// finding tells the operator where the run had stopped, and whether r repeats its work.
func (e ending) finding(r op.Request, resumed bool) finding.List {
	how := map[event.Result]string{"": "was killed", event.Failed: "failed", event.Interrupted: "was interrupted"}
	finished := lists.Filter(e.steps, func(s op.PastStep) bool { return s.Finished })
	text := fmt.Sprintf("%s %s at %s UTC, after %d of %d steps",
		e.Title, how[e.Result], e.Ended.UTC().Format(time.DateTime), len(finished), len(e.steps))
	if len(e.open) > 0 {
		text += ", in " + strings.Join(e.open, "; ")
	}
	if e.cause != "" {
		text += " (" + e.cause + ")"
	}
	kind := finding.Resumed
	switch {
	case r.Abort:
		text, kind.Fix = text+". This run only undoes the temporary changes.", ""
	case !resumed && r.Info().Resume == op.FromJournal:
		text += ". This run starts over, and repeats the finished steps."
		kind.Fix = "To do only the remaining steps, run `kwiz resume " + e.Run + "`."
	default:
		text += ". This run continues the work, and undoes the temporary changes."
	}
	return finding.List{kind.New(e.Run, "%s", text)}
}

// summary is what a continuation changes besides the operation's own work. alone says that there is none of that.
func (e ending) summary(alone bool) []event.Change {
	switch titles := lists.Map(e.cleanups, func(c event.Cleanup) string { return c.Title }); {
	case titles != nil:
		return []event.Change{{Object: "Cleanup", To: finding.Some(titles)}}
	case alone:
		return []event.Change{{Object: "Run " + e.Run, From: "unfinished", To: "closed; nothing is left to undo"}}
	}
	return nil
}

// handOver makes plan the continuation of the run. That run's cleanups come last,
// since until then the work may need their changes: the cordon of a drain, the token of a join.
func (e ending) handOver(s *cluster.Survey, plan *engine.Plan) {
	plan.Resumes, plan.Cleanups = e.Run, e.cleanups
	lane := engine.Lane{Host: op.LocalLane, NoHost: true}
	for _, due := range slices.Backward(e.cleanups) {
		lane.Steps = append(lane.Steps, engine.Step{
			ID: due.Kind + "-" + due.Object, Title: due.Title, Timeout: step.CleanupTimeout(s, due),
			Done: func(ctx context.Context) (bool, error) { return !engine.HasCleanup(ctx, due), nil },
			Do: func(ctx context.Context) error {
				err := step.CleanUp(ctx, s, due)
				if err == nil {
					engine.DropCleanup(ctx, due)
				}
				return err
			},
		})
	}
	// With nothing left to do, a run must still take over the earlier run's lock, and mark that run as finished.
	if len(lane.Steps)+len(plan.Outline(nil).Stages) == 0 {
		lane.Steps = []engine.Step{{
			ID: "close", Title: "Close run " + e.Run, Timeout: s.Timeouts.Step,
			Done: func(context.Context) (bool, error) { return true, nil },
		}}
	}
	plan.Stages = append(plan.Stages, engine.Stage{ID: "put-back", Title: "Cleanup", Lanes: []engine.Lane{lane}})
}
