// Package lines tells a run as plain lines, for a terminal or a log file.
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

// calm is the least time between two lines on what one wait has seen.
const calm = 3 * time.Second

// Teller turns events into lines. It has no clock: equal events give equal lines.
type Teller struct {
	page    describe.Page
	journal string
	run     progress.Run
	latest  time.Time // of the events told
	column  int       // the width of the widest host
	stage   *progress.Task
	voices  []*voice // of the running steps, oldest first
}

// voice is what was last said of a running step, or of the putting back.
type voice struct {
	path, host    string
	spoke         time.Time
	awaited, seen string
	sawAt         time.Time
	items         map[string]event.Item
}

// NewTeller tells the run whose record is at the path journal.
func NewTeller(th *look.Theme, journal string) *Teller {
	return &Teller{page: describe.Page{Theme: th, Width: look.Unbounded}, journal: journal}
}

// Tell returns the lines for the next event, after any heartbeats that are owed by then.
func (t *Teller) Tell(e event.Event) []string {
	beats := t.Heartbeat(e.Time)
	if e.Time.After(t.latest) {
		t.latest = e.Time
	}
	return append(beats, t.tell(e)...)
}

func (t *Teller) tell(e event.Event) []string {
	t.run.Apply(e)
	clear(t.run.Logs) // printed, and so of no more use
	p := t.page
	switch e.Type {
	case event.RunStart:
		return t.opening()
	case event.RunEnd:
		return t.closing()
	case event.RunPause:
		return t.line(e, p.Warn.Render("‖"), describe.Intervention(e))
	case event.RunGo:
		return t.line(e, p.Mark(progress.Running), describe.Intervention(e))
	case event.RunStop:
		return t.line(e, p.Mark(progress.Interrupted), describe.Intervention(e))
	case event.Vitals:
		vitals := t.line(e, p.Dim.Render("♥"), p.Gauges(e.Gauges))
		if t.stage == nil { // or it would run on from the plan
			return append([]string{""}, vitals...)
		}
		return vitals
	case event.StepStart:
		return t.stepStart(e)
	case event.StepEnd:
		return t.stepEnd(e)
	case event.Log:
		return t.line(e, p.Dim.Render("│"), e.Text)
	case event.StepRetry:
		return t.retry(e)
	case event.WaitStart:
		return t.wait(e)
	case event.Progress:
		return t.item(e)
	case event.Answer:
		return t.line(e, p.Warn.Render("?"), describe.Intervention(e))
	case event.CleanupEnd:
		if e.Cleanup != nil && e.Result != event.Already {
			return t.line(e, p.PutBackMark(e), "Put back: "+describe.CleanUp(e))
		}
	}
	return nil
}

func (t *Teller) opening() []string {
	p, run := t.page, &t.run
	for _, stage := range run.Whole.Parts {
		for _, lane := range stage.Parts {
			t.column = max(t.column, look.Width(lane.Host))
		}
	}
	about := look.Dotted("run "+run.ID, run.Header.Operator, run.Header.Ticket, run.Began.UTC().Format(time.DateTime+" MST"))
	var plan []string
	if len(run.Plan.Stages) > 0 {
		plan = append([]string{p.Strong.Render("Plan") + " · " + describe.PlanSize(run.Plan)}, p.Plan(run.Plan)...)
	}
	banner := []string{p.Banner(run.Header.Cluster, run.Header.Practice, run.Plan.Title), p.Dim.Render(about)}
	return look.Paragraphs(banner, p.Findings(run.Plan.Findings), p.Membership(run.Plan.Members), p.Edits(run.Plan.Edits), p.Forecast(run.Plan.Forecast), plan)
}

func (t *Teller) closing() []string {
	outcome := t.page.Outcome(&t.run)
	if t.run.Header.Practice { // the banner has long scrolled away
		outcome[0] += " · " + t.page.Badge.Render("PRACTICE")
	}
	return append([]string{""}, look.Paragraphs(outcome, t.page.Aftermath(&t.run, t.journal))...)
}

func (t *Teller) stepStart(e event.Event) (rows []string) {
	step := t.run.Step(e.Step)
	if step == nil {
		return nil
	}
	if stage, stages := step.Parent.Parent, t.run.Whole.Parts; stage != t.stage {
		t.stage = stage
		rows = []string{"", t.page.Strong.Render(fmt.Sprintf("[%d/%d] %s", slices.Index(stages, stage)+1, len(stages), stage.Title))}
	}
	return append(rows, t.line(e, t.page.Mark(progress.Running), step.Title)...)
}

func (t *Teller) stepEnd(e event.Event) []string {
	step := t.run.Step(e.Step)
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
	text := step.Title + t.page.Dim.Render(" ("+note+")")
	if e.Failure != nil {
		text += ": " + e.Failure.Cause
	}
	rows := t.line(e, t.page.Mark(step.State()), text)
	t.voices = slices.DeleteFunc(t.voices, func(v *voice) bool { return v.path == e.Step })
	return rows
}

func (t *Teller) retry(e event.Event) []string {
	v := t.voiceOf(e)
	if v.seen != "" && e.Time.Sub(v.sawAt) < calm {
		return nil
	}
	v.seen, v.sawAt = e.Text, e.Time
	return t.line(e, t.page.Warn.Render("↻"), "trying again: "+e.Text)
}

// wait tells of a new wait at once, and of what it sees now and then.
func (t *Teller) wait(e event.Event) []string {
	v, w := t.voiceOf(e), e.Wait
	if w == nil {
		return nil
	}
	repeats := w.Seen != "" && w.Seen == v.seen
	hasty := w.For == v.awaited && e.Time.Sub(v.sawAt) < calm
	if v.awaited = w.For; repeats || hasty {
		return nil
	}
	v.seen, v.sawAt = w.Seen, e.Time
	patience := describe.Patience(w, e.Time)
	if e.Time.Sub(w.Since) < calm && !w.Deadline.IsZero() {
		patience = "up to " + look.Duration(w.Deadline.Sub(w.Since))
	}
	return t.aside(e, waiting(w, patience))
}

func waiting(w *event.Wait, patience string) string {
	text := "waiting for " + w.For + " (" + patience + ")"
	if w.Seen != "" {
		text += "; last seen: " + w.Seen
	}
	return text
}

func (t *Teller) item(e event.Event) []string {
	v := t.voiceOf(e)
	if e.Item == nil || v.items[e.Item.Name] == *e.Item {
		return nil
	}
	v.items[e.Item.Name] = *e.Item
	mark := t.page.Accent.Render("○")
	if e.Item.Done {
		mark = t.page.Good.Render("●")
	}
	return t.line(e, mark, strings.TrimSuffix(e.Item.Name+" "+e.Item.State+": "+e.Item.Detail, ": "))
}

func (t *Teller) voiceOf(e event.Event) *voice {
	i := slices.IndexFunc(t.voices, func(v *voice) bool { return v.path == e.Step })
	if i < 0 {
		i, t.voices = len(t.voices), append(t.voices, &voice{path: e.Step, host: e.Host, items: map[string]event.Item{}})
	}
	return t.voices[i]
}

func (t *Teller) aside(e event.Event, text string) []string {
	return t.line(e, t.page.Dim.Render("…"), t.page.Dim.Render(text))
}

func (t *Teller) line(e event.Event, mark, text string) []string {
	t.voiceOf(e).spoke = e.Time
	host := look.Pad(t.page.Accent.Render(e.Host), t.column)
	return []string{t.page.Dim.Render(e.Time.UTC().Format(time.TimeOnly)) + " " + host + " " + mark + " " + text}
}
