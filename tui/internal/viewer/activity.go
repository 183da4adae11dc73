package viewer

import (
	"fmt"
	"slices"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
)

// running are the steps under way, those that wait first.
func (v *Viewer) running() []*progress.Task {
	var waiting, working []*progress.Task
	for _, stage := range v.Run.Whole.Parts {
		if stage.Count(progress.Running) == 0 {
			continue
		}
		for _, lane := range stage.Parts {
			switch step := lane.Current(); {
			case step.Wait != nil:
				waiting = append(waiting, step)
			case step.State() == progress.Running:
				working = append(working, step)
			}
		}
	}
	return append(waiting, working...)
}

// drawActivity says what the run waits for. Its height changes with the window
// only: waits come and go too fast for the panes above to move with them.
func (v *Viewer) drawActivity(f screen.Frame, width, height int) []string {
	page, room, steps := f.Inside(width), height-look.BoxRows, v.running()
	box := f.Box("Working", false)
	var rows []string
	switch {
	case v.leaving:
		box = look.Alert("Stopping at a safe point", f.Warn)
		box.Foot = f.Hint("ctrl+c", "stops at once, and puts nothing back")
	case v.Run.Stopping:
		box = look.Alert("Stopping at a safe point", f.Warn)
	case v.Run.Paused && len(steps) > 0:
		box = look.Alert("Pausing after these steps", f.Warn)
	case v.Run.Paused:
		box, rows = look.Alert("Paused", f.Warn), []string{"No step will begin.", f.Hint("p", "goes on")}
	case v.Run.Wait != nil || len(steps) > 0 && steps[0].Wait != nil:
		box = f.Box("Waiting", false)
	}

	if v.Run.Wait != nil {
		rows = drawWait(page, f, "", v.Run.Wait, room)
	}
	for _, e := range slices.Backward(v.Run.Cleanups) {
		rows = append(rows, page.CleanupMark(e)+" "+describe.CleanUp(e))
	}
	column := 0
	for _, step := range steps {
		column = max(column, look.Width(step.Host)+1)
	}
	for i, step := range steps {
		if len(rows) >= room {
			box.Note = f.Dim.Render(fmt.Sprintf("and %d more", len(steps)-i))
			break
		}
		host := look.Pad(f.Accent.Render(step.Host), column)
		if step.Wait == nil {
			elapsed := f.Dim.Render(look.Duration(step.Elapsed(f.Now)))
			rows = append(rows, look.Spread(host+step.Title, elapsed, page.Width))
			continue
		}
		if len(steps) == 1 {
			host = ""
		}
		rows = append(rows, drawWait(page, f, host, step.Wait, max(2, room/len(steps)))...)
	}
	return box.Draw(rows, width, height)
}

// drawWait takes at most room rows.
func drawWait(page describe.Page, f screen.Frame, host string, w *event.Wait, room int) []string {
	waited := f.Dim.Render(describe.WaitTime(w, f.Now))
	if page.Width > 2*paneWidth && !w.Deadline.IsZero() {
		used, limit := f.Now.Sub(w.Since).Seconds(), w.Deadline.Sub(w.Since).Seconds()
		waited += " " + f.Progress(look.ThinBar, f.Accent, used, limit, 12)
	}
	rows := []string{look.Spread(host+"for "+w.For, waited, page.Width)}
	if w.Seen == "" {
		return rows
	}
	rows = append(rows, look.Hang(f.Dim.Render("last seen:")+" ", f.Warn, w.Seen, page.Width)...)
	if len(rows) > room {
		rows = rows[:room]
		rows[room-1] += f.Warn.Render("…")
	}
	return rows
}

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
