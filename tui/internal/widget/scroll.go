// Package widget holds the parts of screens that remember something: where a
// text is scrolled to, and what has been typed.
package widget

import (
	"fmt"
	"strings"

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
	if hidden != nil {
		box.Foot = th.Accent.Render(strings.Join(hidden, " ") + " more")
	}
	return box.Draw(rows, width, height)
}
