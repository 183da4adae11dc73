package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// WillChange opens a review: the plan's summary, and the pods for which the forecast is bad.
func (p Page) WillChange(preview event.Preview) []string {
	changes := slices.Clone(preview.Summary)
	for _, outcome := range outcomes[:rank(event.Returns)+1] {
		differs := func(pod event.PodForecast) bool { return pod.Outcome != outcome.Outcome }
		pods := slices.DeleteFunc(slices.Clone(preview.Forecast), differs)
		if len(pods) == 0 {
			continue
		}
		text := outcome.words + ": " + pods[0].Pod
		if len(pods) > 1 {
			text += fmt.Sprintf(" and %d more", len(pods)-1)
		}
		changes = append(changes, event.Change{Object: look.Count(len(pods), "pod"), To: text})
	}
	if len(changes) == 0 {
		return nil
	}
	return append([]string{p.Strong.Render("What will change")}, p.changes("  ", changes)...)
}

// changes sets the objects in a column, if that leaves room for the rest.
func (p Page) changes(indent string, changes []event.Change) (rows []string) {
	column := 0
	for _, c := range changes {
		if width := look.Width(event.Plain(c.Object)); width <= p.Width*11/20 {
			column = max(column, width)
		}
	}
	for _, c := range changes {
		object := p.Accent.Render(event.Plain(c.Object))
		if look.Width(object) > column {
			rows, object = append(rows, look.Hang(indent, p.Accent, c.Object, p.Width)...), ""
		}
		rows = append(rows, look.Hang(indent+look.Pad(object, column+2), p.Text, FromTo(c), p.Width)...)
	}
	return rows
}

// FromTo is a change without its object.
func FromTo(c event.Change) string {
	if c.From == "" {
		return c.To
	}
	return c.From + " → " + cmp.Or(c.To, "none")
}

// Move says where a workload's pods went: "4 from w1 → 2 on w2, 2 on w3".
func Move(m event.PodMove) string {
	list := func(counts []event.PodCount, where string) string {
		const most = 6
		var parts []string
		for _, c := range counts[:min(len(counts), most)] {
			if c.Node == "" {
				parts = append(parts, fmt.Sprint(c.Pods, " Pending"))
			} else {
				parts = append(parts, fmt.Sprint(c.Pods, " ", where, " ", c.Node))
			}
		}
		if len(counts) > most {
			parts = append(parts, "and "+look.Count(len(counts)-most, "more node"))
		}
		return strings.Join(parts, ", ")
	}
	to := cmp.Or(list(m.To, "on"), "no replacement")
	if m.NotReady > 0 {
		to += fmt.Sprintf(" (%d not ready yet)", m.NotReady)
	}
	if m.Unread {
		to = "unknown"
	}
	return list(m.From, "from") + " → " + to
}

// Overridden lists the findings that the operator overrode.
func Overridden(findings []event.Finding) (names []string) {
	for _, f := range findings {
		if f.Allowed {
			names = append(names, f.ID+" on "+f.Object)
		}
	}
	return names
}

// SavedFile is the path and size of a snapshot or a backup.
func SavedFile(file event.Item) string { return file.Name + " (" + size(file.Bytes) + ")" }

// Results is what is different after a run, and what to do next.
func (p Page) Results(run *progress.Run) []string {
	r := cmp.Or(run.Report, new(event.Report))
	var rows []string
	list := func(label string, texts ...string) {
		for _, text := range texts {
			rows, label = append(rows, p.field(label, text)...), ""
		}
	}
	if indent := p.label(""); len(r.Changes) > 0 {
		rows = p.changes(indent, r.Changes)
		rows[0] = p.label("changed") + strings.TrimPrefix(rows[0], indent)
	}
	list("pods", worstMoves(r.Pods)...)
	if len(r.Cordoned) > 0 {
		list("cordoned", strings.Join(r.Cordoned, ", "))
	}
	for _, file := range run.Saved {
		list("saved", SavedFile(file))
	}
	if run.Whole.State() != progress.Pending {
		list("overridden", Overridden(run.Plan.Findings)...)
	}
	if r.Problem != "" {
		list("unknown", "kwiz could not read the cluster back after the run: "+r.Problem)
	}
	next := slices.Clone(r.Next)
	for i := range next {
		next[i] = p.fix(next[i])
	}
	list("next", next...)
	return rows
}

// worstMoves has the workloads that are not running again first, and only a few of many.
func worstMoves(moves []event.PodMove) (texts []string) {
	const most = 8
	rank := func(m event.PodMove) int {
		if len(m.To) == 0 || m.To[0].Node == "" {
			return 0
		}
		return 1
	}
	moves = slices.SortedStableFunc(slices.Values(moves), func(a, b event.PodMove) int { return rank(a) - rank(b) })
	for _, m := range moves[:min(len(moves), most)] {
		texts = append(texts, m.Workload+": "+Move(m))
	}
	if len(moves) > most {
		texts = append(texts, look.Count(len(moves)-most, "more workload")+"; `kwiz export` lists them all")
	}
	return texts
}
