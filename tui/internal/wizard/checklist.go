package wizard

import (
	"fmt"
	"slices"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// checklist has the operator override each blocking finding on its own. A request's Allow knows only IDs,
// so an ID goes there once all of its findings are ticked, and a new finding with that ID still blocks the review.
type checklist struct {
	ticked map[findingKey]bool
	added  []string // the IDs that it has put into the request
	at     int      // the cursor, among the findings that block
}

type findingKey struct{ id, object string }

// inherit ticks what an earlier run had overridden, since a resume gets that run's IDs for any object.
func (c *checklist) inherit(overridden []event.Finding, allowed []string) {
	for _, f := range overridden {
		if !slices.Contains(allowed, f.ID) {
			c.mark(f)
		}
	}
}

func (c *checklist) mark(f event.Finding) {
	if c.ticked == nil {
		c.ticked = map[findingKey]bool{}
	}
	c.ticked[findingKey{f.ID, f.Object}], c.added = true, append(c.added, f.ID)
}

// apply marks the findings that are overridden: by a tick, or by the command line.
func (c *checklist) apply(findings []event.Finding) {
	for i, f := range findings {
		byCommand := f.Allowed && !slices.Contains(c.added, f.ID)
		findings[i].Allowed = byCommand || f.Severity == event.Block && !f.Final && c.ticked[findingKey{f.ID, f.Object}]
	}
}

// blocking lists those that cannot be overridden first.
func blocking(findings []event.Finding) (all []event.Finding) {
	for _, final := range []bool{true, false} {
		for _, f := range findings {
			if f.Blocks() && f.Final == final {
				all = append(all, f)
			}
		}
	}
	return all
}

// current is the finding under the cursor. It is zero if nothing blocks.
func (c *checklist) current(findings []event.Finding) event.Finding {
	if open := blocking(findings); len(open) > 0 {
		return open[c.at%len(open)]
	}
	return event.Finding{}
}

// tick overrides the finding under the cursor, or else the first with that ID. It reports whether that was the last.
func (c *checklist) tick(findings []event.Finding, id string) (last bool) {
	hasID := func(f event.Finding) bool { return f.ID == id && f.Blocks() }
	f := c.current(findings)
	if f.ID != id {
		f = findings[slices.IndexFunc(findings, hasID)]
	}
	c.mark(f)
	c.at = 0
	c.apply(findings)
	return !slices.ContainsFunc(findings, hasID)
}

// draw lists the findings that block or are overridden, and then the warnings. It returns the cursor's row too.
func (c *checklist) draw(f screen.Frame, page describe.Page, findings []event.Finding) (rows []string, cursor int) {
	var listed, warnings []event.Finding
	for _, finding := range findings {
		if finding.Allowed {
			listed = append(listed, finding)
		} else if !finding.Blocks() {
			warnings = append(warnings, finding)
		}
	}
	overridden, current := len(listed), c.current(findings)
	listed = append(blocking(findings), listed...)
	if len(listed) > 0 {
		count := fmt.Sprintf(" · %d of %d overridden", overridden, len(listed))
		if current.Final {
			count = ""
		}
		rows = []string{f.Strong.Render("Blocking findings") + f.Dim.Render(count)}
	}
	for _, finding := range listed {
		pointer, box := "  ", f.Bad.Render("[ ]")
		switch {
		case finding.Final:
			box = f.Bad.Render("✗ no override:")
		case finding.Allowed:
			box = f.Warn.Render("[x] overridden:")
		}
		if finding == current {
			pointer, cursor = f.Accent.Bold(true).Render("❯ "), len(rows)
		}
		inset := page
		inset.Width -= len("  ")
		for _, row := range inset.Finding(box, finding) {
			rows, pointer = append(rows, pointer+row), "  "
		}
	}
	return look.Paragraphs(rows, page.Findings(warnings)), cursor
}
