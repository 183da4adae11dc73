package describe

import (
	"cmp"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// Versions is a table of what each component runs now and after. The notes follow it, so that they can wrap.
func (p Page) Versions(changes []event.VersionChange) []string {
	if len(changes) == 0 {
		return nil
	}
	table := [][]string{{p.Strong.Render("Versions"), p.Dim.Render("NOW"), p.Dim.Render("AFTER")}}
	var notes []string
	for _, c := range changes {
		after := cmp.Or(c.To, "unknown")
		if c.To == c.From {
			after = p.Dim.Render(after)
		}
		table = append(table, []string{"  " + c.Component, cmp.Or(c.From, "unknown"), after})
		if c.Note != "" {
			notes = append(notes, p.Aside(c.Component+": "+c.Note)...)
		}
	}
	return append(look.Columns(table), notes...)
}
