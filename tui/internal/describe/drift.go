package describe

import (
	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/look"
)

// Drift is the result of kwiz config diff.
func (p Page) Drift(d steps.Drift) []string {
	pending, manual := d.Edits()
	section := func(title, advice string, edits []event.Edit) []string {
		if len(edits) == 0 {
			return nil
		}
		return look.Paragraphs(append([]string{p.Strong.Render(title)}, p.Say(advice)...), p.diffs("", edits))
	}
	var total []string
	switch {
	case len(d.Differences) > 0:
		total = p.Say("A line with - is what runs now. A line with + is what the configuration says.")
	case len(d.Findings) == 0:
		total = p.Say("No differences: the hosts run with the cluster's configuration.")
	case !event.Blocked(d.Findings):
		total = p.Say("No differences on the hosts that kwiz could compare.")
	}
	return look.Paragraphs(
		section("Pending changes", "`kwiz config apply` rolls these out.", pending),
		section("Manual edits",
			"`kwiz config adopt` saves these, and `kwiz config apply --discard-edits` undoes them.", manual),
		p.Findings(d.Findings), total)
}
