package wizard

import (
	"slices"
	"strings"
	"time"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// node is the screen of one host: its details, and a tab for the log of each of its components.
type node struct {
	*Wizard
	name   string
	back   func()
	tab    string // a component, or empty for the details
	reader nodeReader
	scroll widget.Scroll
	log    hostLog
}

// tall is the height from which the details and a log are both in view.
const tall = 34

// showNode starts at a component's log, or at the details.
func (w *Wizard) showNode(name, component string, back func()) {
	n := &node{Wizard: w, name: name, back: back, log: hostLog{Wizard: w, host: name}}
	w.ensureStatus()
	w.shell.Show(n)
	n.choose(component)
}

func (n *node) Leave() {
	n.reader.stop()
	n.log.stop()
}

func (n *node) Still() bool { return true }

// tabs are the details, and what the host runs.
func (n *node) tabs() []string {
	host := n.nodeNamed(n.name)
	isMember := slices.Contains(host.Roles, config.Etcd) ||
		slices.ContainsFunc(n.status.Etcd, func(m steps.MemberStatus) bool { return m.Host == n.name })
	isControlPlane := slices.Contains(host.Roles, config.ControlPlane)
	return append([]string{""}, slices.DeleteFunc(slices.Clone(steps.LogComponents), func(component string) bool {
		switch {
		case component == n.tab:
			return false
		case component == "etcd":
			return !isMember && (!isControlPlane || len(n.status.Etcd) > 0)
		case strings.HasPrefix(component, "kube-"):
			return !isControlPlane
		}
		return describe.OnlyEtcd(host.Roles)
	})...)
}

// choose reads the first log also beside the details, where a tall window shows it.
func (n *node) choose(tab string) {
	if n.tab = tab; tab == "" {
		tab = append(n.tabs(), "kubelet")[1]
	}
	n.log.follow(tab)
}

func (n *node) nextTab(by int) {
	tabs := n.tabs()
	n.choose(tabs[(slices.Index(tabs, n.tab)+by+len(tabs))%len(tabs)])
}

func (n *node) Keys() screen.Keys {
	if n.log.typing != nil {
		return n.log.searchKeys()
	}
	table := []screen.Key{
		screen.On("tab", "shift+tab", "right", "left").Move("logs", "go to the next tab", n.nextTab).As("←→"),
		backKey("go back", n.back),
	}
	if n.tab == "" {
		table = append(table, screen.On("l").Do("", "show the first log", func() { n.nextTab(1) }))
		table = append(table, screen.Arrows("scroll", "scroll the details", n.scroll.Move)...)
	} else {
		table[0].Hint = "switch"
		table = append(table, n.log.keys()...)
	}
	if !n.inRun() { // which has its own way to quit
		table = slices.Concat(table, []screen.Key{n.quitKey()}, n.operationKeys(n.nodeNamed(n.name), n.showOverview))
	} else {
		table[1].Names = append(table[1].Names, "q", "ctrl+c")
	}
	return screen.Keys{Table: table, Marks: slices.Concat(describe.HealthMarks, describe.GaugeMarks)}
}

// inRun reports whether the screen was opened from a run that is still under way.
func (n *node) inRun() bool { return len(n.runs) > 0 && n.runs[len(n.runs)-1].viewer.Run.Result == "" }

func (n *node) Draw(f screen.Frame) screen.View {
	host := n.nodeNamed(n.name)
	host.Name = n.name
	n.reader.follow(n.Wizard, host, 2*time.Second)
	body, room := []string{n.drawTabs(f)}, f.Height-1
	scroll := &n.scroll
	if n.tab != "" {
		scroll = nil
	}
	switch {
	case f.Height >= tall:
		body = append(body, n.reader.draw(f, host, scroll, room/2)...)
		body = append(body, n.log.draw(f, n.tab != "", room-room/2)...)
	case n.tab == "":
		body = append(body, n.reader.draw(f, host, scroll, room)...)
	default:
		body = append(body, n.log.draw(f, true, room)...)
	}
	return screen.View{Title: "Host " + n.name, Vitals: n.vitals(f), Body: body}
}

func (n *node) drawTabs(f screen.Frame) string {
	row := " "
	for i, tab := range n.tabs() {
		label := strings.TrimSuffix(strings.TrimPrefix(tab, "kube-"), "-manager")
		switch i {
		case 0:
			label = "Details"
		case 1:
			row += f.Dim.Render(" Logs:")
		}
		if tab == n.tab {
			row += f.Selected.Render("[" + label + "]")
		} else {
			row += " " + label + " "
		}
	}
	return row
}
