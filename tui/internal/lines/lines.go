// Package lines formats a run as plain lines, for a terminal or a log file.
package lines

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// minInterval is the least time between two lines on what one wait has seen.
const minInterval = 3 * time.Second

// Formatter turns events into lines. It has no clock: equal events give equal lines.
type Formatter struct {
	page    describe.Page
	journal string
	run     progress.Run
	latest  time.Time        // of the events so far
	column  int              // the width of the widest host
	started []*progress.Task // the stages, which may overlap
	outputs []*stepOutput    // of the running steps, oldest first
}

// stepOutput is what was last printed about a running step, or about the cleanups.
type stepOutput struct {
	path, host    string
	printedAt     time.Time
	awaited, seen string
	sawAt         time.Time
	items         map[string]event.Item
}

// NewFormatter formats the run whose journal is at that path.
func NewFormatter(th *look.Theme, journal string) *Formatter {
	return &Formatter{page: describe.Page{Theme: th, Width: look.Unbounded}, journal: journal}
}

// Format returns the lines for the next event, after any heartbeats that are due by then.
func (f *Formatter) Format(e event.Event) []string {
	beats := f.Heartbeat(e.Time)
	if e.Time.After(f.latest) {
		f.latest = e.Time
	}
	return append(beats, f.format(e)...)
}

func (f *Formatter) format(e event.Event) []string {
	f.run.Apply(e)
	clear(f.run.Logs) // printed, and so of no more use
	p := f.page
	switch e.Type {
	case event.RunStart:
		return f.opening()
	case event.RunEnd:
		return f.closing()
	case event.RunPause:
		return f.line(e, p.Warn.Render("‖"), describe.Intervention(e))
	case event.RunGo:
		return f.line(e, p.Mark(progress.Running), describe.Intervention(e))
	case event.RunStop:
		return f.line(e, p.Mark(progress.Interrupted), describe.Intervention(e))
	case event.Vitals:
		vitals := f.line(e, p.Dim.Render("♥"), p.Gauges(e.Gauges))
		if f.started == nil { // or it would run on from the plan
			return append([]string{""}, vitals...)
		}
		return vitals
	case event.StepStart:
		return f.stepStart(e)
	case event.StepEnd:
		return f.stepEnd(e)
	case event.Log:
		if progress.KindOf(e.Text) == progress.Noise {
			e.Text = p.Dim.Render(e.Text)
		}
		return f.line(e, p.Dim.Render("│"), e.Text)
	case event.StepRetry:
		return f.retry(e)
	case event.WaitStart:
		return f.wait(e)
	case event.Progress:
		return f.item(e)
	case event.Answer:
		return f.line(e, p.Warn.Render("?"), describe.Intervention(e))
	case event.CleanupEnd:
		if e.Cleanup != nil && e.Result != event.Already {
			return f.line(e, p.CleanupMark(e), "Cleanup: "+describe.CleanUp(e))
		}
	}
	return nil
}

func (f *Formatter) opening() []string {
	p, run := f.page, &f.run
	for _, stage := range run.Whole.Parts {
		for _, lane := range stage.Parts {
			f.column = max(f.column, look.Width(lane.Host))
		}
	}
	began := run.Began.UTC().Format(time.DateTime + " MST")
	about := look.Dotted(run.Plan.Endpoint, "run "+run.ID, run.Header.Operator, run.Header.Ticket, began)
	var plan []string
	if len(run.Plan.Stages) > 0 {
		plan = append([]string{p.Strong.Render("Plan") + " · " + describe.PlanSize(run.Plan)}, p.Plan(run.Plan)...)
	}
	banner := []string{p.Banner(run.Header.Cluster, run.Header.Practice, run.Plan.Title), p.Dim.Render(about)}
	return look.Paragraphs(banner, p.WillChange(run.Plan.Preview), p.Findings(run.Plan.Findings),
		p.Versions(run.Plan.Versions), p.Membership(run.Plan.Members), p.Edits(run.Plan.Edits),
		p.Forecast(run.Plan.Forecast), plan)
}

func (f *Formatter) closing() []string {
	outcome := f.page.Outcome(&f.run)
	if f.run.Header.Practice { // the banner has long scrolled away
		outcome[0] += " · " + f.page.Badge.Render("PRACTICE")
	}
	return append([]string{""}, look.Paragraphs(outcome, f.page.Aftermath(&f.run, f.journal))...)
}

func (f *Formatter) stepStart(e event.Event) (rows []string) {
	step := f.run.Step(e.Step)
	if step == nil {
		return nil
	}
	if stage, stages := step.Parent.Parent, f.run.Whole.Parts; !slices.Contains(f.started, stage) {
		f.started = append(f.started, stage)
		heading := fmt.Sprintf("[%d/%d] %s", slices.Index(stages, stage)+1, len(stages), stage.Title)
		rows = []string{"", f.page.Strong.Render(heading)}
	}
	return append(rows, f.line(e, f.page.Mark(progress.Running), step.Title)...)
}

func (f *Formatter) stepEnd(e event.Event) []string {
	step := f.run.Step(e.Step)
	if step == nil {
		return nil
	}
	note := look.Duration(step.Elapsed(e.Time))
	switch step.State() {
	case progress.Already:
		note = "nothing to do"
	case progress.Skipped:
		note = "skipped"
	case progress.Interrupted, progress.Failed:
		note = string(e.Result) + " after " + note
	}
	text := step.Title + f.page.Dim.Render(" ("+note+")")
	if e.Failure != nil {
		text += ": " + e.Failure.Cause
	}
	rows := f.line(e, f.page.Mark(step.State()), text)
	f.outputs = slices.DeleteFunc(f.outputs, func(out *stepOutput) bool { return out.path == e.Step })
	return rows
}

func (f *Formatter) retry(e event.Event) []string {
	out := f.outputOf(e)
	if out.seen != "" && e.Time.Sub(out.sawAt) < minInterval {
		return nil
	}
	out.seen, out.sawAt = e.Text, e.Time
	return f.line(e, f.page.Warn.Render("↻"), "retrying: "+e.Text)
}

// wait prints a new wait at once, and what it has seen at most once in minInterval.
func (f *Formatter) wait(e event.Event) []string {
	out, w := f.outputOf(e), e.Wait
	if w == nil {
		return nil
	}
	repeats := w.Seen != "" && w.Seen == out.seen
	tooSoon := w.For == out.awaited && e.Time.Sub(out.sawAt) < minInterval
	out.awaited = w.For
	if repeats || tooSoon {
		return nil
	}
	out.seen, out.sawAt = w.Seen, e.Time
	waited := describe.WaitTime(w, e.Time)
	if e.Time.Sub(w.Since) < minInterval && !w.Deadline.IsZero() {
		waited = "up to " + look.Duration(w.Deadline.Sub(w.Since))
	}
	return f.aside(e, waiting(w, waited))
}

func waiting(w *event.Wait, waited string) string {
	text := "waiting for " + w.For + " (" + waited + ")"
	if w.Seen != "" {
		text += "; last seen: " + w.Seen
	}
	return text
}

func (f *Formatter) item(e event.Event) []string {
	out := f.outputOf(e)
	if e.Item == nil || out.items[e.Item.Name] == *e.Item {
		return nil
	}
	if e.Item.IsFile() && !e.Item.Done && e.Time.Sub(out.printedAt) < minInterval {
		return nil
	}
	out.items[e.Item.Name] = *e.Item
	state, detail := describe.Item(*e.Item)
	mark := f.page.Accent.Render("○")
	if e.Item.Done {
		mark = f.page.Good.Render("●")
	}
	return f.line(e, mark, strings.TrimSuffix(e.Item.Name+" "+state+": "+detail, ": "))
}

func (f *Formatter) outputOf(e event.Event) *stepOutput {
	if i := slices.IndexFunc(f.outputs, func(out *stepOutput) bool { return out.path == e.Step }); i >= 0 {
		return f.outputs[i]
	}
	out := &stepOutput{path: e.Step, host: e.Host, items: map[string]event.Item{}}
	f.outputs = append(f.outputs, out)
	return out
}

func (f *Formatter) aside(e event.Event, text string) []string {
	return f.line(e, f.page.Dim.Render("…"), f.page.Dim.Render(text))
}

func (f *Formatter) line(e event.Event, mark, text string) []string {
	f.outputOf(e).printedAt = e.Time
	host := look.Pad(f.page.Accent.Render(e.Host), f.column)
	return []string{f.page.Dim.Render(e.Time.UTC().Format(time.TimeOnly)) + " " + host + " " + mark + " " + text}
}

// silence is the longest that a step goes without a line.
const silence = 10 * time.Second

// Heartbeat returns the "still running" lines that fall due before a moment. No later event may
// be dated before that moment. Each line is dated when it fell due, so calling
// this only brings forward what Format would return.
func (f *Formatter) Heartbeat(before time.Time) (rows []string) {
	for {
		var next *stepOutput
		due := before
		for _, out := range f.outputs {
			if at := f.due(out); at.Before(due) && f.busy(out) {
				next, due = out, at
			}
		}
		if next == nil {
			return rows
		}
		rows = append(rows, f.beat(next, due)...)
	}
}

// due stretches the silence once there has been no event for very long, so that
// a clock that leaps by years costs few lines.
func (f *Formatter) due(out *stepOutput) time.Time {
	due := out.printedAt.Add(silence)
	if due.Before(f.latest) {
		return f.latest
	}
	return out.printedAt.Add(max(silence, out.printedAt.Sub(f.latest)/100))
}

func (f *Formatter) busy(out *stepOutput) bool {
	if step := f.run.Step(out.path); step != nil {
		return step.State() == progress.Running
	}
	return f.run.Wait != nil
}

func (f *Formatter) beat(out *stepOutput, now time.Time) []string {
	at, step, wait := event.Event{Time: now, Host: out.host, Step: out.path}, f.run.Step(out.path), f.run.Wait
	if step != nil {
		wait = step.Wait
	}
	if wait == nil {
		return f.aside(at, "still running: "+step.Title+" ("+look.Duration(step.Elapsed(now))+")")
	}
	out.seen = wait.Seen
	return f.aside(at, "still "+waiting(wait, describe.WaitTime(wait, now)))
}
