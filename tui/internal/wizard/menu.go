package wizard

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/op"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// entry is one of the menu: an operation, or a screen that changes nothing.
type entry struct {
	op.Menu
	command   string
	operation op.Operation
	show      func()
}

// menu has what makes sense for this cluster, group by group.
func (w *Wizard) menu() (entries []entry) {
	for _, operation := range w.cluster.Operations() {
		if r := operation.New(); !r.Info().NeedsNodes || !w.cluster.Config().EtcdOnly() {
			e := w.entryOf(r)
			e.operation = operation
			entries = append(entries, e)
		}
	}
	entries = append(entries, entry{command: "check", show: w.showCheck, Menu: op.Menu{
		Group: "Cluster", Title: "Check the hosts", Summary: "Runs every preflight check on every host.",
		Points: []string{"It changes nothing."},
	}}, entry{command: "history", show: w.showPast, Menu: op.Menu{
		Group: "More", Title: "Replay a past run",
		Summary: "Lists the runs on this cluster, and plays one as it happened.",
		Points: []string{
			"It changes nothing, and needs no host.", "You can pause, seek, search, and jump to each failure.",
		},
	}})
	rank := func(e entry) int { return slices.Index(op.MenuGroups, e.Group) }
	slices.SortStableFunc(entries, func(a, b entry) int { return rank(a) - rank(b) })
	return entries
}

func (w *Wizard) entryOf(r op.Request) entry {
	info := r.Info()
	if info.EtcdMenu.Title != "" && w.cluster.Config().EtcdOnly() {
		return entry{Menu: info.EtcdMenu, command: info.Name}
	}
	return entry{Menu: info.Menu, command: info.Name}
}

func (e entry) draw(f screen.Frame, width, height int) []string {
	page := f.Inside(width)
	about := [][]string{append([]string{""}, page.Say(e.Summary)...)}
	for _, point := range e.Points {
		about = append(about, look.Hang(f.Accent.Render("•")+" ", f.Text, point, page.Width))
	}
	if e.show == nil {
		about = append(about, page.Aside("Nothing changes until you have seen the plan and agreed to it."))
	}
	box := f.Box(e.Title, false)
	box.Foot = f.Dim.Render("kwiz " + e.command)
	return box.Draw(look.Paragraphs(about...), width, height)
}

// repairKeys leads to the review of the first repair that the findings call for, unless that is the one under review.
func (w *Wizard) repairKeys(findings []event.Finding, reviewed string) []screen.Key {
	for _, f := range findings {
		for _, operation := range w.cluster.Operations() {
			if r := operation.New(); slices.Contains(r.Info().Repairs, f.ID) && r.Name() != reviewed {
				r.Ticket, r.DryRun = w.asked.Ticket, w.asked.DryRun
				help := "plan kwiz " + r.Name() + ", for " + f.ID
				return []screen.Key{screen.On("f", "ctrl+f").Do("fix", help, func() { w.showReview(r, nil) })}
			}
		}
	}
	return nil
}
