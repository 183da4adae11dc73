// Package describe renders findings, plans, clusters and runs as text, the same
// on screen and in print. It passes all text through event.Plain, because it may come from anywhere.
package describe

import (
	"fmt"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
)

// Page is the theme and the width that a description is rendered with.
type Page struct {
	*look.Theme
	Width int

	// Reword, if set, adapts a fix to the wizard, which has fields where the command line has flags.
	Reword func(fix string) string
	// Health says that findings are about the cluster, with no operation for them to block.
	Health bool
}

func (p Page) fix(text string) string {
	if p.Reword == nil {
		return text
	}
	return p.Reword(text)
}

// Legend says what a mark means.
type Legend struct{ Mark, Meaning string }

// The marks of each kind of screen.
var (
	StepMarks = []Legend{
		{"·", "not started"},
		{"▸", "running"},
		{"✓", "done"},
		{"=", "was already done"},
		{"↷", "skipped"},
		{"✗", "failed"},
		{"■", "interrupted"},
		{"×2", "second attempt"},
		{"○", "pod not yet evicted"},
		{"»", "a note from kwiz"},
		{"dim text", "harmless output"},
	}
	GaugeMarks   = []Legend{{"2/3!", "2 of 3 are healthy"}, {"?/6", "cannot be read now"}}
	FindingMarks = []Legend{{"✗", "blocks the operation"}, {"!", "warning"}, {"↷", "overridden"}}
	MemberMarks  = []Legend{{"★", "etcd leader"}, {"●", "voter"}, {"○", "learner"}, {"+ -", "added, removed"}}
	HealthMarks  = []Legend{
		{"●", "healthy"},
		{"✗", "failing"},
		{"!", "warning"},
		{"○", "not joined"},
		{"?", "not known now"},
		{"❯", "selected"},
	}
)

// Say is a paragraph.
func (p Page) Say(text string) []string { return look.Hang("", p.Text, text, p.Width) }

// Aside is a dimmed paragraph.
func (p Page) Aside(text string) []string { return look.Hang("", p.Dim, text, p.Width) }

// Trouble is a paragraph that tells of an error.
func (p Page) Trouble(text string) []string {
	return look.Hang(p.Mark(progress.Failed)+" ", p.Bad, text, p.Width)
}

// Practice is the badge that marks the practice cluster.
func (p Page) Practice() string { return p.Badge.Render(" PRACTICE ") }

// Banner heads printed output.
func (p Page) Banner(cluster string, practice bool, subject string) string {
	banner := look.Dotted(p.Accent.Bold(true).Render("kwiz"), event.Plain(cluster), event.Plain(subject))
	if practice {
		banner += " · " + p.Badge.Render("PRACTICE") + p.Dim.Render(" (a simulated cluster)")
	}
	return banner
}

// Mark is the sign of a state, one cell wide.
func (p Page) Mark(s progress.State) string {
	switch s {
	case progress.Running, progress.Begun:
		return p.Accent.Render("▸")
	case progress.Done:
		return p.Good.Render("✓")
	case progress.Already:
		return p.Good.Render("=")
	case progress.Skipped:
		return p.Warn.Render("↷")
	case progress.Failed:
		return p.Bad.Render("✗")
	case progress.Interrupted:
		return p.Warn.Render("■")
	default:
		return p.Dim.Render("·")
	}
}

// Gauges is a cluster's vitals in a row: "etcd 3/3 · API 2/3!".
func (p Page) Gauges(gauges []event.Gauge) string {
	parts := make([]string, len(gauges))
	for i, g := range gauges {
		count := p.Good.Render(fmt.Sprintf("%d/%d", g.Healthy, g.Total))
		if g.Unknown {
			count = p.Warn.Bold(true).Render(fmt.Sprintf("?/%d", g.Total))
		} else if g.Healthy < g.Total || g.Total == 0 {
			count = p.Warn.Bold(true).Render(fmt.Sprintf("%d/%d!", g.Healthy, g.Total))
		}
		parts[i] = event.Plain(g.Name) + " " + count
	}
	return strings.Join(parts, p.Dim.Render(" · "))
}

// field is a labelled paragraph, or nothing if it has no text.
func (p Page) field(label, text string) []string {
	if text == "" {
		return nil
	}
	return look.Hang(p.label(label), p.Text, text, p.Width)
}

func (p Page) label(text string) string { return look.Pad(p.Dim.Render(text), len("overridden ")) }
