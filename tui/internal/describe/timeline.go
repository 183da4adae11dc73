package describe

import (
	"strings"
	"time"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// Timeline shows how far each stage of an ended run came, and where its time
// went. Hosts get rows of their own if all fits in height.
func (p Page) Timeline(run *progress.Run, height int) []string {
	var tasks []*progress.Task
	for _, stage := range run.Whole.Parts {
		tasks = append(tasks, stage)
		if len(stage.Parts) > 1 && stage.State() != progress.Pending {
			tasks = append(tasks, stage.Parts...)
		}
	}
	if len(tasks) > height {
		tasks = run.Whole.Parts
	}

	table := make([][]string, len(tasks))
	for i, task := range tasks {
		state, note, took := task.State(), StepCount(task), look.Duration(task.Ended.Sub(task.Began))
		switch state {
		case progress.Pending:
			note, took = "not begun", ""
		case progress.Begun:
			state = progress.Interrupted
		case progress.Already:
			note = "nothing to do"
		}
		name := p.Mark(state) + " " + p.Strong.Render(task.Title)
		if task.Host != "" {
			name = "  " + p.Mark(state) + " " + task.Title
		}
		table[i] = []string{name, p.Dim.Render(note), took}
	}
	rows := look.Columns(table)
	column := look.Widest(rows) + 2
	for i, task := range tasks {
		if width := p.Width - column; width >= 10 && task.State() != progress.Pending {
			rows[i] = look.Pad(rows[i], column) + p.span(run, task, width)
		}
	}
	return rows
}

// span marks a task's time on a line that stands for the whole run's.
func (p Page) span(run *progress.Run, task *progress.Task, width int) string {
	whole := max(run.Ended.Sub(run.Began), time.Millisecond).Seconds()
	cell := func(at time.Time) int { return int(float64(width) * at.Sub(run.Began).Seconds() / whole) }
	from := min(max(cell(task.Began), 0), width-1)
	to := min(max(cell(task.Ended), from+1), width)
	line := "━"
	if task.Host != "" {
		line = "─"
	}
	return strings.Repeat(" ", from) + p.Accent.Render(strings.Repeat(line, to-from))
}
