package describe

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// Plan lists the stages, and under each what every host will do.
func (p Page) Plan(plan event.Plan) []string {
	const widestLabel = 16
	indent, column := strings.Repeat(" ", len(fmt.Sprintf("%d. ", len(plan.Stages)))), 0
	for _, stage := range plan.Stages {
		for label := range alike(stage.Lanes) {
			if width := look.Width(label); width <= widestLabel {
				column = max(column, width)
			}
		}
	}
	var rows []string
	background := 0
	for i, stage := range plan.Stages {
		number := look.Pad(p.Dim.Render(fmt.Sprintf("%d.", i+1)), len(indent))
		heading := number + p.Strong.Render(event.Plain(stage.Title))
		if len(stage.Lanes) > 1 {
			heading += p.Dim.Render(" · " + pace(stage))
		}
		if stage.Beside {
			heading += p.Dim.Render(fmt.Sprintf(" · during stage %d", background))
		} else {
			background = i + 1
		}
		rows = append(rows, heading)
		for label, steps := range alike(stage.Lanes) {
			if look.Width(label) > column {
				rows, label = append(rows, look.Hang(indent, p.Accent, label, p.Width)...), ""
			}
			for _, step := range steps {
				prefix := indent + look.Pad(p.Accent.Render(label), column+2)
				rows = append(rows, look.Hang(prefix, p.Text, step.Title, p.Width)...)
				label = ""
			}
		}
	}
	return rows
}

// PlanSize is "12 steps in 3 stages".
func PlanSize(plan event.Plan) string {
	steps := 0
	for _, stage := range plan.Stages {
		for _, lane := range stage.Lanes {
			steps += len(lane.Steps)
		}
	}
	return look.Count(steps, "step") + " in " + look.Count(len(plan.Stages), "stage")
}

func pace(stage event.Stage) string {
	switch {
	case stage.Window == 1:
		return "one host at a time"
	case stage.Auto:
		return "as PDBs and capacity allow"
	case stage.Window == 0 || stage.Window >= len(stage.Lanes):
		return "all at once"
	}
	return fmt.Sprintf("%d hosts at a time", stage.Window)
}

// alike groups the neighbouring lanes that do the same, under their hosts' names.
func alike(lanes []event.Lane) iter.Seq2[string, []event.Step] {
	sameTitle := func(a, b event.Step) bool { return a.Title == b.Title }
	return func(yield func(string, []event.Step) bool) {
		var hosts []string
		for i, lane := range lanes {
			hosts = append(hosts, lane.Host)
			if i+1 < len(lanes) && slices.EqualFunc(lane.Steps, lanes[i+1].Steps, sameTitle) {
				continue
			}
			if !yield(event.Plain(strings.Join(hosts, ", ")), lane.Steps) {
				return
			}
			hosts = nil
		}
	}
}

// Edits shows the diff of each file. The signs have a column of their own,
// since the items of a YAML list begin with a dash too.
func (p Page) Edits(edits []event.Edit) []string { return p.diffs(p.Strong.Render("Edit")+" ", edits) }

// diffs puts a styled label before each file's name.
func (p Page) diffs(label string, edits []event.Edit) []string {
	var parts [][]string
	for _, edit := range edits {
		rows := look.Hang(label, p.Text, edit.File, p.Width)
		for _, line := range edit.Diff {
			sign, text := " ", []rune(event.Plain(line))
			if len(text) > 0 {
				sign, text = string(text[0]), text[1:]
			}
			style := p.signStyle(sign)
			rows = append(rows, look.Hang(style.Render(sign)+p.Dim.Render(" │ "), style, string(text), p.Width)...)
		}
		parts = append(parts, rows)
	}
	return look.Paragraphs(parts...)
}
