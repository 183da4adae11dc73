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
	view.Corner = v.drawProgress(f)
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
	}
	return view
}

func (v *Viewer) drawPanes(f screen.Frame) []string {
	prompt := v.drawPrompt(f, f.Height-paneHeight-1)
	height := f.Height - len(prompt)
	left := min(max(f.Width*2/5, 26), 30+f.Width/10)
	right := f.Width - left

	var activity []string
	if v.Run.Result == "" && (prompt == nil || len(v.running()) > 0 && height > 2*paneHeight) {
		activity = v.drawActivity(f, right, look.BoxRows+max(2, height/7))
	}
	items := v.drawItems(f, right, min(height/2, height-len(activity)-paneHeight))
	logs := v.drawLogs(f, right, height-len(activity)-len(items))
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
	count := fmt.Sprintf("%d/%d", whole.Passed(), whole.Steps()) + elapsed
	bar := f.Progress(look.ThickBar, style, float64(whole.Passed()), float64(whole.Steps()), f.Width/8)
	switch {
	case state == "":
		return bar + " " + count
	case f.Width < 100:
		return style.Bold(true).Render(state) + " " + count
	}
	return style.Bold(true).Render(state) + " " + bar + " " + count
}
