package check

import (
	"cmp"
	"slices"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// MaxClockSkew is how far a host's clock may be off its peers'.
const MaxClockSkew = time.Minute

// Nodes finds the configured hosts that are not Ready nodes, or on which a run has left work unfinished.
func Nodes(fs *finding.List, f *cluster.Facts, machines []*cluster.Machine) {
	reference := medianClock(f)
	for _, m := range machines {
		var own finding.List // adding to a list of a thousand would compare with them all
		node(&own, f, m, reference)
		*fs = append(*fs, own...)
	}
}

func node(fs *finding.List, f *cluster.Facts, m, reference *cluster.Machine) {
	node, exists := f.Node(m.Name)
	switch {
	case !exists && m.HasNodeRole():
		fs.Add(finding.NotJoined, m.Name, "%s is in the configuration, but not in the cluster", m.Name)
	case exists && !node.Ready():
		fs.Add(onHost(finding.NodeNotReady, m), m.Name, "%s", node.Problem)
	}
	Identity(fs, f, m)
	if exists && m.WasRead() && reference != nil { // a host without NTP loses a clock set by hand at its next boot
		var skew finding.List
		Clock(&skew, m, reference)
		fs.Advise(skew)
	}
	switch {
	case node.TempCordoned:
		fs.Add(finding.Unfinished, m.Name, "a kwiz run has left a temporary cordon on %s", m.Name)
	case !m.WasRead():
	case m.Jobs[host.Rollout] != "":
		fs.Add(finding.Unfinished, m.Name, "a change to the settings of %s has not finished", m.Name)
	case m.APIOverride || m.Jobs[host.RuntimeTrial] != "" || m.Upgrading() || m.Jobs[host.KubeletTrial] != "":
		fs.Add(finding.Unfinished, m.Name, "the upgrade of %s has not finished", m.Name)
	case m.Restore.Hash != "":
		fs.Add(finding.Unfinished, m.Name, "the snapshot restore on %s has not finished", m.Name)
	case m.Jobs[host.Join] != "" || m.Jobs[host.JoinEtcd] != "":
		fs.Add(finding.Unfinished, m.Name, "the join of %s has not finished", m.Name)
	}
}

// Identity finds a host that is another machine than the node of its name.
func Identity(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if node, exists := f.Node(m.Name); exists && m.WasRead() && !f.IsNode(m) {
		fs.Add(finding.WrongHost, m.Name, "the machine at %s is not the node %s, which is at %s",
			m.Address, m.Name, finding.Some(node.Addresses))
	}
}

// OtherNode finds a node of another name that is this machine. A machine without a machine ID is known by its address.
func OtherNode(f *cluster.Facts, m *cluster.Machine) (kube.Node, bool) {
	if !m.WasRead() {
		return kube.Node{}, false
	}
	for _, node := range f.Nodes {
		sameAddress := slices.ContainsFunc(node.Addresses, m.HasAddress)
		if node.Name != m.Name && node.MachineID == m.MachineID && (m.MachineID != "" || sameAddress) {
			return node, true
		}
	}
	return kube.Node{}, false
}

// Clock finds a host whose clock is too far off a peer's.
func Clock(fs *finding.List, m, peer *cluster.Machine) {
	if skew := m.ClockAhead - peer.ClockAhead; skew.Abs() > MaxClockSkew {
		fs.Add(finding.ClockSkew, m.Name,
			"the clock on %s differs by %v from the clock on %s", m.Name, skew.Abs().Round(time.Second), peer.Name)
	}
}

// medianClock is the control plane to compare clocks with, so that one wrong clock does not blame the rest.
func medianClock(f *cluster.Facts) *cluster.Machine {
	peers := f.APIServers()
	if len(peers) == 0 {
		return nil
	}
	slices.SortStableFunc(peers, func(a, b *cluster.Machine) int { return cmp.Compare(a.ClockAhead, b.ClockAhead) })
	return peers[len(peers)/2]
}
