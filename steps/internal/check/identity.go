package check

import (
	"slices"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
)

// Identity finds a host that is not the node of its name, before anything is done to it on that belief.
func Identity(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if node, exists := f.Node(m.Name); exists && m.Facts != nil && !f.IsNode(m) {
		fs.Add(finding.WrongHost, m.Name, "the machine at %s is not the node %s, which is at %s", m.Address, m.Name, finding.Some(node.Addresses))
	}
}

// OtherNode finds a node of another name that the machine may be. One without a machine ID is known by its address.
func OtherNode(f *cluster.Facts, m *cluster.Machine) (kube.Node, bool) {
	if m.Facts == nil {
		return kube.Node{}, false
	}
	for _, node := range f.Nodes {
		sameAddress := slices.ContainsFunc(node.Addresses, func(a string) bool { return slices.Contains(m.Addresses, a) })
		if node.Name != m.Name && node.MachineID == m.MachineID && (m.MachineID != "" || sameAddress) {
			return node, true
		}
	}
	return kube.Node{}, false
}

const (
	MaxClockSkew = time.Minute
)

func Clock(fs *finding.List, m, peer *cluster.Machine) {
	if skew := m.ClockAhead - peer.ClockAhead; skew.Abs() > MaxClockSkew {
		fs.Add(finding.ClockSkew, m.Name, "its clock is %v off that of %s", skew.Abs().Round(time.Second), peer.Name)
	}
}
