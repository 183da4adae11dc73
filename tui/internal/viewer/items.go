package viewer

import (
	"fmt"
	"slices"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
)

// pod is a pod's progress, and the outcome that was forecast for it.
type pod struct {
	event.Item
	outcome event.Outcome
}

// pods are what the lanes in view work through, the unfinished first.
func (v *Viewer) pods() (all []pod, finished int) {
	var open, done []pod
	for _, lane := range v.lanes() {
		for _, item := range v.stepInView(lane).Items {
			if p := (pod{item, v.Run.Outcome(lane.Host, item.Name)}); item.Done {
				done = append(done, p)
			} else {
				open = append(open, p)
			}
		}
	}
	return slices.Concat(open, done), len(done)
}

// drawItems takes the height that it needs, up to most.
func (v *Viewer) drawItems(f screen.Frame, width, most int) []string {
	pods, finished := v.pods()
	if len(pods) == 0 || most <= look.BoxRows {
		return nil
	}
	box := f.Box("Pods", false)
	bar := f.Progress(look.ThinBar, f.Good, float64(finished), float64(len(pods)), width/5)
	box.Note = bar + f.Dim.Render(fmt.Sprintf(" %d/%d", finished, len(pods)))
	if room := most - look.BoxRows; len(pods) > room {
		box.Foot, pods = f.Dim.Render(fmt.Sprintf("and %d more", len(pods)-room)), pods[:room]
	}
	table := make([][]string, len(pods))
	var states, details int
	for i, p := range pods {
		style, detail := f.Warn, f.Dim.Render(p.Detail)
		if p.Done {
			style = f.Good
		}
		if p.Detail == "" {
			detail = f.RemainingOutcome(p.outcome)
		}
		table[i] = []string{"", style.Render(p.State), detail}
		states, details = max(states, look.Width(p.State)), max(details, look.Width(detail))
	}
	// Why a pod stays matters more than the middle of its name.
	const shortestName = 16
	names := max(shortestName, width-look.BoxColumns-look.Width("○ ")-2-states-2-details)
	for i, p := range pods {
		table[i][0] = v.markOf(f, p.Item) + " " + look.Shorten(p.Name, names)
	}
	return box.Draw(look.Columns(table), width, len(pods)+look.BoxRows)
}

func (v *Viewer) markOf(f screen.Frame, item event.Item) string {
	switch {
	case item.Done:
		return f.Mark(progress.Done)
	case item.State == "terminating" && len(v.running()) > 0:
		return f.Spinner(f.Now)
	}
	return f.Accent.Render("○")
}
