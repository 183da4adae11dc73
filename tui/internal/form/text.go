package form

import (
	"slices"
	"strings"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// Text is a line to type, with suggestions below it that the arrows fill in.
type Text struct {
	*widget.Input
	Placeholder string
	Suggestions []Option

	stem string // what was typed, as opposed to filled in

	given, shown string // the first text, and what a line can show of it
}

// NewText starts with some text.
func NewText(text, placeholder string) *Text {
	input := widget.NewInput(text)
	return &Text{Input: input, Placeholder: placeholder, stem: text, given: text, shown: input.Text()}
}

// Text is what was typed. The first text stays whole until it is edited, even if it has several lines.
func (t *Text) Text() string {
	if text := t.Input.Text(); text != t.shown {
		return text
	}
	return t.given
}

func (t *Text) offered() (options []Option, at int) {
	differs := func(o Option) bool { return !strings.HasPrefix(o.Name, t.stem) }
	options = slices.DeleteFunc(slices.Clone(t.Suggestions), differs)
	return options, indexOf(options, t.Text())
}

func (t *Text) keys() screen.Keys {
	return screen.Keys{Type: func(key screen.Press) {
		t.Type(key)
		t.stem = t.Text()
	}}
}

func (t *Text) move(by int) bool {
	options, at := t.offered()
	at += by
	if at < 0 || at >= len(options) {
		return false
	}
	t.Set(options[at].Name)
	return true
}

func (t *Text) draw(th *look.Theme, focused bool, width, height int) []string {
	options, at := t.offered()
	mark := func(o Option) string { return checkbox(th, true, o.Name == t.Text()) }
	rows := drawOptions(th, options, at, focused, width, height-1, mark)
	return append([]string{t.Draw(th, t.Placeholder, focused, width)}, rows...)
}
