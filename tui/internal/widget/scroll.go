// Package widget holds the parts of screens that remember something: where a
// text is scrolled to, and what has been typed.
package widget

import (
	"fmt"
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// Scroll is a position in rows that may outnumber their box.
type Scroll struct{ top int }

// Move scrolls. Draw sets the bounds.
func (s *Scroll) Move(by int) { s.top = max(0, s.top+by) }

// Reveal scrolls no further than it must for the rows from first to last to
// show in a box of that height. If they cannot all, the first ones do.
func (s *Scroll) Reveal(first, last, height int) {
	s.top = max(0, min(max(s.top, last+1-(height-look.BoxRows)), first))
}

// Draw sets the visible rows in a box, whose foot counts the others.
func (s *Scroll) Draw(th *look.Theme, box look.Box, rows []string, width, height int) []string {
	return s.DrawEach(th, box, len(rows), func(i int) string { return rows[i] }, width, height)
}

// Pane is a box with its rows.
type Pane struct {
	Box   look.Box
	Rows  []string
	Width int
}

// DrawBoth sets two boxes side by side. They scroll together, each as far as its rows go.
func (s *Scroll) DrawBoth(th *look.Theme, height int, left, right Pane) []string {
	ofLeft, ofRight := *s, *s
	block := look.Beside(ofLeft.Draw(th, left.Box, left.Rows, left.Width, height),
		ofRight.Draw(th, right.Box, right.Rows, right.Width, height))
	s.top = max(ofLeft.top, ofRight.top)
	return block
}

// DrawEach is Draw for rows that are costly to make: it asks for the visible ones only.
func (s *Scroll) DrawEach(th *look.Theme, box look.Box, count int, row func(int) string, width, height int) []string {
	room := min(count, max(0, height-look.BoxRows))
	s.top = min(s.top, count-room)
	rows := make([]string, room)
	for i := range rows {
		rows[i] = row(s.top + i)
	}
	var hidden []string
	if s.top > 0 {
		hidden = append(hidden, fmt.Sprintf("↑ %d", s.top))
	}
	if below := count - room - s.top; below > 0 {
		hidden = append(hidden, fmt.Sprintf("↓ %d", below))
	}
	if more := " more lines"; hidden != nil {
		if count-room == 1 {
			more = " more line"
		}
		box.Foot = strings.TrimSpace(th.Accent.Render(strings.Join(hidden, " ")+more) + "  " + box.Foot)
	}
	return box.Draw(rows, width, height)
}

// Input is a line of text being edited. It leaves the editing to textinput, but
// draws itself, since textinput's styles belong to the process's own terminal.
type Input struct{ model textinput.Model }

// NewInput starts with some text.
func NewInput(text string) *Input {
	model := textinput.New()
	model.CharLimit = 4096
	model.KeyMap.Paste.SetEnabled(false) // it would read the clipboard of the machine that kwiz runs on
	model.Cursor.SetMode(cursor.CursorHide)
	model.Focus()
	in := &Input{model}
	in.Set(text)
	return in
}

// Text is what was typed, without the spaces around it.
func (in *Input) Text() string { return strings.TrimSpace(in.model.Value()) }

// Empty reports whether there is nothing at all, not even a space.
func (in *Input) Empty() bool { return in.model.Value() == "" }

// Set replaces the text.
func (in *Input) Set(text string) {
	in.model.SetValue(event.Plain(text))
	in.model.CursorEnd()
}

// Type edits the text.
func (in *Input) Type(key tea.KeyMsg) {
	key.Runes = []rune(event.Plain(string(key.Runes)))
	in.model, _ = in.model.Update(key)
}

// Draw shows the text, or while there is none the placeholder, within width.
func (in *Input) Draw(th *look.Theme, placeholder string, focused bool, width int) string {
	text, at, style := []rune(in.model.Value()), in.model.Position(), th.Text
	if len(text) == 0 {
		text, style = []rune(event.Plain(placeholder)), th.Dim
	}
	if !focused {
		return ansi.Truncate(style.Render(string(text)), width, "…")
	}
	text = append(text, ' ')
	before := string(text[:at])
	if excess := look.Width(before) + 2 - width; excess > 0 {
		before = ansi.TruncateLeft(before, excess+1, "…")
	}
	return ansi.Truncate(before+th.Cursor.Render(string(text[at]))+style.Render(string(text[at+1:])), width, "")
}
