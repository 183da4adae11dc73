// Package look holds what everything is drawn with: styles, and the layout of
// text in rows, columns and boxes. A drawing is a slice of rows.
package look

import (
	"github.com/charmbracelet/lipgloss"
	"github.com/muesli/termenv"
)

// Theme is the styles of one terminal. No state is shown by its style alone: each
// also has a mark or a word.
type Theme struct {
	Text, Strong, Dim       lipgloss.Style
	Accent, Good, Warn, Bad lipgloss.Style
	Selected, Cursor, Match lipgloss.Style
	Badge                   lipgloss.Style
}

// Colour is the full theme. Its mid-tones read on white and on black alike, so
// the terminal is never asked for its background.
func Colour(r *lipgloss.Renderer) *Theme {
	var (
		blue  = tone("32", "4")
		green = tone("35", "2")
		amber = tone("172", "3")
		red   = tone("167", "1")
		white = tone("231", "15")
		black = tone("16", "0")
	)
	th := Monochrome(r)
	th.Accent = th.Text.Foreground(blue)
	th.Good = th.Text.Foreground(green)
	th.Warn = th.Text.Foreground(amber)
	th.Bad = th.Text.Foreground(red)
	th.Selected = th.Strong.Foreground(white).Background(tone("25", "4"))
	th.Match = th.Text.Foreground(black).Background(tone("221", "3"))
	th.Badge = th.Strong.Foreground(white).Background(tone("97", "5"))
	if r.ColorProfile() != termenv.ANSI { // of sixteen colours, the grey may be the background
		th.Dim = th.Text.Foreground(lipgloss.Color("244"))
	}
	return th
}

// Monochrome is the theme of bold, faint and reverse.
func Monochrome(r *lipgloss.Renderer) *Theme {
	text := r.NewStyle()
	reverse := text.Reverse(true)
	return &Theme{
		Text: text, Strong: text.Bold(true), Dim: text.Faint(true),
		Accent: text, Good: text, Warn: text, Bad: text.Bold(true),
		Selected: reverse, Cursor: reverse, Match: reverse, Badge: reverse.Bold(true),
	}
}

func tone(of256, of16 string) lipgloss.CompleteColor {
	return lipgloss.CompleteColor{TrueColor: of256, ANSI256: of256, ANSI: of16}
}
