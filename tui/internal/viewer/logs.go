package viewer

import (
	"fmt"
	"slices"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
)

// The least that a log pane is worth drawing in.
const paneWidth, paneHeight = 44, 5

// lanes are those whose logs belong in view: the chosen ones, the one with the
// failure in front, or those that run together now.
func (v *Viewer) lanes() []*progress.Task {
	whole := &v.Run.Whole
	switch {
	case len(whole.Parts) == 0:
		return nil
	case v.chosen != nil && v.chosen.Parent == whole:
		return v.chosen.Parts
	case v.chosen != nil && len(v.chosen.Parts) > 0:
		return []*progress.Task{v.chosen}
	case v.chosen != nil:
		return []*progress.Task{v.chosen.Parent}
	case len(v.Run.Prompts) > 0:
		return []*progress.Task{v.Run.Step(v.Run.Prompts[v.front()].Step).Parent}
	}
	latest := whole.Current().Parent
	stage := latest.Parent
	planned := v.Run.Plan.Stages[slices.Index(whole.Parts, stage)]
	together := (planned.Window == 0 || planned.Window >= len(stage.Parts)) && !planned.Auto && !planned.Beside
	if together && len(stage.Parts) <= v.panes {
		return stage.Parts // finished ones too, so that no pane jumps
	}
	var lanes []*progress.Task
	for _, other := range whole.Parts {
		if other == stage || planned.Beside && other.Underway() {
			lanes = append(lanes, other.Parts...)
		}
	}
	lanes = slices.DeleteFunc(lanes, func(lane *progress.Task) bool { return !lane.Underway() })
	if len(lanes) > 0 {
		return lanes
	}
	return []*progress.Task{latest}
}

func (v *Viewer) focusAmong(lanes []*progress.Task) int {
	return slices.IndexFunc(lanes, func(lane *progress.Task) bool { return lane.Host == v.focus })
}

// focused is the host whose log has the focus. It is empty while the list of steps has it.
func (v *Viewer) focused() string {
	lanes := v.lanes()
	switch {
	case v.focusAmong(lanes) >= 0:
		return v.focus
	case v.zoomed && len(lanes) > 0:
		return lanes[0].Host
	}
	return ""
}

// hold gives a log the focus, and keeps it in view when the run moves on.
func (v *Viewer) hold(host string) {
	lanes := v.lanes()
	v.focus = host
	if v.chosen == nil {
		v.chosen = lanes[0]
		if len(lanes) > 1 {
			v.chosen = lanes[0].Parent
		}
	}
}

// cycle moves the focus through the list and the logs.
func (v *Viewer) cycle(by int) {
	lanes := v.lanes()
	stops := len(lanes) + 1
	next := (v.focusAmong(lanes) + 1 + by + stops) % stops
	v.focus, v.zoomed = "", v.zoomed && next > 0
	if next > 0 {
		v.focus = lanes[next-1].Host
	}
}

func (v *Viewer) zoom() {
	zoomed := !v.zoomed
	if len(v.Run.Prompts) > 0 { // it is the failure's log that is asked for
		v.follow()
	}
	v.zoomed = zoomed
}

// drawLogs sets as many panes as fit in a grid, among them the one with the focus.
func (v *Viewer) drawLogs(f screen.Frame, width, height int) []string {
	most := max(1, width/paneWidth)
	v.panes = most * max(1, height/paneHeight)
	lanes := v.lanes()
	first := max(0, v.focusAmong(lanes)+1-v.panes)
	shown := lanes[first:min(len(lanes), first+v.panes)]

	var block []string
	rows := (len(shown) + most - 1) / most
	for row, rest := 0, shown; row < rows; row++ {
		panes := make([][]string, look.Share(len(shown), rows, row))
		for i := range panes {
			hidden := 0
			if len(rest) == 1 {
				hidden = len(lanes) - len(shown)
			}
			panes[i] = v.drawLog(f, rest[0], hidden, look.Share(width, len(panes), i), look.Share(height, rows, row))
			rest = rest[1:]
		}
		block = append(block, look.Beside(panes...)...)
	}
	return look.Block(block, width, height)
}

// stepInView is the lane's chosen step, or else its current one.
func (v *Viewer) stepInView(lane *progress.Task) *progress.Task {
	if v.chosen != nil && v.chosen.Parent == lane {
		return v.chosen
	}
	return lane.Current()
}

func (v *Viewer) drawLog(f screen.Frame, lane *progress.Task, hidden, width, height int) []string {
	step := v.stepInView(lane)
	box := f.Box(lane.Host+" · "+step.Title, v.focused() == lane.Host)
	log, lines := v.log(lane.Host), v.Run.Logs[lane.Host]
	rows := []string{f.Dim.Render("Not started.")}
	if step.State() != progress.Pending {
		rows = log.Draw(f.Theme, lines, v.query, width-look.BoxColumns, height-look.BoxRows)
	}
	if state := step.State(); state != progress.Running && state != progress.Pending {
		box.Note = f.Mark(state)
	}
	switch {
	case !log.Following():
		box.Foot = f.Accent.Render(fmt.Sprintf("line %d of %d", log.Top()+1, lines.Len()))
	case hidden > 0:
		box.Foot = f.Dim.Render("tab shows " + look.Count(hidden, "more host"))
	}
	return box.Draw(rows, width, height)
}
