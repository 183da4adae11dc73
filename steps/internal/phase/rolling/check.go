package rolling

import (
	"maps"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// CheckUncordon finds the nodes whose --run command has failed, for a run that has no such command of its own.
func CheckUncordon(f *cluster.Facts, nodes []*cluster.Machine) (fs finding.List) {
	for _, m := range nodes {
		if node, _ := f.Node(m.Name); node.Changed && m.Jobs[host.Maintenance] != "" {
			fs.Add(finding.RunUnfinished, m.Name,
				"the --run command of an earlier reboot has not succeeded on %s, and this run would uncordon the node",
				m.Name)
		}
	}
	return fs
}

// wasInterrupted reports whether an earlier run has ended in the middle of a control plane's turn.
func wasInterrupted(f *cluster.Facts, m *cluster.Machine) bool {
	node, _ := f.Node(m.Name)
	inTrial := m.Jobs[host.RolloutTrial] != "" || m.Jobs[host.KubeletTrial] != ""
	return m.Upgrading() || inTrial || m.APIOverride || node.TempCordoned
}

// Restarting lists the control planes whose API server an earlier run has left stopped, starting or half upgraded.
// What needs such a server cannot pass before that control plane has had its turn.
func Restarting(f *cluster.Facts) []*cluster.Machine {
	return lists.Filter(f.APIServers(), func(m *cluster.Machine) bool {
		return m.Upgrading() || wasInterrupted(f, m) && (m.APIProblem != nil || m.IsParked(kubeadm.APIServer))
	})
}

// AfterRestarts is the facts once the control planes that an earlier run left in the middle of
// a restart are back. The plan waits for them, and its guards count again before it touches another.
func AfterRestarts(f *cluster.Facts) *cluster.Facts {
	after := *f
	after.Machines, after.Etcd = maps.Clone(f.Machines), slices.Clone(f.Etcd)
	for _, m := range f.APIServers() {
		if !wasInterrupted(f, m) {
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

// CheckRestart finds what makes it unsafe to restart a node's static pods or its member of etcd.
func CheckRestart(fs *finding.List, f *cluster.Facts, m *cluster.Machine, node kube.Node) {
	// An earlier run stopped in the middle of this node.
	resumed := node.TempCordoned || m.APIOverride || m.Jobs[host.RolloutTrial] != ""
	if !resumed && !node.Ready() {
		fs.Add(finding.NodeNotReady, node.Name, "%s", node.Problem)
	} else if !resumed && m.KubeletUnit && !m.KubeletActive { // the Node is slow to tell
		fs.Add(finding.NodeNotReady, node.Name,
			"the kubelet on %s is not running, so no new static pod would start", node.Name)
	}
	if f.EtcdProblem != nil {
		fs.Add(finding.Quorum, "etcd", "%v", f.EtcdProblem)
	} else if member, isMember := f.Member(m); isMember {
		if err := f.Etcd.CanRestart(member); err != nil {
			fs.Add(finding.Quorum, m.Name, "%v", err)
		}
	}
}
