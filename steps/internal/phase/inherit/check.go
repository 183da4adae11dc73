package inherit

import (
	"maps"
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Check finds in what the machine will not run as its peers do.
func (in Settings) Check(fs *finding.List, m *cluster.Machine) {
	for _, peer := range slices.Sorted(maps.Keys(in.Unread)) {
		kind := finding.Unchecked
		if in.Isolated && cluster.HasControlPlaneRole(m) {
			kind = finding.EditsUnknown
			kind.Fix = "Fix the read error. If you override this finding, " +
				"kwiz gives the new node only the settings in kubeadm's ConfigMaps."
		}
		fs.Merge(kind, m.Name,
			"kwiz cannot read which settings the new node should inherit from %s: %v", peer, in.Unread[peer])
	}

	// The API servers of one cluster must agree on how they encrypt, authenticate and admit.
	isAPIFlag := func(d Difference) bool { return d.Program == kubeadm.APIServer && strings.HasPrefix(d.Name, "--") }
	if flags := lists.Filter(in.LeftOut, isAPIFlag); len(flags) > 0 {
		differ := finding.PeersDiffer.New(m.Name, "the existing API servers differ in %s", names(flags))
		fs.MergeDiff(differ, diff(flags))
	}
	if others := lists.Reject(in.LeftOut, isAPIFlag); len(others) > 0 {
		const format = "the new node does not get %s, " +
			"which differs between the existing nodes or is specific to one host"
		fs.MergeDiff(finding.NotInherited.New(m.Name, format, names(others)), diff(others))
	}
	if len(in.Pending) > 0 {
		kind := finding.ChangePending
		kind.Fix = "Roll the change out to all control planes: `kwiz config apply`."
		const format = "the new control plane runs like the existing ones, " +
			"without the change to %s that is pending in kubeadm-config"
		fs.MergeDiff(kind.New(m.Name, format, names(in.Pending)), diff(in.Pending))
	}
	if own := in.Files.Unavailable; len(own) > 0 {
		fs.Add(finding.MissingFiles, m.Name,
			"the settings of the existing nodes name %s, and each host needs its own copy", finding.Some(own))
	}
}

func names(differences []Difference) string {
	return finding.Some(lists.Distinct(lists.Map(differences, func(d Difference) string { return d.Name })))
}

func diff(differences []Difference) (lines []string) {
	var heading string
	for _, d := range differences {
		if next := "  " + d.Program + " on " + d.Peer; next != heading {
			heading, lines = next, append(lines, next)
		}
		lines = append(lines, d.Diff...)
	}
	return lines
}
