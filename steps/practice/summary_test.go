package practice

import (
	"testing"
	"unicode/utf8"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/op"
)

func TestEveryOperationSaysWhatWillChange(t *testing.T) {
	for _, s := range allSweeps() {
		t.Run(s.name, func(t *testing.T) {
			s.afresh(t, func(r *rig, request op.Request) {
				plan := r.plan(request)
				if len(plan.Outline(nil).Stages) == 0 {
					r.Fatalf("%s has nothing to do", plan.Title)
				}
				r.checkSummary(plan)
			})
		})
	}
}

// checkSummary wants a summary exactly where there is work, and one that fits the review at 80 columns.
func (r *rig) checkSummary(plan engine.Plan) {
	summary := plan.Preview.Summary
	if hasWork := len(plan.Outline(nil).Stages) > 0; hasWork != (len(summary) > 0) || len(summary) > 7 {
		r.Errorf("%s has work: %t, and the summary %q", plan.Title, hasWork, summary)
	}
	for _, change := range summary {
		if row := summaryRow(change); change.Object == "" || change.To == "" || utf8.RuneCountInString(row) > 76 {
			r.Errorf("%s has the summary row %q", plan.Title, row)
		}
	}
}

func summaryRow(c event.Change) string {
	if c.From == "" {
		return c.Object + "  " + c.To
	}
	return c.Object + "  " + c.From + " → " + c.To
}
