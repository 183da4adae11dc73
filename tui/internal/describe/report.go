package describe

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// Verdict is a run's result as a mark and a word, and the style that suits it.
func (p Page) Verdict(result event.Result) (string, lipgloss.Style) {
	switch result {
	case event.Done:
		return "✓ Done", p.Good
	case event.Already:
		return "✓ Nothing to do", p.Good
	case event.Planned:
		return "✓ Dry run", p.Good
	case event.Unconfirmed:
		return "■ Not started", p.Warn
	case event.Interrupted:
		return "■ Interrupted", p.Warn
	case event.Refused:
		return "✗ Refused", p.Bad
	case progress.Unfinished:
		return "■ Unfinished", p.Warn
	}
	return "✗ Failed", p.Bad
}

// Outcome says how a run ended, in a line or two.
func (p Page) Outcome(run *progress.Run) []string {
	verdict, style := p.Verdict(run.Result)
	subject := run.Plan.Title
	if run.Whole.State() != progress.Pending {
		subject = look.Dotted(subject, StepCount(&run.Whole), Took(run))
	}
	rows := look.Hang(style.Bold(true).Render(verdict)+" · ", p.Text, subject, p.Width)
	for _, sentence := range append(advice(run), run.Text) {
		if sentence != "" {
			rows = append(rows, look.Hang("  ", p.Text, sentence, p.Width)...)
		}
	}
	for _, warning := range run.Warnings {
		rows = append(rows, look.Hang("  "+p.Warn.Render("! warning")+" ", p.Text, warning, p.Width)...)
	}
	for _, change := range run.Changes {
		sign, text, _ := strings.Cut(change, " ")
		rows = append(rows, look.Hang("  "+sign+" ", p.Text, text, p.Width)...)
	}
	return rows
}

// Took is the time that an ended run has worked, and apart from that the time that it waited for its operator.
func Took(run *progress.Run) string {
	took := look.Duration(run.Elapsed(run.Ended))
	if idle := run.Idle(run.Ended); idle >= time.Second {
		took += ", plus " + look.Duration(idle) + " waiting for the operator"
	}
	return took
}

// StepCount is "12 steps", or for a task that is not complete "3 of 12 steps".
func StepCount(whole *progress.Task) string {
	count := look.Count(whole.Steps(), "step")
	if !whole.Complete() {
		count = fmt.Sprintf("%d of %s", whole.Passed(), count)
	}
	if skipped := whole.Count(progress.Skipped); skipped > 0 {
		count += fmt.Sprintf(", %d skipped", skipped)
	}
	return count
}

func advice(run *progress.Run) []string {
	switch run.Result {
	case event.Planned:
		return []string{"Nothing blocks this plan, and nothing was changed."}
	case event.Unconfirmed:
		return []string{"Nothing was changed. To run this plan, add --yes."}
	case event.Refused:
		return Refusal(run.Plan.Findings)
	case progress.Unfinished:
		return []string{"The journal ends here: the run is still running, or its process died."}
	default:
		return nil
	}
}

// Refusal says what can be done about the findings that block.
func Refusal(findings []event.Finding) []string {
	sentences := []string{"The cluster is unchanged."}
	overridable, final := Blockers(findings)
	if len(final) > 0 {
		sentences = append(sentences, "Fix what cannot be overridden: "+strings.Join(final, ", ")+".")
	}
	if len(overridable) > 0 {
		sentences = append(sentences, "Fix the findings, or override them with --allow "+strings.Join(overridable, ","))
	}
	return sentences
}

// Report is the page at a run's end, which tries to fit in height.
func (p Page) Report(run *progress.Run, journal string, height int) []string {
	outcome, aftermath := p.Outcome(run), p.Aftermath(run, journal)
	timeline := p.Timeline(run, height-len(outcome)-len(aftermath)-3)
	if len(timeline) > 0 {
		timeline = append([]string{p.Strong.Render("Timeline")}, timeline...)
	}
	return look.Paragraphs(outcome, aftermath, timeline)
}

// Scrollback is the report of an ended run that a screen leaves in the terminal when it closes.
func (p Page) Scrollback(run *progress.Run, journal string) []string {
	banner := p.Banner(run.Header.Cluster, run.Header.Practice, look.Dotted(run.Plan.Endpoint, "run "+run.ID))
	return slices.Concat([]string{banner}, p.Outcome(run), p.Aftermath(run, journal))
}

// Aftermath is what to know once a run has ended: every failure, the results, the cleanups,
// and how to continue. journal is the path of the run's journal, if it has one.
func (p Page) Aftermath(run *progress.Run, journal string) []string {
	var parts [][]string
	for _, f := range failures(run) {
		host := f.Host
		if host == "etcd" || host == "kwiz" { // these lanes run on no host
			host = ""
		}
		where := slices.Concat(p.field("host", host), p.field("step", f.Title+" ("+f.Step+")"))
		parts = append(parts, append(where, p.Failure(f, len(f.Output))...))
	}
	closing := p.Results(run)
	for _, e := range run.Cleanups {
		if e.Result == event.Failed && strings.Contains(run.Text, e.Text) { // the outcome has said it
			continue
		}
		closing = append(closing, look.Hang(p.label("cleanup")+p.CleanupMark(e)+" ", p.Text, CleanUp(e), p.Width)...)
	}
	if Resumable(run.Result) {
		closing = append(closing, p.field("continue", run.Header.Continue)...)
	}
	closing = slices.Concat(closing, p.field("ticket", run.Header.Ticket), p.field("journal", journal))
	return look.Paragraphs(append(parts, closing)...)
}

// Resumable reports whether a run with this result has work left.
func Resumable(result event.Result) bool {
	return result == event.Failed || result == event.Interrupted || result == progress.Unfinished
}

// failures are the one that ended the run, and those of the lanes beside it.
func failures(run *progress.Run) (all []*event.Failure) {
	if run.Failure != nil {
		all = append(all, run.Failure)
	}
	for _, stage := range run.Whole.Parts {
		for _, lane := range stage.Parts {
			if f := lane.Current().Failure; f != nil && (run.Failure == nil || f.Step != run.Failure.Step) {
				all = append(all, f)
			}
		}
	}
	return all
}

// Failure is a failure's cause, at most so many of its last lines, and its fix.
func (p Page) Failure(f *event.Failure, lines int) []string {
	rows := look.Hang(p.label("cause"), p.Bad, f.Cause, p.Width)
	label := "output"
	for _, line := range f.Output[max(0, len(f.Output)-lines):] {
		for _, row := range look.Wrap(event.Plain(line), p.Width-look.Width(p.label("")+"│ ")) {
			rows, label = append(rows, p.label(label)+p.Dim.Render("│")+" "+row), ""
		}
	}
	return append(rows, p.field("fix", p.fix(f.Fix))...)
}

// CleanUp describes a CleanupEnd event: the cleanup that was done, or why it failed.
func CleanUp(e event.Event) string {
	if e.Result == event.Failed {
		return e.Cleanup.Title + " failed: " + e.Text
	}
	return e.Cleanup.Title
}

// CleanupMark is the mark that goes with CleanUp.
func (p Page) CleanupMark(e event.Event) string {
	if e.Result == event.Failed {
		return p.Mark(progress.Failed)
	}
	return p.Mark(progress.Done)
}

// Intervention says what a person did to a run. It is empty for any other event.
func Intervention(e event.Event) string {
	switch e.Type {
	case event.RunPause:
		return "Paused by " + e.By
	case event.RunGo:
		return "Resumed by " + e.By
	case event.RunStop:
		return "Stopping at the next safe point, as " + e.By + " asked"
	case event.Answer:
		return progress.Decision(e)
	case event.Driver:
		if e.Text == "" {
			return e.By + " released control"
		}
		return e.Text + " took control"
	}
	return ""
}

// WaitTime is how much of a wait's timeout is used up: "12s of 5m".
func WaitTime(w *event.Wait, now time.Time) string {
	used := look.Duration(now.Sub(w.Since))
	if w.Deadline.IsZero() {
		return used
	}
	limit := w.Deadline.Sub(w.Since)
	if limit > time.Minute { // the step began a moment before its wait
		limit = limit.Round(5 * time.Second)
	}
	return used + " of " + look.Duration(limit)
}

// Timeline shows how far each stage of an ended run came, and where its time
// went. Hosts get rows of their own if all fits in height.
func (p Page) Timeline(run *progress.Run, height int) []string {
	var tasks []*progress.Task
	for _, stage := range run.Whole.Parts {
		tasks = append(tasks, stage)
		if len(stage.Parts) > 1 && stage.State() != progress.Pending {
			tasks = append(tasks, stage.Parts...)
		}
	}
	if len(tasks) > height {
		tasks = run.Whole.Parts
	}

	table := make([][]string, len(tasks))
	for i, task := range tasks {
		state, note, took := task.State(), StepCount(task), look.Duration(task.Elapsed(run.Ended))
		switch state {
		case progress.Pending:
			note, took = "not started", ""
		case progress.Begun:
			state = progress.Interrupted
		case progress.Already:
			note = "nothing to do"
		}
		name := p.Mark(state) + " " + p.Strong.Render(task.Title)
		if task.Host != "" {
			name = "  " + p.Mark(state) + " " + task.Title
		}
		table[i] = []string{name, p.Dim.Render(note), took}
	}
	rows := look.Columns(table)
	column := look.Widest(rows) + 2
	for i, task := range tasks {
		if width := p.Width - column; width >= 10 && task.State() != progress.Pending {
			rows[i] = look.Pad(rows[i], column) + p.span(run, task, width)
		}
	}
	return rows
}

// span marks a task's time on a line that stands for the whole run's.
func (p Page) span(run *progress.Run, task *progress.Task, width int) string {
	whole := max(run.Ended.Sub(run.Began), time.Millisecond).Seconds()
	cell := func(at time.Time) int { return int(float64(width) * at.Sub(run.Began).Seconds() / whole) }
	from := min(max(cell(task.Began), 0), width-1)
	to := min(max(cell(task.Ended), from+1), width)
	line := "━"
	if task.Host != "" {
		line = "─"
	}
	return strings.Repeat(" ", from) + p.Accent.Render(strings.Repeat(line, to-from))
}
