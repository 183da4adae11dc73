package viewer

import (
	"fmt"
	"path"
	"slices"
	"strings"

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

// tallest is the most rows that the activity has needed in a stage. It does not shrink until the next:
// waits come and go too fast for the panes above to move with them.
type tallest struct {
	stage *progress.Task
	rows  int
}

// drawActivity says what the run waits for. It grows up to most rows before it cuts a reason.
func (v *Viewer) drawActivity(f screen.Frame, width, least, most int) []string {
	page, room, steps := f.Inside(width), max(least, most)-look.BoxRows, v.running()
	box := f.Box("Working", false)
	var rows []string
	switch {
	case v.leaving:
		box = look.Alert("Stopping at a safe point", f.Warn)
		box.Foot = f.Hint("ctrl+c", "stop at once, without cleanup")
	case v.Run.Stopping:
		box = look.Alert("Stopping at a safe point", f.Warn)
	case v.Run.Paused && len(steps) > 0:
		box = look.Alert("Pausing after these steps", f.Warn)
	case v.Run.Paused:
		box = look.Alert("Paused", f.Warn)
		rows = []string{"No further step starts until you resume.", f.Hint("p", "resume")}
	case v.Run.Wait != nil || len(steps) > 0 && steps[0].Wait != nil:
		box = f.Box("Waiting", false)
		box.Foot = v.drawOffer(f)
	}

	if v.Run.Wait != nil {
		rows = drawWait(page, f, "", v.Run.Wait)
	}
	for _, e := range slices.Backward(v.Run.Cleanups) {
		rows = append(rows, page.CleanupMark(e)+" "+describe.CleanUp(e))
	}
	column := 0
	for _, step := range steps {
		column = max(column, look.Width(step.Host)+1)
	}
	for i, step := range steps {
		more := drawStep(page, f, look.Pad(f.Accent.Render(step.Host), column), step)
		limit := least - look.BoxRows
		if step.Wait != nil { // further waits may take up to half the window
			limit = min(room, f.Height/2)
		}
		if i > 0 && len(rows)+len(more) > limit {
			box.Note = f.Dim.Render(fmt.Sprintf("and %d more", len(steps)-i))
			break
		}
		rows = append(rows, more...)
	}
	if len(rows) > room {
		rows = append(rows[:room-1], rows[room-1]+f.Warn.Render("…"))
	}
	if stage := v.Run.Whole.Current().Parent; stage != nil && stage.Parent != v.tallest.stage {
		v.tallest = tallest{stage: stage.Parent}
	}
	v.tallest.rows = max(v.tallest.rows, len(rows))
	return box.Draw(rows, width, max(least, min(v.tallest.rows, room)+look.BoxRows))
}

// drawStep shows the files that a step is transferring, or else its wait, or else its title.
func drawStep(page describe.Page, f screen.Frame, host string, step *progress.Task) []string {
	var files [][]string
	for _, file := range step.Items {
		if file.IsFile() && !file.Done {
			_, amount := describe.Item(file)
			bar := f.Progress(look.ThinBar, f.Accent, float64(file.Bytes), float64(file.Total), page.Width/5)
			files = append(files, []string{host + file.State + " " + path.Base(file.Name), bar, amount})
		}
	}
	switch {
	case files != nil:
		return look.Columns(files)
	case step.Wait != nil:
		return drawWait(page, f, host, step.Wait)
	}
	return []string{look.Spread(host+step.Title, f.Dim.Render(look.Duration(step.Elapsed(f.Now))), page.Width)}
}

func drawWait(page describe.Page, f screen.Frame, host string, w *event.Wait) []string {
	waited := f.Dim.Render(describe.WaitTime(w, f.Now))
	if page.Width > 2*paneWidth && !w.Deadline.IsZero() {
		used, limit := f.Now.Sub(w.Since).Seconds(), w.Deadline.Sub(w.Since).Seconds()
		waited += " " + f.Progress(look.ThinBar, f.Accent, used, limit, 12)
	}
	rows := look.Hang(host, f.Text, "waiting for "+w.For, page.Width-look.Width(waited)-1)
	rows[0] = look.Spread(rows[0], waited, page.Width)
	if w.Seen == "" {
		return rows
	}
	return append(rows, look.Hang(f.Dim.Render("last seen:")+" ", f.Warn, w.Seen, page.Width)...)
}

// pod is a pod's progress, and the outcome that was forecast for it.
type pod struct {
	event.Item
	outcome event.Outcome
}

// pods are what the lanes in view work through, the unfinished first.
func (v *Viewer) pods() (all []pod, finished int) {
	var waiting, open, done []pod
	for _, lane := range v.lanes() {
		for _, item := range v.stepInView(lane).Items {
			switch p := (pod{item, v.Run.Outcome(lane.Host, item.Name)}); {
			case item.IsFile():
			case item.Done:
				done = append(done, p)
			case item.State == "waiting":
				waiting = append(waiting, p)
			default:
				open = append(open, p)
			}
		}
	}
	return slices.Concat(waiting, open, done), len(done)
}

// drawItems takes the height that it needs, up to most.
func (v *Viewer) drawItems(f screen.Frame, width, most int) []string {
	pods, finished := v.pods()
	if len(pods) == 0 || most <= look.BoxRows {
		return nil
	}
	box := f.Box("Progress", false)
	if strings.Contains(pods[0].Name, "/") && !strings.Contains(pods[0].Name, " ") { // NAMESPACE/NAME
		box = f.Box("Pods", false)
	}
	bar := f.Progress(look.ThinBar, f.Good, float64(finished), float64(len(pods)), width/5)
	box.Note = bar + f.Dim.Render(fmt.Sprintf(" %d/%d", finished, len(pods)))
	if room := most - look.BoxRows; len(pods) > room {
		box.Foot, pods = f.Dim.Render(fmt.Sprintf("and %d more", len(pods)-room)), pods[:room]
	}
	table := make([][]string, len(pods))
	for i, p := range pods {
		state, detail := describe.Item(p.Item)
		style := f.Warn
		if p.Done {
			style = f.Good
		}
		if detail != "" {
			detail = f.Dim.Render(detail)
		} else {
			detail = f.RemainingOutcome(p.outcome)
		}
		table[i] = []string{v.markOf(f, p.Item) + " " + p.Name, style.Render(state), detail}
	}
	return box.Draw(look.Columns(table), width, len(pods)+look.BoxRows)
}

func (v *Viewer) markOf(f screen.Frame, item event.Item) string {
	switch {
	case item.State == "skipped":
		return f.Mark(progress.Skipped)
	case item.Done:
		return f.Mark(progress.Done)
	case item.State == "terminating" && len(v.running()) > 0:
		return f.Spinner(f.Now)
	}
	return f.Accent.Render("○")
}
