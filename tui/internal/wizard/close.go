package wizard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// Close ends the session once its window has gone and its context has ended. It
// prints what is to stay in the scrollback, and returns how the last run ended:
// with no result if it goes on elsewhere. One that needs this process is waited for.
func (w *Wizard) Close(p describe.Page, printRows func([]string)) (event.Result, error) {
	if w.usageError != nil {
		return "", w.usageError
	}
	if len(w.runs) == 0 {
		result, rows, err := w.withoutRun(p)
		printRows(rows)
		return result, err
	}

	last := w.runs[len(w.runs)-1]
	last.finish(p, printRows)
	var reports [][]string
	for _, r := range w.runs {
		reports = append(reports, r.report(p))
	}
	printRows(look.Paragraphs(reports...))
	return last.viewer.Run.Result, nil
}

// finish applies the events that the window has missed. If the run needs this process, it waits for the end.
func (r *run) finish(p describe.Page, printRows func([]string)) {
	state, record := &r.viewer.Run, r.client.Journal()
	for e := range record.After(state.Cursor) {
		state.Apply(e)
	}
	if state.Result != "" || !r.viewer.Carries {
		return
	}
	if step := state.Whole.Current(); state.Stopping || record.Path() == "" {
		printRows(p.Aside(look.Dotted("Stopping at the next safe point", step.Host, step.Title)))
	} else {
		printRows(p.Aside("The run continues in this process. To join it: " + attachCommand(state)))
	}
	// A journal fails a read only when its context ends.
	_ = progress.Drain(context.WithoutCancel(r.ctx), record, state.Cursor, func(e event.Event) error {
		state.Apply(e)
		return nil
	})
}

func (r *run) report(p describe.Page) []string {
	state := &r.viewer.Run
	banner := []string{p.Banner(r.shell.Cluster, r.shell.Practice, look.Dotted(state.Plan.Endpoint, "run "+state.ID))}
	if state.Result != "" {
		return slices.Concat(banner, p.Outcome(state), p.Aftermath(state, r.client.Journal().Path()))
	}
	how := "▸ Still running"
	if len(state.Prompts) > 0 {
		how = "▸ Waiting for an answer"
	}
	passed := fmt.Sprintf("%d of %s", state.Whole.Passed(), look.Count(state.Whole.Steps(), "step"))
	headline := look.Hang(p.Accent.Bold(true).Render(how)+" · ", p.Text, look.Dotted(state.Plan.Title, passed), p.Width)
	return slices.Concat(banner, headline, look.Hang("  ", p.Text, "To join it again: "+attachCommand(state), p.Width))
}

// attachCommand starts kwiz the way that the run's command to continue does.
func attachCommand(run *progress.Run) string {
	invocation, _, found := strings.Cut(run.Header.Continue, " resume "+run.ID)
	if !found {
		invocation = "kwiz"
	}
	return invocation + " attach " + run.ID
}

func (w *Wizard) withoutRun(p describe.Page) (result event.Result, rows []string, err error) {
	commanded := w.asked.Name() != ""
	if commanded {
		result = event.Interrupted
	}
	rows = []string{p.Banner(w.shell.Cluster, w.shell.Practice, "")}
	if w.status != nil && w.status.Surveys > 0 {
		rows = p.Summary(w.status.Status)
	}
	unchanged := p.Say("Nothing was changed.")
	r := w.review
	if r == nil {
		return result, append(rows, unchanged...), nil
	}

	verdict, style := p.Verdict(r.verdict())
	outcome := look.Hang(style.Bold(true).Render(verdict)+" · ", p.Text, r.outline.Title, p.Width)
	switch {
	case r.verdict() == event.Already:
		return event.Already, append(rows, outcome...), nil
	case r.verdict() == event.Refused:
		if commanded {
			result = event.Refused
		}
		for _, sentence := range describe.Refusal(r.outline.Findings) {
			outcome = append(outcome, look.Hang("  ", p.Text, sentence, p.Width)...)
		}
		return result, look.Paragraphs(rows, p.Findings(r.outline.Findings), outcome), nil
	case r.err == nil:
		unchanged = p.Say("Nothing was changed. Not started: " + w.cluster.Command(r.request))
	case commanded && !errors.Is(r.err, context.Canceled) && !errors.As(r.err, new(op.UsageError)):
		result, err = "", r.err
	}
	return result, append(rows, unchanged...), err
}
