package wizard

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// manyNodes is the number of nodes above which nobody reads them all.
const manyNodes = 30

// nodeList is the overview's table of nodes. It is laid out anew only when the status or the filter changes.
type nodeList struct {
	filter *widget.Input // nil until one is asked for
	typing bool

	of    *steps.Status
	under string
	rows  []string
}

func (l *nodeList) wanted() string {
	if l.filter == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(l.filter.Text()))
}

// table lists the nodes. Of many nodes it puts the unhealthy first, and above them the groups of similar nodes.
func (l *nodeList) table(f screen.Frame, s *steps.Status) []string {
	if l.of == s && l.under == l.wanted() {
		return l.rows
	}
	l.of, l.under = s, l.wanted()
	nodes := slices.DeleteFunc(slices.Clone(s.Nodes), func(n steps.NodeStatus) bool {
		words := []string{n.Name, n.Address, n.Kubelet, describe.Roles(n.Roles), event.Plain(f.NodeState(n))}
		return !strings.Contains(strings.ToLower(strings.Join(words, " ")), l.under)
	})
	if len(s.Nodes) > manyNodes {
		slices.SortStableFunc(nodes, func(a, b steps.NodeStatus) int { return healthRank(a) - healthRank(b) })
	}
	l.rows = f.Nodes(nodes)
	switch {
	case len(nodes) == 0:
		l.rows = []string{f.Dim.Render("No node matches.")}
	case len(nodes) > manyNodes:
		l.rows = look.Paragraphs(f.NodeGroups(nodes), l.rows)
	}
	return l.rows
}

// healthRank sorts NotReady nodes first, then the unreachable, the cordoned, and those that have not joined.
func healthRank(n steps.NodeStatus) int {
	return slices.Index([]bool{n.Joined && !n.Ready, n.Configured && !n.Reachable, n.Cordoned, !n.Joined, true}, true)
}

func (l *nodeList) title(f screen.Frame, s *steps.Status) string {
	title := fmt.Sprintf("%ss (%d)", describe.Kind(s.Nodes), len(s.Nodes))
	if l.filter != nil {
		title += " / " + l.filter.Draw(f.Theme, "", l.typing, 20)
	}
	return title
}

func (l *nodeList) filterKey() screen.Key {
	return screen.On("/").Do("", "filter the nodes by name, address, state, role or version", func() {
		l.filter, l.typing = widget.NewInput(""), true
	})
}

// typingKeys are the overview's while a filter is typed.
func (l *nodeList) typingKeys(quit screen.Key) screen.Keys {
	return screen.Keys{Type: l.filter.Type, Table: []screen.Key{
		screen.On("enter").Do("keep", "keep the filter", func() { l.typing = false }),
		backKey("show all nodes", func() { l.filter, l.typing = nil, false }),
		quit,
	}}
}
