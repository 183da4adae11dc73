package wizard

import (
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// busy is a spinner, what is awaited and, after two seconds, the time that it has taken.
func busy(f screen.Frame, q *query, what string) string {
	text := f.Spinner(f.Now) + " " + what + "…"
	if waited := f.Now.Sub(q.since); q.open() && waited >= 2*time.Second {
		text += f.Dim.Render(" " + look.Duration(waited))
	}
	return text
}

// waits says what logins are waiting for, in the rows that a spinner leaves.
func (w *Wizard) waits(f screen.Frame) (rows []string) {
	for _, what := range w.cluster.Waits() {
		rows = append(append(rows, ""), f.Inside(f.Width).Say("Waiting for "+event.Plain(what))...)
	}
	return rows[:min(len(rows), max(0, f.Height-look.BoxRows-2))]
}

// centered fills the frame with a few rows at its centre.
func centered(f screen.Frame, rows ...string) []string {
	block := make([]string, (f.Height-look.BoxRows-len(rows))/2)
	for _, row := range rows {
		block = append(block, strings.Repeat(" ", max(0, f.Width-look.BoxColumns-look.Width(row))/2)+row)
	}
	return look.Box{Border: f.Dim}.Draw(block, f.Width, f.Height)
}
