package wizard

import (
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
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
		Group: "More", Key: "K", Title: "Check the hosts", Summary: "Runs every preflight check on every host.",
		Points: []string{"It changes nothing."},
	}}, entry{command: "history", show: w.showPast, Menu: op.Menu{
		Group: "More", Key: "h", Title: "Replay a past run",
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
		about = append(about, page.Aside("Nothing changes until you have reviewed the plan and started it."))
	}
	box := f.Box(e.Title, false)
	box.Foot = f.Dim.Render("kwiz " + e.command)
	return box.Draw(look.Paragraphs(about...), width, height)
}

// begin opens the review of a request that is complete, unless it takes a host away. Otherwise it opens the details.
func (w *Wizard) begin(r op.Request, back func()) {
	removes := slices.ContainsFunc(r.Params(), func(p op.Param) bool { return p.Kind == op.LeavingHosts })
	if !r.Complete(w.cluster.Config()) || removes {
		w.showDetails(r, back)
		return
	}
	w.showReview(r, nil)
	w.review.origin = back
}

// hostParam finds the argument that takes such a host: one of the cluster's, or one that has yet to join.
func hostParam(r op.Request, host steps.NodeStatus) (_ op.Param, found bool) {
	for _, p := range r.Params() {
		if p.Arg == "" || !p.Kind.NamesHosts() || host.Name == "" {
			continue
		}
		isNew := !host.Joined && !host.Unknown
		switch p.Kind {
		case op.NewHosts:
			return p, isNew
		case op.LeavingHosts:
			return p, true
		default:
			return p, !isNew && !describe.OnlyEtcd(host.Roles)
		}
	}
	return op.Param{}, false
}

// operationKeys are the menu's keys outside the menu. Those that take a host take this one, and have a help.
func (w *Wizard) operationKeys(host steps.NodeStatus, back func()) (keys []screen.Key) {
	for _, e := range w.menu() {
		key := screen.On(e.Key).Do("", "", e.show)
		if e.show == nil {
			r := e.operation.New().Like(w.asked)
			key.Refusal, key.Do = w.whyReadOnly(), func() { w.showDetails(r, back) }
			if p, takes := hostParam(r, host); takes {
				_ = p.Set(host.Name) // a string takes any text
				key.Help, key.Do = e.verb()+" "+event.Plain(host.Name), func() { w.begin(r, back) }
			}
		}
		keys = append(keys, key)
	}
	return keys
}

func (e entry) verb() string { return e.command[strings.LastIndexByte(e.command, ' ')+1:] }

// operationHints has the operations that suit a host, the likeliest first.
func (w *Wizard) operationHints(f screen.Frame, host steps.NodeStatus) (hints []string) {
	order := []string{"drain", "cordon", "reboot", "replace", "remove", "verify"}
	switch {
	case w.whyReadOnly() != "":
		return nil
	case !host.Joined && !host.Unknown:
		order = []string{"add"}
	case host.Down:
		order = []string{"replace", "remove", "cordon"}
	case host.Cordoned:
		order = []string{"uncordon", "drain", "reboot", "replace", "remove", "verify"}
	}
	entries := w.menu()
	for _, verb := range order {
		i := slices.IndexFunc(entries, func(e entry) bool { return e.verb() == verb })
		if i < 0 {
			continue
		}
		if _, takes := hostParam(entries[i].operation.New(), host); takes {
			hints = append(hints, f.Hint(entries[i].Key, verb))
		}
	}
	return hints
}
