package wizard

import (
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// wide is the width from which boxes go beside each other rather than below.
const wide = 140

// overview is the screen with the cluster's status.
type overview struct {
	*Wizard
	openRun *openRun // nil if there is none
	nodes   nodeList
	focus   int
	scrolls [4]widget.Scroll
}

// The overview's panes, in the order of tab.
const (
	nodesPane = iota
	etcdPane
	certificatesPane
	findingsPane
)

func (w *Wizard) showOverview() {
	o := &overview{Wizard: w}
	w.shell.Show(o)
	o.reload()
}

func (o *overview) reload() {
	o.refresh(func() { o.offerKeys(o, o.reload) })
	o.shell.Go(func() func() {
		found := o.findOpenRun()
		return func() { o.openRun = found }
	})
}

func (o *overview) Keys() screen.Keys {
	if o.nodes.typing {
		return o.nodes.typingKeys(o.quitKey())
	}
	var repair []screen.Key
	if o.status != nil {
		repair = o.repairKeys(o.status.Findings, "")
	}
	again := screen.On("r").Do("refresh", "look at the cluster again", o.reload)
	if o.statusRead.open() {
		again.Refusal = "kwiz is still looking"
	}
	open := screen.On("o").Do("open run", "join or resume the run that is open", func() { o.shell.Show(o.openRun) })
	if o.openRun == nil {
		open.Refusal = "no run is under way or unfinished"
	}
	operations := screen.On("enter").Do("operations", "pick an operation", func() { o.showOperations("") })
	tab := screen.On("tab", "shift+tab").Move("pane", "go to the next pane", func(by int) {
		o.focus = (o.focus + by + len(o.scrolls)) % len(o.scrolls)
		if o.focus == certificatesPane && o.cluster.Config().EtcdOnly() {
			o.focus += by
		}
	})
	return screen.Keys{Table: slices.Concat(
		[]screen.Key{operations, open}, repair, []screen.Key{o.quitKey(), again, o.nodes.filterKey(), tab},
		screen.Arrows("scroll", "scroll the pane", o.scrolls[o.focus].Move),
	)}
}

func (o *overview) Draw(f screen.Frame) screen.View {
	view := screen.View{Title: "Overview", Vitals: o.vitals(f)}
	if o.status == nil {
		view.Body = centered(f, append([]string{busy(f, &o.statusRead, "Looking at the cluster")}, o.waits(f)...)...)
		return view
	}
	switch age := f.Now.Sub(o.statusAt); {
	case o.statusRead.open():
		view.Corner = busy(f, &o.statusRead, "looking")
	case age >= time.Minute:
		view.Corner = f.Warn.Render("as of " + look.Duration(age.Truncate(time.Minute)) + " ago")
	case o.openRun != nil:
		view.Corner = f.Warn.Render(o.openRun.headline())
	}
	view.Body = o.drawPanes(f)
	return view
}

func (o *overview) drawPanes(f screen.Frame) []string {
	s := o.status
	pane := func(index int, title, note string, rows []string, width, height int) []string {
		box := f.Box(title, index == o.focus)
		box.Note = note
		return o.scrolls[index].Draw(f.Theme, box, rows, width, height)
	}
	nodeRows, memberRows := o.nodes.table(f, s), f.Members(s.Etcd)
	nodes := func(width, height int) []string {
		about := f.Dim.Render(event.Plain(look.Dotted(s.Version, s.Endpoint)))
		return pane(nodesPane, o.nodes.title(f, s), about, nodeRows, width, height)
	}
	members := func(width, height int) []string { return pane(etcdPane, "etcd", "", memberRows, width, height) }
	certificates := func(width, height int) []string {
		rows := f.Inside(width).Certificates(s.Certificates, f.Now)
		return pane(certificatesPane, "Certificates", "", rows, width, height)
	}
	findings := func(width, height int) []string {
		if len(s.Findings) == 0 {
			return pane(findingsPane, "Findings", "", []string{f.FindingTotal(nil)}, width, height)
		}
		note := f.Dim.Render(describe.FindingCount(s.Findings))
		return pane(findingsPane, "Findings", note, f.Inside(width).Findings(s.Findings), width, height)
	}

	middle := look.BoxRows + min(max(len(memberRows), 2), f.Height/4)
	if o.cluster.Config().EtcdOnly() { // no control planes have certificates to show, so the members get the space
		middle = look.BoxRows + min(len(memberRows), f.Height/3+1)
	}
	if f.Width >= wide {
		left := f.Width * 11 / 20
		right := f.Width - left
		upper := members(right, middle)
		if !o.cluster.Config().EtcdOnly() {
			upper = append(upper, certificates(right, middle)...)
		}
		return look.Beside(nodes(left, f.Height), append(upper, findings(right, f.Height-len(upper))...))
	}
	rest := f.Height - middle
	findingsHeight := look.BoxRows + max(1, len(f.Inside(f.Width).Findings(s.Findings)))
	top := min(len(nodeRows)+look.BoxRows, rest-min(rest/2, findingsHeight))
	band := members(f.Width, middle)
	if left := f.Width * 3 / 5; !o.cluster.Config().EtcdOnly() {
		band = look.Beside(members(left, middle), certificates(f.Width-left, middle))
	}
	return slices.Concat(nodes(f.Width, top), band, findings(f.Width, rest-top))
}
