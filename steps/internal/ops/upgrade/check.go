package upgrade

import (
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
)

// checkUpgrade looks at the last hop. Its checks cover all the minors on the way.
func checkUpgrade(f *cluster.Facts, o Options, u *Facts) finding.List {
	hop := u.lastHop()
	if len(hop.Nodes) == 0 {
		return check.Reach(f)
	}
	// No kubelet may get ahead of an API server, so every control plane must be seen.
	controlPlanes := lists.Filter(f.Nodes, func(n kube.Node) bool { return n.ControlPlane })
	fs := lists.Filter(check.Reach(f, cluster.NodeNames(controlPlanes)...), event.Finding.Blocks)
	for _, node := range lists.Reject(hop.Nodes, o.Has) {
		fs.Merge(finding.ControlPlanesFirst, node.Name, "not chosen, but no kubelet may be ahead of a control plane")
	}
	fs = slices.Concat(fs, checkNodes(f, u, hop.Target, hop.Nodes), rolling.CheckUncordon(f, hop.Kubelets))
	if len(hop.ControlPlanes) > 0 {
		fs = append(fs, checkAddons(f, u.Addons, hop.Target)...)
	}
	return append(fs, u.Drain.Check(f)...)
}

// cannotUpgrade says why a worker cannot take part in an upgrade, or nothing if it can.
func cannotUpgrade(f *cluster.Facts, node kube.Node) string {
	switch m := f.Machines[node.Name]; {
	case node.ControlPlane:
		return ""
	case m == nil:
		return "it is not in the configuration"
	case m.Problem != nil:
		return m.Problem.Error()
	case !node.Ready() && !node.TempCordoned: // a borrowed one is where an earlier run stopped
		return "it is not Ready: " + node.Problem
	}
	return ""
}

// checkNodes finds what stands in the way of bringing the nodes to target.
func checkNodes(f *cluster.Facts, u *Facts, target release.Version, nodes []kube.Node) finding.List {
	var fs finding.List
	f = rolling.AfterRestarts(f)
	restarts := false
	for _, node := range nodes {
		m := f.Machines[node.Name]
		if why := cannotUpgrade(f, node); why != "" {
			fs.Add(finding.LeftBehind, node.Name, "%s", why)
			continue
		}
		if m == nil {
			fs.Add(finding.NotConfigured, node.Name, "the configuration does not say how to reach this control plane")
			continue
		}
		if m.Facts == nil {
			continue
		}
		check.Identity(&fs, f, m)
		supply.Check(&fs, &u.Binaries, m, target)
		if node.ControlPlane {
			restarts = true
		}
		if node.ControlPlane || f.StopsMember(m, engine.StaticPods) {
			rolling.CheckRestart(&fs, f, m, node)
		}
		if f.External() && f.StopsMember(m, engine.StaticPods) {
			check.FewVoters(&fs, f.Etcd)
		}
	}
	check.ControlPlanes(&fs, f)
	checkPreflight(&fs, f, u, target, nodes)
	if _, voters := f.Etcd.Voters(); restarts && (len(f.APIServers()) == 1 || !f.Kubeadm.External && f.EtcdProblem == nil && voters <= 2) {
		fs.Add(finding.ShortOutage, f.Config.Name, "the API will be away while a control plane restarts")
	}
	return fs
}
