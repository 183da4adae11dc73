package journal

import (
	"slices"
	"strings"

	"kwiz/engine/event"
)

// rewrite passes every free text in e through prose, and every identifier
// through name. It copies what it changes, since the caller keeps its own values.
func rewrite(e event.Event, prose, name func(string) string) event.Event {
	each := func(change func(string) string, texts ...*string) {
		for _, text := range texts {
			*text = change(*text)
		}
	}
	line := func(text *string) { each(prose, text) }
	debt := func(d *event.Debt) {
		each(prose, &d.Object, &d.Title)
		each(name, &d.Kind)
	}

	each(prose, &e.Text, &e.By)
	each(name, &e.Host, &e.Step, &e.Run, (*string)(&e.Type), (*string)(&e.Result), (*string)(&e.Choice))
	e.Changes = editEach(e.Changes, line)
	e.Choices = editEach(e.Choices, func(c *event.Choice) { each(name, (*string)(c)) })
	e.Header = edit(e.Header, func(h *event.Header) {
		each(prose, &h.Cluster, &h.Config, &h.Operator, &h.Ticket, &h.Continue)
		each(name, &h.Resumes)
		h.Args = editEach(h.Args, line)
	})
	e.Plan = edit(e.Plan, func(p *event.Plan) {
		each(prose, &p.Title)
		p.Owed = editEach(p.Owed, debt)
		p.Findings = editEach(p.Findings, func(f *event.Finding) {
			each(prose, &f.Object, &f.Message, &f.Fix)
			f.Diff = strings.Join(editEach(strings.Split(f.Diff, "\n"), line), "\n")
			each(name, &f.ID, (*string)(&f.Severity))
		})
		p.Edits = editEach(p.Edits, func(e *event.Edit) {
			each(prose, &e.File)
			e.Diff = editEach(e.Diff, line)
		})
		p.Forecast = editEach(p.Forecast, func(o *event.Outlook) {
			each(prose, &o.Node, &o.Pod, &o.Reason)
			each(name, (*string)(&o.Fate))
		})
		p.Members = edit(p.Members, func(m *event.Membership) {
			for _, q := range []*event.Quorum{&m.Before, &m.After} {
				q.Members = editEach(q.Members, func(member *event.Member) { each(prose, &member.Name, &member.Version) })
			}
		})
		p.Stages = editEach(p.Stages, func(stage *event.Stage) {
			each(prose, &stage.Title)
			each(name, &stage.ID)
			stage.Lanes = editEach(stage.Lanes, func(lane *event.Lane) {
				each(name, &lane.Host)
				lane.Steps = editEach(lane.Steps, func(step *event.Step) {
					each(prose, &step.Title)
					each(name, &step.Path)
				})
			})
		})
	})
	e.Failure = edit(e.Failure, func(f *event.Failure) {
		each(prose, &f.Title, &f.Cause, &f.Fix)
		each(name, &f.Host, &f.Step)
		f.Output = editEach(f.Output, line)
	})
	e.Wait = edit(e.Wait, func(w *event.Wait) { each(prose, &w.For, &w.Seen) })
	e.Item = edit(e.Item, func(i *event.Item) { each(prose, &i.Name, &i.State, &i.Detail) })
	e.Debt = edit(e.Debt, debt)
	e.Gauges = editEach(e.Gauges, func(g *event.Gauge) { each(prose, &g.Name) })
	return e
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
