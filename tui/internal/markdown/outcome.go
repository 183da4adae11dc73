package markdown

import (
	"cmp"
	"path"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
)

func (r *report) readBack() *event.Report { return cmp.Or(r.Report, new(event.Report)) }

// outcome is what is different after the run.
func (r *report) outcome() []string {
	back := r.readBack()
	var changes, moves [][]string
	for _, c := range back.Changes {
		changes = append(changes, []string{c.Object, c.From, c.To})
	}
	for _, m := range back.Pods {
		moves = append(moves, []string{m.Workload, describe.Move(m)})
	}
	facts := slices.Concat(
		labelled("Still cordoned", strings.Join(back.Cordoned, ", ")),
		labelled("Overridden", strings.Join(describe.Overridden(r.Plan.Findings), "; ")),
		labelled("Not read back", back.Problem),
	)
	for _, file := range r.Saved {
		facts = append(facts, labelled("Saved", describe.SavedFile(file))...)
	}
	for _, warning := range r.Warnings {
		facts = append(facts, labelled("Warning", warning)...)
	}
	return look.Paragraphs(
		table([]string{"Changed", "Before", "After"}, changes), table([]string{"Workload", "Pods"}, moves), facts)
}

func (r *report) next() (rows []string) {
	for _, sentence := range r.readBack().Next {
		rows = append(rows, "- "+text(sentence))
	}
	return rows
}

func (r *report) evictions() []string {
	var cells [][]string
	for _, stage := range r.Whole.Parts {
		for _, lane := range stage.Parts {
			for _, step := range lane.Parts {
				if path.Base(step.Path) != "evict" {
					continue
				}
				for _, pod := range step.Items {
					cells = append(cells, []string{step.Host, pod.Name, look.Dotted(describe.Item(pod))})
				}
			}
		}
	}
	return table([]string{"Node", "Pod", "Result"}, cells)
}

// noteWait keeps the waits that a person would notice.
func (r *report) noteWait(e event.Event) {
	const shortest = 2 * time.Second
	if e.Type != event.WaitStart && e.Type != event.WaitEnd && e.Type != event.StepEnd {
		return
	}
	open, isOpen := r.waiting[e.Step]
	if isOpen && (e.Wait == nil || e.Wait.For != open.Wait.For) {
		if w := open.Wait; e.Time.Sub(w.Since) >= shortest {
			took := look.Duration(e.Time.Sub(w.Since))
			r.waits = append(r.waits, []string{clock(w.Since), open.Host, w.For, took, w.Seen})
		}
		delete(r.waiting, e.Step)
	}
	if e.Wait != nil {
		r.waiting[e.Step] = e
	}
}
