package event

import (
	"slices"
	"strings"
)

// Rewriter says what becomes of each kind of string in an event.
type Rewriter struct {
	Prose   func(string) string     // free text
	Lines   func([]string) []string // consecutive lines of free text, each after Prose; optional
	Command func(string) string     // a shell command that kwiz suggests
	Name    func(string) string     // what identifies a host, a pod, a file, a person or the like
	Term    func(string) string     // kwiz's own identifiers: types, results, IDs and step paths
}

// Rewrite passes every string in e through w, except for the Header's Request.
// It copies what it changes, so the caller's values stay as they are.
func (w Rewriter) Rewrite(e Event) Event {
	each(w.Prose, &e.Text)
	each(w.Name, &e.Host, &e.By)
	each(w.Term, &e.Step, &e.Run, (*string)(&e.Type), (*string)(&e.Result), (*string)(&e.Choice))
	e.Changes, e.Warnings = w.lines(e.Changes), w.lines(e.Warnings)
	e.Choices = editEach(e.Choices, func(c *Choice) { each(w.Term, (*string)(c)) })
	e.Header = edit(e.Header, w.header)
	e.Plan = edit(e.Plan, w.plan)
	e.Failure = edit(e.Failure, w.failure)
	e.Wait = edit(e.Wait, func(wait *Wait) { each(w.Prose, &wait.For, &wait.Seen) })
	e.Item = edit(e.Item, func(i *Item) {
		each(w.Name, &i.Name)
		each(w.Prose, &i.State, &i.Detail)
	})
	e.Cleanup = edit(e.Cleanup, w.cleanup)
	e.Report = edit(e.Report, w.report)
	e.Gauges = editEach(e.Gauges, func(g *Gauge) { each(w.Term, &g.Name) })
	return e
}

func (w Rewriter) header(h *Header) {
	each(w.Name, &h.Cluster, &h.Config, &h.Operator, &h.Ticket)
	each(w.Term, &h.Resumes)
	each(w.Command, &h.Continue)
	h.Args = editEach(h.Args, func(arg *string) { each(w.Prose, arg) })
}

func (w Rewriter) plan(p *Plan) {
	each(w.Prose, &p.Title)
	each(w.Name, &p.Endpoint)
	p.Summary = editEach(p.Summary, w.change)
	p.Cleanups = editEach(p.Cleanups, w.cleanup)
	p.Findings = editEach(p.Findings, w.finding)
	p.Stages = editEach(p.Stages, w.stage)
	p.Versions = editEach(p.Versions, func(v *VersionChange) { each(w.Prose, &v.Component, &v.From, &v.To, &v.Note) })
	p.Edits = editEach(p.Edits, func(e *Edit) {
		each(w.Name, &e.File)
		e.Diff = w.lines(e.Diff)
	})
	p.Forecast = editEach(p.Forecast, func(o *PodForecast) {
		each(w.Name, &o.Node, &o.Pod)
		each(w.Prose, &o.Reason)
		each(w.Term, (*string)(&o.Outcome))
	})
	p.Members = edit(p.Members, func(m *Membership) {
		m.Before.Members = editEach(m.Before.Members, w.member)
		m.After.Members = editEach(m.After.Members, w.member)
	})
}

func (w Rewriter) change(c *Change) { each(w.Prose, &c.Object, &c.From, &c.To) }

func (w Rewriter) report(r *Report) {
	each(w.Prose, &r.Problem)
	r.Changes, r.Next = editEach(r.Changes, w.change), w.lines(r.Next)
	r.Cordoned = editEach(r.Cordoned, func(node *string) { each(w.Name, node) })
	count := func(c *PodCount) { each(w.Name, &c.Node) }
	r.Pods = editEach(r.Pods, func(m *PodMove) {
		each(w.Name, &m.Workload)
		m.From, m.To = editEach(m.From, count), editEach(m.To, count)
	})
}

func (w Rewriter) finding(f *Finding) {
	each(w.Name, &f.Object)
	each(w.Prose, &f.Message, &f.Fix)
	each(w.Term, &f.ID, (*string)(&f.Severity))
	f.Diff = strings.Join(w.lines(strings.Split(f.Diff, "\n")), "\n")
}

func (w Rewriter) stage(s *Stage) {
	each(w.Prose, &s.Title)
	each(w.Term, &s.ID)
	s.Lanes = editEach(s.Lanes, func(lane *Lane) {
		each(w.Name, &lane.Host)
		lane.Steps = editEach(lane.Steps, func(step *Step) {
			each(w.Prose, &step.Title)
			each(w.Term, &step.Path)
		})
	})
}

func (w Rewriter) member(m *Member) {
	each(w.Name, &m.Name)
	each(w.Prose, &m.Version)
}

func (w Rewriter) failure(f *Failure) {
	each(w.Name, &f.Host)
	each(w.Prose, &f.Title, &f.Cause, &f.Fix)
	each(w.Term, &f.Step)
	f.Output = w.lines(f.Output)
}

func (w Rewriter) cleanup(d *Cleanup) {
	each(w.Name, &d.Object)
	each(w.Prose, &d.Title)
	each(w.Term, &d.Kind)
}

func (w Rewriter) lines(lines []string) []string {
	lines = editEach(lines, func(line *string) { each(w.Prose, line) })
	if w.Lines == nil {
		return lines
	}
	return w.Lines(lines)
}

func each(change func(string) string, texts ...*string) {
	for _, text := range texts {
		*text = change(*text)
	}
}

func edit[T any](value *T, change func(*T)) *T {
	if value == nil {
		return nil
	}
	changed := *value
	change(&changed)
	return &changed
}

func editEach[T any](values []T, change func(*T)) []T {
	values = slices.Clone(values)
	for i := range values {
		change(&values[i])
	}
	return values
}
