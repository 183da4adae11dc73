package widget

import (
	"strings"

	"github.com/charmbracelet/bubbles/cursor"
	"github.com/charmbracelet/bubbles/textinput"
	tea "github.com/charmbracelet/bubbletea"
	"github.com/charmbracelet/x/ansi"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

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
