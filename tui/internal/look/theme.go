// Package look holds what everything is drawn with: styles, and the layout of
// text in rows, columns and boxes. A drawing is a slice of rows.
package look

import (
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/lipgloss"
	"github.com/charmbracelet/x/ansi"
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

// What a box takes for its border and padding.
const (
	BoxColumns = 4
	BoxRows    = 2
)

// Box is a titled border. Its texts are styled by the caller.
type Box struct {
	Title  string
	Note   string // at the right of the top edge
	Foot   string // at the right of the bottom edge
	Border lipgloss.Style
	Heavy  bool // it has the focus, which must show without colour too
}

// Box is a quiet box, or one that has the focus.
func (th *Theme) Box(title string, focused bool) Box {
	if focused {
		return Box{Title: th.Accent.Bold(true).Render(title), Border: th.Accent, Heavy: true}
	}
	return Box{Title: th.Strong.Render(title), Border: th.Dim}
}

// Alert is a box in a style that tells of its contents.
func Alert(title string, style lipgloss.Style) Box {
	return Box{Title: style.Bold(true).Render(title), Border: style}
}

// Draw sets rows in the box, in a block of exactly width by height.
func (b Box) Draw(rows []string, width, height int) []string {
	if width <= BoxColumns || height < BoxRows {
		return Block(nil, width, height)
	}
	lines := lipgloss.RoundedBorder()
	if b.Heavy {
		lines = lipgloss.ThickBorder()
	}
	side := b.Border.Render(lines.Left)
	block := []string{b.edge(lines.TopLeft, b.Title, lines.Top, b.Note, lines.TopRight, width)}
	for _, row := range Block(rows, width-BoxColumns, height-BoxRows) {
		block = append(block, side+" "+row+" "+side)
	}
	return append(block, b.edge(lines.BottomLeft, "", lines.Bottom, b.Foot, lines.BottomRight, width))
}

func (b Box) edge(opening, left, line, right, closing string, width int) string {
	inset := func(text string, room int) string {
		if Width(text) == 0 || room < 3 {
			return ""
		}
		return " " + ansi.Truncate(text, room-2, "…") + " "
	}
	room := width - 2
	right = inset(right, max(room/2, room-Width(left)-3))
	left = inset(left, room-Width(right)-1)
	rule := b.Border.Render(strings.Repeat(line, room-Width(left)-Width(right)))
	return b.Border.Render(opening) + left + rule + right + b.Border.Render(closing)
}

// Dialog sets rows in a box at the centre of a block, which fades behind it.
func (th *Theme) Dialog(behind []string, box Box, rows []string) []string {
	width, wanted := Width(behind[0]), max(Width(box.Title)+2, Widest(rows))
	dialog := box.Draw(rows, min(width, wanted+BoxColumns), min(len(behind), len(rows)+BoxRows))
	left, top := (width-Width(dialog[0]))/2, (len(behind)-len(dialog))/2
	block := slices.Clone(behind)
	for i, row := range block {
		row = ansi.Strip(row)
		if i < top || i >= top+len(dialog) {
			block[i] = th.Dim.Render(row)
			continue
		}
		front := th.Dim.Render(Pad(ansi.Truncate(row, left, ""), left)) + dialog[i-top]
		block[i] = Fit(front+th.Dim.Render(ansi.TruncateLeft(row, Width(front), "")), width)
	}
	return block
}

// Select draws a row of a list as the one under the cursor.
func (th *Theme) Select(row string, width int) string {
	return th.Selected.Render(Fit(ansi.Strip(row), width))
}

// Bar is the cells of a progress bar.
type Bar struct{ full, empty string }

// A thin bar stays apart from the one in the next row.
var (
	ThickBar = Bar{"█", "░"}
	ThinBar  = Bar{"━", "┄"}
)

// Progress shows a part of a whole.
func (th *Theme) Progress(bar Bar, style lipgloss.Style, part, whole float64, width int) string {
	filled := 0
	if whole > 0 {
		filled = int(float64(width) * min(max(part/whole, 0), 1))
	}
	return style.Render(strings.Repeat(bar.full, filled)) + th.Dim.Render(strings.Repeat(bar.empty, width-filled))
}

// SpinnerPace is the time between two frames of a spinner.
const SpinnerPace = 100 * time.Millisecond

// Spinner turns with the clock, so that it needs no state.
func (th *Theme) Spinner(now time.Time) string {
	frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
	return th.Accent.Render(string(frames[now.Nanosecond()/int(SpinnerPace)%len(frames)]))
}
