package viewer

import (
	"fmt"
	"slices"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// Draw lays the run out: steps at the left, logs and waits at the right, and a
// failure below both.
func (v *Viewer) Draw(f screen.Frame) screen.View {
	view := screen.View{Title: v.Run.Plan.Title, Vitals: f.Gauges(v.Run.Gauges)}
	if v.Run.Cursor == 0 {
		return view
	}
	view.Corner, f.Reword = v.drawProgress(f), v.Run.Reword
	if v.typing != nil {
		view.Vitals = f.Accent.Bold(true).Render("/") + v.typing.Draw(f.Theme, "search the logs", true, f.Width/3)
	}
	control := v.drawControl(f)
	f.Height -= len(control)
	if lanes := v.lanes(); v.zoomed && len(lanes) > 0 {
		view.Body = v.drawLog(f, lanes[max(0, v.focusAmong(lanes))], 0, f.Width, f.Height)
	} else {
		view.Body = v.drawPanes(f)
	}
	view.Body = append(control, view.Body...)
	switch v.asking {
	case whetherToLeave:
		view.Body = v.drawWhetherToLeave(f, view.Body)
	case whetherToTakeOver:
		view.Body = v.drawWhetherToTakeOver(f, view.Body)
	case whetherToTake:
		view.Body = v.drawWhetherToTake(f, view.Body)
	}
	return view
}

func (v *Viewer) drawPanes(f screen.Frame) []string {
	prompt := v.drawPrompt(f, f.Height-paneHeight-1)
	height := f.Height - len(prompt)
	left := min(max(f.Width*2/5, 26), 30+f.Width/10)
	right := f.Width - left

	// In a narrow window the pods and the waits go below both panes, so that names and reasons stay whole.
	const roomy = 120
	below := right
	if f.Width < roomy {
		below = f.Width
	}
	var activity []string
	if v.Run.Result == "" && (prompt == nil || len(v.running()) > 0 && height > 2*paneHeight) {
		activity = v.drawActivity(f, below, look.BoxRows+max(2, height/7), height-paneHeight)
	}
	items := v.drawItems(f, below, min(height*2/5, height-len(activity)-paneHeight))
	rest := height - len(activity) - len(items)
	logs := v.drawLogs(f, right, rest)
	if below == f.Width {
		return slices.Concat(look.Beside(v.drawSteps(f, left, rest), logs), items, activity, prompt)
	}
	return append(look.Beside(v.drawSteps(f, left, height), slices.Concat(logs, items, activity)), prompt...)
}

func (v *Viewer) drawProgress(f screen.Frame) string {
	whole, style, state := &v.Run.Whole, f.Accent, ""
	switch {
	case v.Run.Result != "":
		state, style = f.Verdict(v.Run.Result)
	case len(v.Run.Prompts) > 0:
		state, style = "✗ failed", f.Bad
	case v.Run.Stopping:
		state, style = "■ stopping", f.Warn
	case v.Run.Paused:
		state, style = "‖ paused", f.Warn
	}
	elapsed := f.Dim.Render(" · " + look.Duration(v.Run.Elapsed(f.Now)))
	steps := fmt.Sprintf("%d/%d steps", whole.Passed(), whole.Steps())
	count := steps + elapsed
	if narrow := 100; f.Width < narrow && state == "" { // the cluster and the title need the room
		return count
	}
	bar := f.Progress(look.ThickBar, style, float64(whole.Passed()), float64(whole.Steps()), f.Width/8)
	switch {
	case state == "":
		return bar + " " + count
	case f.Width < 100:
		return style.Bold(true).Render(state) + " · " + steps
	}
	return style.Bold(true).Render(state) + " " + bar + " " + count
}
