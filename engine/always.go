package engine

import (
	"context"

	"kwiz/engine/event"
)

// runAlways runs the stages that end every run. It does not wait for a pause to end.
func (r *Run) runAlways(result event.Result) {
	r.result = result
	for _, stage := range r.plan.Stages {
		for _, lane := range stage.Lanes {
			for _, step := range lane.Steps {
				if stage.Always && r.alive.Err() == nil {
					r.runStep(lane.Host, stepPath(stage, lane, step), step)
				}
			}
		}
	}
}

// Result is what the run has come to, for a step in a stage that Always runs. For other steps it is empty.
func Result(ctx context.Context) event.Result {
	if t := taskOf(ctx); t != nil {
		return t.run.result
	}
	return ""
}
