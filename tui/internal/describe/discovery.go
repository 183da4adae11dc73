package describe

import (
	"slices"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
)

// Adopted is a cluster that has been discovered, and what became of its configuration.
func (p Page) Adopted(d steps.Discovery, written string, invocation []string) []string {
	outcome := p.Say("Nothing was written.")
	if written != "" {
		next := shellescape.QuoteCommand(append(slices.Clone(invocation), "status"))
		label := p.Good.Bold(true).Render("✓ Wrote "+event.Plain(written)) + " · "
		outcome = look.Hang(label, p.Text, "next: "+event.Plain(next), p.Width)
	}
	if d.Config == nil {
		return look.Paragraphs(p.Findings(d.Findings), outcome)
	}
	banner := []string{p.Banner(d.Config.Name, false, Shape(d))}
	return look.Paragraphs(banner, p.Discovered(d), p.Findings(d.Findings), outcome)
}

// Shape is a discovered cluster in a few words.
func Shape(d steps.Discovery) string {
	etcd := ""
	switch {
	case d.Members > 0 && d.External:
		etcd = look.Count(d.Members, "external etcd member")
	case d.Members > 0:
		etcd = look.Count(d.Members, "stacked etcd member")
	}
	return event.Plain(look.Dotted(d.Version, d.Endpoint, etcd))
}

// Discovered is a table of the hosts that were found and, if it was tried, how SSH to each went.
func (p Page) Discovered(d steps.Discovery) []string {
	if d.Problems == nil {
		return p.Hosts(d.Config.Hosts)
	}
	table := [][]string{p.headings("HOST", "SSH", "ROLES", "ADDRESS")}
	for _, h := range d.Config.Hosts {
		state := p.Good.Render("✓ works")
		if d.Problems[h.Name] != "" {
			state = p.Bad.Render("✗ fails")
		}
		table = append(table, []string{p.name(h.Name), state, Roles(h.Roles), cell(h.Address)})
	}
	return look.Columns(table)
}
