package describe

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
)

// Findings lists findings with their fixes, those that block first.
func (p Page) Findings(findings []event.Finding) []string {
	var blocking, others [][]string
	for _, f := range findings {
		if f.Blocks() {
			blocking = append(blocking, p.Finding(p.Severity(f), f))
		} else {
			others = append(others, p.Finding(p.Severity(f), f))
		}
	}
	return look.Paragraphs(append(blocking, others...)...)
}

// Severity is a finding's mark and word.
func (p Page) Severity(f event.Finding) string {
	switch {
	case f.Allowed:
		return p.Warn.Render("↷ overridden")
	case f.Blocks() && p.Health:
		return p.Bad.Render("✗ problem")
	case f.Blocks():
		return p.Bad.Render("✗ blocker")
	}
	return p.Warn.Render("! warning")
}

// Finding is one finding in full, after a styled label such as its Severity.
func (p Page) Finding(label string, f event.Finding) []string {
	rows := slices.Concat(
		look.Hang(label+" ", p.Strong, look.Dotted(f.ID, f.Object), p.Width),
		look.Hang("  ", p.Text, f.Message, p.Width),
	)
	for line := range strings.Lines(f.Diff) {
		rows = append(rows, look.Hang("    ", p.Text, strings.TrimSuffix(line, "\n"), p.Width)...)
	}
	if f.Fix != "" && !f.Allowed {
		rows = append(rows, look.Hang("  "+p.Accent.Render("fix:")+" ", p.Text, p.fix(f.Fix), p.Width)...)
	}
	return rows
}

// FindingLine is a finding in one row, which its box may cut.
func (p Page) FindingLine(f event.Finding) string {
	mark := p.Warn.Render("!")
	if f.Blocks() {
		mark = p.Bad.Render("✗")
	}
	return mark + " " + p.Strong.Render(event.Plain(look.Dotted(f.ID, f.Object))) + "  " + event.Plain(f.Message)
}

// FindingCount is "1 blocking · 2 warnings", or "no findings".
func FindingCount(findings []event.Finding) string {
	counts := map[string]int{}
	for _, f := range findings {
		switch {
		case f.Blocks():
			counts["blocking"]++
		case f.Allowed:
			counts["overridden"]++
		default:
			counts["warning"]++
		}
	}
	var parts []string
	for _, word := range []string{"blocking", "overridden"} {
		if counts[word] > 0 {
			parts = append(parts, fmt.Sprint(counts[word], " ", word))
		}
	}
	if counts["warning"] > 0 {
		parts = append(parts, look.Count(counts["warning"], "warning"))
	}
	return cmp.Or(look.Dotted(parts...), "no findings")
}

// Blockers lists the IDs of the findings that block: those that can be overridden, and those that cannot.
func Blockers(findings []event.Finding) (overridable, final []string) {
	for _, f := range findings {
		ids := &overridable
		if f.Final {
			ids = &final
		}
		if f.Blocks() && !slices.Contains(*ids, f.ID) {
			*ids = append(*ids, f.ID)
		}
	}
	return overridable, final
}

// FindingTotal is FindingCount with the mark of the most severe finding.
func (p Page) FindingTotal(findings []event.Finding) string {
	switch {
	case event.Blocked(findings) && p.Health:
		warnings := slices.DeleteFunc(slices.Clone(findings), event.Finding.Blocks)
		count := look.Count(len(findings)-len(warnings), "problem")
		if len(warnings) > 0 {
			count = look.Dotted(count, FindingCount(warnings))
		}
		return p.Bad.Render("✗ " + count)
	case event.Blocked(findings):
		return p.Bad.Render("✗ " + FindingCount(findings))
	case len(findings) > 0:
		return p.Warn.Render("! " + FindingCount(findings))
	}
	return p.Good.Render("✓ No findings")
}
