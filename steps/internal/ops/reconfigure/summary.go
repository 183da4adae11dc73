package reconfigure

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/op"
)

// summary says which settings change, what restarts for that, and in which order.
func (a *Facts) summary(f *cluster.Facts, o Options) []event.Change {
	restarts := func(n *Node) bool { return len(a.rollout.Changes[n.Name].Readers) > 0 }
	restarting := lists.Filter(a.nodes, restarts)
	oneByOne := len(lists.Filter(restarting, func(n *Node) bool { return f.IsControlPlane(n.Machine) }))
	return slices.Concat(row("Settings", a.settings()), row("Restarts", a.restarts()),
		op.NodesChange(a.rollout.Drain.Nodes, "", "drained first"), a.rewritten(),
		o.Pace.Order(oneByOne, len(restarting)-oneByOne))
}

func (a *Facts) results() []event.Change {
	return slices.Concat(row("Settings", a.settings()), row("Restarted", a.restarts()), a.rewritten())
}

func (a *Facts) rewritten() []event.Change {
	if a.encryption == nil {
		return nil
	}
	return a.encryption.Summary()
}

func (a *Facts) next() []string {
	if a.rewritten() == nil {
		return nil
	}
	return []string{
		"Keep the encryption keys, the old ones too: no etcd snapshot can be read without the keys of its time.",
		"To erase the old values from etcd's files, run `kwiz etcd defrag`. Earlier snapshots still have them.",
	}
}

// settings names all that changes on any host, or else in the ConfigMaps.
func (a *Facts) settings() (names []string) {
	for _, n := range a.nodes {
		for _, file := range n.files {
			names = append(names, namesOf(file.Changes)...)
		}
		names = append(names, lists.Map(slices.Sorted(maps.Keys(n.copies)), path.Base)...)
	}
	if len(names) == 0 {
		names = slices.Concat(namesOf(a.clusterChanges), namesOf(a.kubeletChanges), lists.Map(a.unlisted, path.Base))
	}
	return lists.Distinct(names)
}

func namesOf(changes drift.Changes) []string {
	return lists.Map(changes, func(c drift.Change) string { return c.Path.Name() })
}

func (a *Facts) restarts() (restarts []string) {
	for _, program := range append(slices.Clone(kubeadm.Components), kubelet) {
		switch hosts := a.rollout.Restarted(program); {
		case len(hosts) > 3:
			restarts = append(restarts, program+" on "+op.Count(len(hosts), "node"))
		case len(a.newKey.Restarted(program)) > 0:
			restarts = append(restarts, program+" twice on "+strings.Join(hosts, " "))
		case len(hosts) > 0:
			restarts = append(restarts, program+" on "+strings.Join(hosts, " "))
		}
	}
	return restarts
}

// row lists as many of the items as fit one line of the review. There is no row without items.
func row(object string, items []string) []event.Change {
	const width = 62
	if len(items) == 0 {
		return nil
	}
	text := strings.Join(items, ", ")
	for shown := len(items) - 1; shown > 0 && len(text) > width; shown-- {
		text = fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return []event.Change{{Object: object, To: text}}
}

// edits shows the ConfigMaps' changes, and then the hosts'. A copied file may hold a key, so its content is not shown.
func (c *Comparison) edits() (edits []event.Edit) {
	edits = c.configMapEdits()
	for _, n := range c.nodes {
		for _, file := range n.changed() {
			edits = op.WithEdit(edits, file.Path, n.Name, file.Changes.UnifiedDiff())
		}
		for _, name := range slices.Sorted(maps.Keys(n.copies)) {
			edits = op.WithEdit(edits, name, n.Name, []string{"+your file, " + op.Count(len(n.copies[name]), "byte")})
		}
	}
	return edits
}

func (t *Target) configMapEdits() (edits []event.Edit) {
	if len(t.clusterChanges) > 0 {
		edits = append(edits, event.Edit{File: "the ConfigMap kubeadm-config", Diff: t.clusterChanges.UnifiedDiff()})
	}
	if len(t.kubeletChanges) > 0 {
		edits = append(edits, event.Edit{File: "the ConfigMap kubelet-config", Diff: t.kubeletChanges.UnifiedDiff()})
	}
	return edits
}
