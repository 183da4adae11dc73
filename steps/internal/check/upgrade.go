package check

import (
	"maps"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// Stranded says why a worker cannot take part in an upgrade, or nothing if it can.
func Stranded(f *cluster.Facts, node kube.Node) string {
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

// Upgrade finds what stands in the way of bringing the nodes to target.
func Upgrade(f *cluster.Facts, target release.Version, nodes []kube.Node) Findings {
	var fs Findings
	f = afterRestarts(f)
	restarts := false
	for _, node := range nodes {
		m := f.Machines[node.Name]
		if why := Stranded(f, node); why != "" {
			fs.add(leftBehind, node.Name, "%s", why)
			continue
		}
		if m == nil {
			fs.add(notConfigured, node.Name, "the configuration does not say how to reach this control plane")
			continue
		}
		if m.Facts == nil {
			continue
		}
		fs.identity(f, m)
		fs.programs(m, target)
		if node.ControlPlane {
			restarts = true
		}
		if node.ControlPlane || f.StopsMember(m, engine.StaticPods) {
			fs.restart(f, m, node)
		}
		if f.External() && f.StopsMember(m, engine.StaticPods) {
			fs.fewVoters(f.Etcd)
		}
	}
	fs.controlPlanes(f)
	fs.preflight(f, target, nodes)
	if _, voters := f.Etcd.Voters(); restarts && (len(f.ControlPlanes()) == 1 || !f.Kubeadm.External && f.EtcdProblem == nil && voters <= 2) {
		fs.add(shortOutage, f.Config.Name, "the API will be away while a control plane restarts")
	}
	return fs
}

// afterRestarts is the facts once the control planes that an earlier run left in the middle of
// a restart are back. The plan waits for them, and its guards count again before it touches another.
func afterRestarts(f *cluster.Facts) *cluster.Facts {
	after := *f
	after.Machines, after.Etcd = maps.Clone(f.Machines), slices.Clone(f.Etcd)
	for _, m := range f.ControlPlanes() {
		if node, _ := f.Node(m.Name); !m.Upgrading() && !m.APIOverride && !node.TempCordoned {
			continue
		}
		back := *m
		back.APIProblem = nil
		after.Machines[m.Name] = &back
		if own, isMember := f.Member(m); isMember {
			own.Problem = ""
			after.Etcd = append(after.Etcd.Without(own), own)
		}
	}
	return &after
}

func (fs *Findings) restart(f *cluster.Facts, m *cluster.Machine, node kube.Node) {
	if !node.Ready() && !node.TempCordoned && !m.APIOverride {
		fs.add(nodeNotReady, node.Name, "%s", node.Problem)
	} else if m.KubeletUnit && !m.KubeletActive && !node.TempCordoned && !m.APIOverride { // the Node is slow to tell
		fs.add(nodeNotReady, node.Name, "its kubelet is not running, so no new static pod would start")
	}
	if f.EtcdProblem != nil {
		fs.add(quorum, "etcd", "%v", f.EtcdProblem)
	} else if member, isMember := f.Member(m); isMember {
		if err := f.Etcd.CanRestart(member); err != nil {
			fs.add(quorum, m.Name, "%v", err)
		}
	}
}
