package wizard

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// manyNodes is the number of nodes above which nobody reads them all.
const manyNodes = 30

// nodeList is the overview's table of nodes, with those in trouble first.
type nodeList struct {
	filter *widget.Input // nil until one is asked for
	typing bool
	cursor string // a name, so that it stays with its node when the order changes
	moved  bool   // until then the cursor goes to whichever node is in the worst trouble

	// Of a thousand nodes, these take too long to make for every frame.
	of     *steps.Overview
	under  string
	listed []steps.NodeStatus
	rows   []string
	width  int
	expiry time.Time // of the rows, which have ages in them
}

func (l *nodeList) wanted() string {
	if l.filter == nil {
		return ""
	}
	return strings.ToLower(strings.TrimSpace(l.filter.Text()))
}

// list returns the nodes that pass the filter, and the cursor's index among them.
func (l *nodeList) list(th *look.Theme, s *steps.Overview) (_ []steps.NodeStatus, at int) {
	if l.of != nil && l.of != s && reflect.DeepEqual(l.of.Nodes, s.Nodes) {
		l.of = s
	}
	if l.of != s || l.under != l.wanted() {
		l.of, l.under, l.rows = s, l.wanted(), nil
		l.listed = slices.DeleteFunc(slices.Clone(s.Nodes), func(n steps.NodeStatus) bool {
			if l.under == "" {
				return false
			}
			state := event.Plain(describe.Page{Theme: th}.NodeState(n, time.Now()))
			words := []string{n.Name, n.Address, n.Kubelet, describe.Roles(n.Roles), state}
			return !strings.Contains(strings.ToLower(strings.Join(words, " ")), l.under)
		})
		slices.SortStableFunc(l.listed, func(a, b steps.NodeStatus) int { return healthRank(a) - healthRank(b) })
	}
	if !l.moved && len(l.listed) > 0 && inTrouble(l.listed[0]) {
		l.cursor = l.listed[0].Name
	}
	return l.listed, max(0, slices.IndexFunc(l.listed, func(n steps.NodeStatus) bool { return n.Name == l.cursor }))
}

func (l *nodeList) selected(th *look.Theme, s *steps.Overview) steps.NodeStatus {
	if nodes, at := l.list(th, s); len(nodes) > 0 {
		return nodes[at]
	}
	return steps.NodeStatus{}
}

func (l *nodeList) move(th *look.Theme, s *steps.Overview, by int) {
	if nodes, at := l.list(th, s); len(nodes) > 0 {
		l.cursor, l.moved = nodes[min(max(at+by, 0), len(nodes)-1)].Name, true
	}
}

// table returns the rows, and which of them has the cursor. Above many nodes it has the groups of similar ones.
func (l *nodeList) table(f screen.Frame, s *steps.Overview) (rows []string, cursor int) {
	nodes, at := l.list(f.Theme, s)
	if len(nodes) == 0 {
		return []string{f.Dim.Render("No node matches.")}, -1
	}
	if l.rows == nil || l.width != f.Width || !f.Now.Before(l.expiry) {
		l.width, l.rows = f.Width, f.Inside(f.Width-len("> ")).Nodes(nodes, f.Now)
		l.expiry = f.Now.Add(time.Second / 2)
		if len(nodes) > manyNodes {
			l.rows = look.Paragraphs(f.NodeGroups(nodes, f.Now), l.rows)
			if !slices.ContainsFunc(nodes, func(n steps.NodeStatus) bool { return !n.SilentSince.IsZero() }) {
				l.expiry = f.Now.Add(time.Minute)
			}
		}
	}
	return l.rows, len(l.rows) - len(nodes) + at
}

func (l *nodeList) height(f screen.Frame, s *steps.Overview) int {
	rows, _ := l.table(f, s)
	return len(rows) + look.BoxRows
}

// healthRank sorts a cause before its effects: a host that is down, one whose API server is, and then NotReady nodes.
func healthRank(n steps.NodeStatus) int {
	return slices.Index([]bool{
		n.Down && (n.Joined || n.Unknown), n.APIDown, n.Joined && !n.Ready, n.Late, len(n.Pressures) > 0,
		n.Configured && !n.Reachable && !n.Unchecked, n.Cordoned, !n.Joined && !n.Unknown, true,
	}, true)
}

// inTrouble is false for a node that is only cordoned, or has yet to join.
func inTrouble(n steps.NodeStatus) bool { return n.Down || n.APIDown || n.Late || n.Joined && !n.Ready }

func (l *nodeList) title(f screen.Frame, s *steps.Overview) string {
	title := fmt.Sprintf("%ss (%d)", describe.Kind(s.Nodes), len(s.Nodes))
	if l.filter != nil {
		title += " / " + l.filter.Draw(f.Theme, "", l.typing, 20)
	}
	return title
}

func (l *nodeList) filterKey() screen.Key {
	return screen.On("/").Do("filter", "filter the nodes by name, address, status, role or version", func() {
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
