package check

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// Consent is what kubectl drain's flags agree to.
type Consent struct {
	BarePods, EmptyDirData bool
	IgnoreBudgets          bool
	DeleteLate             bool // a pod that cannot be evicted is deleted in the end
	RefuseDaemonSets       bool
}

// Widen adds what else the operator agreed to by starting the run: the findings
// named in allow, and those that were shown, since it cannot start unless they are lifted.
func (c Consent) Widen(allow []string, shown []event.Finding) Consent {
	agreed := func(k Kind) bool {
		return slices.Contains(allow, k.ID) || slices.ContainsFunc(shown, func(f event.Finding) bool { return f.ID == k.ID })
	}
	return Consent{BarePods: c.BarePods || agreed(barePods), EmptyDirData: c.EmptyDirData || agreed(emptyDirData)}
}

// Drain finds what emptying the nodes would lose or be stuck on. together says
// that all of them end up cordoned at once, rather than each in its turn.
func Drain(f *cluster.Facts, nodes []string, consent Consent, together bool) Findings {
	return Drains{Nodes: nodes, Consent: consent, Together: together}.Findings(f)
}

// Drains are those of one request.
type Drains struct {
	Nodes []string
	Consent
	Together  bool // they end up cordoned at once; else each is uncordoned before the next
	Succeeded bool // a node like each of them joins first
}

// Findings are what the drains would lose or be stuck on.
func (d Drains) Findings(f *cluster.Facts) Findings {
	var fs Findings
	for _, name := range d.Nodes {
		load := f.Loads[name]
		if fs = append(fs, Losses(name, load, d.Consent)...); len(load.Pods) == 0 {
			continue
		}
		if node, _ := f.Node(name); !node.Ready() {
			fs.add(nodeNotReady, name, "its kubelet may never confirm that the pods have stopped; %s", node.Problem)
		}
		if d.alone(f, name) {
			fs.add(nowhereToGo, name, "no other node takes pods")
		}
	}
	return append(fs, d.obstacles(f)...)
}

// alone reports whether no other node takes ordinary pods while this one is drained.
func (d Drains) alone(f *cluster.Facts, name string) bool {
	return !d.Succeeded && !slices.ContainsFunc(f.Nodes, func(o kube.Node) bool {
		leaving := o.Name == name || d.Together && slices.Contains(d.Nodes, o.Name)
		return !leaving && o.Ready() && !o.Cordoned && !o.Tainted
	})
}

// Losses finds the pods and data that a drain would destroy.
func Losses(node string, load kube.NodePods, consent Consent) Findings {
	var (
		fs             Findings
		bare, withData []string
	)
	for _, pod := range load.Pods {
		if pod.Bare && !consent.BarePods {
			bare = append(bare, pod.String())
		}
		if pod.EmptyDir && !consent.EmptyDirData {
			withData = append(withData, pod.String())
		}
	}
	if bare != nil {
		fs.add(barePods, node, "no controller would replace %s", some(bare))
	}
	if withData != nil {
		fs.add(emptyDirData, node, "the emptyDir data of %s would be lost", some(withData))
	}
	if consent.RefuseDaemonSets && load.DaemonSets != nil {
		fs.add(daemonSetPods, node, "DaemonSets run %s", some(load.DaemonSets))
	}
	return fs
}
