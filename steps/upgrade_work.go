package steps

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// hop is what is left of an upgrade by a patch or one minor, wherever an earlier run stopped.
type hop struct {
	from, target release.Version

	nodes    []kube.Node        // all that are not finished
	machines []*cluster.Machine // those of them that can take part
	first    *cluster.Machine   // where kubeadm upgrade apply has yet to run
	planes   []*cluster.Machine
	kubelets []*cluster.Machine // the control planes' first
	drains   []string
}

// upgrades reports whether r takes a node along. Whichever were chosen, no kubelet may get ahead of a control plane.
func (r Request) upgrades(node kube.Node) bool { return node.ControlPlane || r.chooses(node) }

func outstanding(f *cluster.Facts, r Request, target release.Version) hop {
	w := hop{from: f.Kubeadm.Version, target: target}
	if planes := f.ControlPlanes(); f.Kubeadm.Version != target {
		// An apply that was cut short is continued where it began.
		w.first = planes[max(0, slices.IndexFunc(planes, func(m *cluster.Machine) bool { return m.Upgrading() }))]
	}
	isPlane := func(n kube.Node) bool { return n.ControlPlane }
	for _, node := range slices.Concat(only(f.Nodes, isPlane), only(f.Nodes, func(n kube.Node) bool { return !isPlane(n) && r.upgrades(n) })) {
		m := f.Machines[node.Name]
		known := m != nil && m.Facts != nil
		plane := node.ControlPlane && known && (m == w.first || !act.ControlPlaneAt(m.Facts, target) || m.Upgrading())
		kubelet := node.Kubelet != target || node.TempCordoned || known && m.APIOverride
		if !plane && !kubelet {
			continue
		}
		w.nodes = append(w.nodes, node)
		if !node.Kubelet.IsZero() && node.Kubelet.Compare(w.from) < 0 {
			w.from = node.Kubelet
		}
		if !known || check.Stranded(f, node) != "" {
			continue
		}
		w.machines = append(w.machines, m)
		if m == w.first {
			w.planes = slices.Insert(w.planes, 0, m)
		} else if plane {
			w.planes = append(w.planes, m)
		}
		if kubelet {
			w.kubelets = append(w.kubelets, m)
		}
		if node.Kubelet != target {
			w.drains = append(w.drains, node.Name)
		}
	}
	return w
}

func (w hop) findings(f *cluster.Facts, r Request) check.Findings {
	if len(w.nodes) == 0 {
		return check.Reach(f)
	}
	// No kubelet may get ahead of an API server, so every control plane must be seen.
	var needed []string
	for _, node := range f.Nodes {
		if node.ControlPlane {
			needed = append(needed, node.Name)
		}
	}
	reach := slices.DeleteFunc(check.Reach(f, needed...), func(f event.Finding) bool { return f.Severity == event.Warning })
	var unasked []string
	for _, node := range except(w.nodes, r.chooses) {
		unasked = append(unasked, node.Name)
	}
	return slices.Concat(
		reach,
		check.PlanesFirst(unasked),
		check.Upgrade(f, w.target, w.nodes),
		check.Uncordoning(f, w.kubelets),
		when(len(w.planes) > 0, check.Addons(f, w.target)...),
		check.Drain(f, w.drains, r.Drain.consent(), false),
	)
}
