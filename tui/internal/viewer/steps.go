package viewer

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
)

// entry is a row of the list of steps.
type entry struct {
	task  *progress.Task
	depth int
	open  bool
}

// entries is the plan's tree, with what is under way or chosen unfolded. A level
// with one part only is left out: a stage of one host lists its steps.
func (v *Viewer) entries() (list []entry) {
	current := v.Run.Whole.Current()
	var add func(task *progress.Task, depth int)
	add = func(task *progress.Task, depth int) {
		parts := task.Parts
		for len(parts) == 1 && len(parts[0].Parts) > 0 {
			parts = parts[0].Parts
		}
		open := len(parts) > 1 && (depth < v.unfolded || task.Underway() || task.Holds(v.chosen) || task.Holds(current))
		list = append(list, entry{task, depth, open})
		if open {
			for _, part := range parts {
				add(part, depth+1)
			}
		}
	}
	for _, stage := range v.Run.Whole.Parts {
		add(stage, 0)
	}
	return list
}

// cursor is the index of the chosen entry, or of the one that the run is at.
func (v *Viewer) cursor(list []entry) (at int) {
	target := v.chosen
	if lanes := v.lanes(); target == nil && len(lanes) > 0 {
		target = lanes[0].Current()
	}
	for i, e := range list {
		if e.task.Holds(target) {
			at = i
		}
	}
	return at
}

func (v *Viewer) choose(by int) {
	list := v.entries()
	if len(list) == 0 {
		return
	}
	task := list[min(max(v.cursor(list)+by, 0), len(list)-1)].task
	v.follow()
	v.chosen = task
	for _, lane := range v.lanes() {
		if lane.Holds(task) {
			lane = task
		}
		if lane.Complete() {
			v.log(lane.Host).Show(lane.LogLine)
		}
	}
}

func (v *Viewer) drawSteps(f screen.Frame, width, height int) []string {
	v.unfolded = 2
	list := v.entries()
	for v.unfolded > 0 && len(list) > height-look.BoxRows {
		v.unfolded--
		list = v.entries()
	}
	cursor := v.cursor(list)
	v.list.Reveal(cursor-1, cursor+2, height)
	inner := width - look.BoxColumns
	row := func(i int) string {
		row := v.drawEntry(f, list[i], inner)
		if v.chosen != nil && i == cursor {
			return f.Select(row, inner)
		}
		return row
	}
	return v.list.DrawEach(f.Theme, f.Box("Steps", v.focused() == ""), len(list), row, width, height)
}

func (v *Viewer) drawEntry(f screen.Frame, e entry, width int) string {
	task, state := e.task, e.task.State()
	mark, style := f.Mark(state), f.Text
	switch {
	case state == progress.Running && !e.open:
		mark = f.Spinner(f.Now)
	case state == progress.Pending:
		style = f.Dim
	case state == progress.Failed:
		style = f.Bad
	}
	if e.depth == 0 && state != progress.Pending {
		style = style.Bold(true)
	}

	var notes []string
	if task.Tries > 1 {
		notes = append(notes, fmt.Sprintf("×%d", task.Tries))
	}
	if isStage := e.depth == 0; isStage && len(task.Parts) > 1 && !task.Complete() {
		incomplete := func(lane *progress.Task) bool { return !lane.Complete() }
		complete := slices.DeleteFunc(slices.Clone(task.Parts), incomplete)
		notes = append(notes, fmt.Sprintf("%d/%d", len(complete), len(task.Parts)))
	} else if state != progress.Pending {
		notes = append(notes, look.Duration(task.Elapsed(f.Now)))
	}
	left := strings.Repeat(" ", 2*e.depth) + mark + " " + style.Render(task.Title)
	return look.Spread(left, f.Dim.Render(strings.Join(notes, " ")), width)
}
