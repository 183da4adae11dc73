// Package markdown writes the report of a run, for a ticket.
package markdown

import (
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// report is a run, and the events that its final state does not keep.
type report struct {
	progress.Run
	failures      []event.Event // also those that a retry cured
	interventions [][]string
	waits         [][]string
	waiting       map[string]event.Event // by step
}

// Report tells of a run: who did what and how it ended, every failure and
// decision, and each step's time. Of the logs it has a failure's last lines only.
func Report(events iter.Seq[event.Event]) []string {
	r := report{waiting: map[string]event.Event{}}
	for e := range events {
		r.take(e)
	}
	r.CutOff()
	var next []string
	if describe.Resumable(r.Result) {
		next = code(r.Header.Continue)
	}
	return look.Paragraphs(
		[]string{"# kwiz " + text(r.Plan.Title)},
		r.summary(),
		code(shellescape.QuoteCommand(append([]string{"kwiz"}, r.Header.Args...))),
		section("Outcome", r.outcome()),
		section("Next", r.next()),
		section("Findings", r.findings()),
		section("etcd members", r.members()),
		section("Edits", r.edits()),
		section("Failures", r.failureDetails()),
		section("Decisions", table([]string{"Time", "Host", "Decision"}, r.interventions)),
		section("Evictions", r.evictions()),
		section("Waits", table([]string{"Started", "Host", "Waited for", "Took", "Last seen"}, r.waits)),
		section("Steps", r.steps()),
		section("Cleanup", r.cleanups()),
		section("To continue", next),
	)
}

func (r *report) take(e event.Event) {
	if e.Type != event.Log {
		r.Apply(e)
	}
	r.Ended = e.Time
	if e.Type == event.StepEnd && e.Failure != nil {
		r.failures = append(r.failures, e)
	}
	r.noteWait(e)
	if what := describe.Intervention(e); what != "" {
		r.interventions = append(r.interventions, []string{clock(e.Time), e.Host, what})
	}
}

func (r *report) summary() []string {
	cluster := r.Header.Cluster
	if r.Header.Practice {
		cluster += " (PRACTICE, a simulated cluster)"
	}
	var vitals []string
	for _, g := range r.Gauges {
		if g.Unknown {
			vitals = append(vitals, g.Name+" unknown")
		} else {
			vitals = append(vitals, fmt.Sprintf("%s %d/%d", g.Name, g.Healthy, g.Total))
		}
	}
	return slices.Concat(
		labelled("Result", look.Dotted(string(r.Result), describe.StepCount(&r.Whole), r.Text)),
		labelled("Cluster", cluster),
		labelled("Endpoint", r.Plan.Endpoint),
		labelled("Operator", r.Header.Operator),
		labelled("Ticket", r.Header.Ticket),
		labelled("Started", r.Began.UTC().Format(time.DateTime+" MST")),
		labelled("Duration", describe.Took(&r.Run)),
		labelled("Health at the end", look.Dotted(vitals...)),
		labelled("Run", r.ID),
		labelled("Resumes", r.Header.Resumes),
	)
}

func (r *report) findings() []string {
	var cells, diffs [][]string
	for _, f := range r.Plan.Findings {
		if f.Diff != "" {
			about := []string{text(look.Dotted(f.Object, f.Message))}
			diffs = append(diffs, about, code(strings.Split(f.Diff, "\n")...))
		}
		severity := string(f.Severity)
		if f.Allowed {
			severity = "overridden"
		}
		cells = append(cells, []string{f.ID, severity, f.Object, f.Message, f.Fix})
	}
	rows := table([]string{"Finding", "Severity", "Object", "Message", "Fix"}, cells)
	return look.Paragraphs(slices.Insert(diffs, 0, rows)...)
}

func (r *report) members() []string {
	m := r.Plan.Members
	if m == nil {
		return nil
	}
	var cells [][]string
	for _, f := range describe.MemberChanges(*m) {
		before, after := look.Dotted(f.Before.Words, f.Before.Version), look.Dotted(f.After.Words, f.After.Version)
		cells = append(cells, []string{f.Name, before, after})
	}
	cells = append(cells, []string{"", describe.Margin(m.Before), describe.Margin(m.After)})
	return table([]string{"Member", "Before", "As planned"}, cells)
}

func (r *report) edits() []string {
	var parts [][]string
	for _, edit := range r.Plan.Edits {
		parts = append(parts, []string{"### " + text(edit.File)}, codeIn("diff", edit.Diff))
	}
	return look.Paragraphs(parts...)
}

func (r *report) failureDetails() []string {
	var parts [][]string
	for _, e := range r.failures {
		f := e.Failure
		parts = append(parts,
			[]string{"### " + text(look.Dotted(clock(e.Time), f.Host, f.Title))},
			slices.Concat(labelled("Step", f.Step), labelled("Cause", f.Cause), labelled("Fix", f.Fix)),
			code(f.Output...),
		)
	}
	return look.Paragraphs(parts...)
}

func (r *report) steps() []string {
	var cells [][]string
	for _, stage := range r.Whole.Parts {
		for _, lane := range stage.Parts {
			for _, step := range lane.Parts {
				var began, took string
				if step.State() != progress.Pending {
					began, took = clock(step.Began), look.Duration(step.Elapsed(r.Ended))
				}
				cells = append(cells, []string{stage.Title, step.Host, step.Title, outcome(step), began, took})
			}
		}
	}
	return table([]string{"Stage", "Host", "Step", "Result", "Started", "Took"}, cells)
}

var outcomes = map[progress.State]string{
	progress.Pending: "not started", progress.Done: "done", progress.Already: "nothing to do",
	progress.Skipped: "skipped", progress.Failed: "failed", progress.Interrupted: "interrupted",
}

func outcome(step *progress.Task) string {
	if step.Tries > 1 {
		return fmt.Sprintf("%s, at attempt %d", outcomes[step.State()], step.Tries)
	}
	return outcomes[step.State()]
}

func (r *report) cleanups() []string {
	var cells [][]string
	for _, e := range r.Cleanups {
		cells = append(cells, []string{e.Cleanup.Title, look.Dotted(string(e.Result), e.Text)})
	}
	return table([]string{"Change", "Result"}, cells)
}

func clock(t time.Time) string { return t.UTC().Format(time.TimeOnly) }
