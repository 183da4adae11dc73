package wizard

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// overview is the screen with the cluster as it is now. A cursor selects a node or a member, and a key acts on it.
type overview struct {
	*Wizard
	openRun *openRun // nil if this machine has none
	focus   pane
	nodes   nodeList
	member  int // the cursor among the members
	finding int // and among the findings
	scrolls [panes]widget.Scroll
	merged  struct {
		of       *steps.Overview
		findings []event.Finding
	}
	preview nodeReader // of the selected node, where the window has room for it
}

type pane int

// The overview's panes, in the order of tab.
const (
	nodesPane pane = iota
	etcdPane
	findingsPane
	panes
)

func (w *Wizard) showOverview() {
	if w.overview == nil {
		w.overview = &overview{Wizard: w}
	}
	w.shell.Show(w.overview)
	w.ensureStatus()
	w.overview.lookForOpenRun(!w.shell.Touched())
}

// lookForOpenRun reads the journals in the background. As a welcome it shows the run, unless a key has come first.
func (o *overview) lookForOpenRun(asWelcome bool) {
	o.shell.GoQuietly(func() func() {
		found := o.findOpenRun()
		return func() {
			if o.openRun = found; found != nil && asWelcome && !o.shell.Touched() && o.shell.Showing(o) {
				o.shell.Show(found)
			}
		}
	})
}

func (o *overview) Leave() { o.preview.stop() }

// Still is false only while the spinner turns.
func (o *overview) Still() bool { return o.status.Surveys > 0 }

// findings has one for all the nodes with the same trouble, whose fix names the first of them.
// It leaves out the lock of a run, which has a row of its own.
func (o *overview) findings() []event.Finding {
	if o.merged.of == o.status {
		return o.merged.findings
	}
	var merged []event.Finding
	objects := map[string][]string{}
	key := func(f event.Finding) string { return f.ID + strings.ReplaceAll(f.Message, f.Object, "") }
	for _, f := range o.status.Findings {
		if objects[key(f)] = append(objects[key(f)], f.Object); len(objects[key(f)]) == 1 && f.ID != "locked" {
			merged = append(merged, f)
		}
	}
	const named = 4
	for i, f := range merged {
		if steps.IsProblem(f) {
			merged[i].Severity = event.Block
		}
		all := objects[key(f)]
		if merged[i].Object = strings.Join(all[:min(len(all), named)], ", "); len(all) > named {
			merged[i].Object += fmt.Sprintf(" and %d more", len(all)-named)
		}
	}
	o.merged.of, o.merged.findings = o.status, merged
	return merged
}

// selected is the host under the cursor. It is zero if there is none.
func (o *overview) selected() steps.NodeStatus {
	if members := o.status.Etcd; o.focus == etcdPane && len(members) > 0 {
		return o.nodeNamed(members[min(o.member, len(members)-1)].Host)
	}
	return o.nodes.selected(o.shell.Theme, o.status)
}

func (o *overview) move(by int) {
	switch o.focus {
	case etcdPane:
		o.member = max(0, min(o.member+by, len(o.status.Etcd)-1))
	case findingsPane:
		o.finding = max(0, min(o.finding+by, len(o.findings())-1))
	default:
		o.nodes.move(o.shell.Theme, o.status, by)
	}
}

func (o *overview) nextPane(by int) {
	rows := [panes]int{nodesPane: 1, etcdPane: len(o.status.Etcd), findingsPane: len(o.findings())}
	for o.focus = (o.focus + pane(by) + panes) % panes; rows[o.focus] == 0; {
		o.focus = (o.focus + pane(by) + panes) % panes
	}
	if o.focus == etcdPane {
		o.member = max(0, slices.IndexFunc(o.status.Etcd, func(m steps.MemberStatus) bool { return !m.Healthy }))
	}
}

func (o *overview) Keys() screen.Keys {
	if o.nodes.typing {
		return o.nodes.typingKeys(o.quitKey())
	}
	host := o.selected()
	open := screen.On("enter").Do("open", "open the selected node: conditions, pods, events, logs", func() {
		o.showNode(host.Name, "", o.showOverview)
	})
	logs := screen.On("l").Do("", "open the selected node's logs", func() {
		o.showNode(host.Name, o.usualLog(host), o.showOverview)
	})
	if host.Name == "" {
		open.Refusal, logs.Refusal = "no host is selected", "no host is selected"
	}
	again := screen.On("r").Do("", "read every host again over SSH; nodes and etcd are live anyway", func() {
		o.watch.Refresh()
		o.lookForOpenRun(false)
	})
	table := []screen.Key{open, screen.On("m").Do("menu", "list all operations", o.showOperationsAt("")), o.quitKey()}
	if o.openRun != nil {
		show := func() { o.shell.Show(o.openRun) }
		table = append(table, screen.On("o").Do("", "attach to the run, or resume it", show))
	}
	if findings := o.findings(); len(findings) > 0 {
		table = append(table, o.fixKeys(findings[min(o.finding, len(findings)-1)], nil)...)
	}
	return screen.Keys{Marks: slices.Concat(describe.HealthMarks, describe.GaugeMarks), Table: slices.Concat(
		table, o.operationKeys(host, o.showOverview),
		[]screen.Key{logs, screen.On("tab", "shift+tab").Move("pane", "go to the next pane", o.nextPane)},
		[]screen.Key{o.nodes.filterKey(), again}, screen.Arrows("select", "move the cursor", o.move),
	)}
}

// usualLog is etcd's for a member, and otherwise the kubelet's.
func (o *overview) usualLog(host steps.NodeStatus) string {
	if o.focus == etcdPane || describe.OnlyEtcd(host.Roles) {
		return "etcd"
	}
	return "kubelet"
}
