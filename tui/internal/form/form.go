// Package form is a column of labelled fields, one of which has the focus.
package form

import (
	"slices"
	"strings"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// Field is something to fill in.
type Field interface {
	// draw returns its rows, without the label. A list takes at most height.
	draw(th *look.Theme, focused bool, width, height int) []string
	keys() screen.Keys
	// move takes an arrow, and reports false if that leads out of the field.
	move(by int) bool
}

// Row is a field in its place.
type Row struct {
	Label string
	Field Field
	Help  string // shown while it has the focus
	Apart bool   // a blank line comes before it
}

// Form starts with the focus on its first row.
type Form struct {
	Rows   []Row
	focus  int
	scroll widget.Scroll
}

// Focus moves the focus to a field.
func (f *Form) Focus(field Field) {
	f.focus = max(0, slices.IndexFunc(f.Rows, func(row Row) bool { return row.Field == field }))
}

// Keys is the table of the field with the focus, and the keys that move it.
func (f *Form) Keys() screen.Keys {
	field := f.Rows[f.focus].Field
	keys := field.keys()
	keys.Table = append(keys.Table,
		screen.On("tab", "shift+tab").Move("field", "go to the next field", func(by int) {
			f.focus = (f.focus + by + len(f.Rows)) % len(f.Rows)
		}),
		screen.On("up", "down", "pgup", "pgdown").Move("", "move through lists and fields", func(by int) {
			if !field.move(by) {
				f.focus = min(max(f.focus+by, 0), len(f.Rows)-1)
			}
		}).As("↑↓"),
	)
	return keys
}

// Draw sets the form in a box, with the focused field in view, and its help.
func (f *Form) Draw(th *look.Theme, box look.Box, width, height int) []string {
	const pointer = "❯ "
	column, fixed := 0, 0
	for _, row := range f.Rows {
		column = max(column, look.Width(pointer+row.Label)+2)
		fixed++
		if row.Apart {
			fixed++
		}
	}
	inner := width - look.BoxColumns - column
	var rows []string
	for i, row := range f.Rows {
		if row.Apart {
			rows = append(rows, "")
		}
		label, first := "  "+row.Label, len(rows)
		if i == f.focus {
			label = th.Accent.Bold(true).Render(pointer + row.Label)
		}
		for _, text := range row.Field.draw(th, i == f.focus, inner, max(5, height-look.BoxRows-fixed+1)) {
			rows, label = append(rows, look.Pad(label, column)+text), ""
		}
		if i == f.focus {
			f.scroll.Reveal(first, len(rows)-1, height)
		}
	}
	box.Note = th.Dim.Render(f.Rows[f.focus].Help)
	return f.scroll.Draw(th, box, rows, width, height)
}

// Switch is on or off.
type Switch struct {
	Text string
	On   bool
}

func (s *Switch) move(int) bool { return false }

func (s *Switch) keys() screen.Keys {
	return screen.Keys{Table: []screen.Key{
		screen.On(" ").Do("switch", "switch it on or off", func() { s.On = !s.On }).As("space"),
	}}
}

func (s *Switch) draw(th *look.Theme, _ bool, _, _ int) []string {
	return []string{checkbox(th, false, s.On) + " " + s.Text}
}

// checkbox draws a box to tick, or a radio button.
func checkbox(th *look.Theme, radio, on bool) string {
	ticked, empty := "[x]", "[ ]"
	if radio {
		ticked, empty = "(•)", "( )"
	}
	if on {
		return th.Accent.Bold(true).Render(ticked)
	}
	return th.Dim.Render(empty)
}

// Choice is one of a few words.
type Choice struct {
	Words   []string
	At      int
	Touched bool // by the operator
}

func (c *Choice) move(int) bool { return false }

func (c *Choice) keys() screen.Keys {
	return screen.Keys{Table: []screen.Key{
		screen.On("left", "right", " ").Move("choose", "choose another", func(by int) {
			c.At, c.Touched = (c.At+by+len(c.Words))%len(c.Words), true
		}).As("←→"),
	}}
}

func (c *Choice) draw(th *look.Theme, _ bool, width, _ int) []string {
	words := make([]string, len(c.Words))
	for i, word := range c.Words {
		words[i] = checkbox(th, true, i == c.At) + " " + word
	}
	if row := strings.Join(words, "  "); look.Width(row) <= width {
		return []string{row}
	}
	return words
}
