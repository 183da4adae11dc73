package reboot

import (
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rolling"
)

func checkReboot(f *cluster.Facts, o Options, r Facts) finding.List {
	names := r.Drain.Nodes
	fs := slices.Concat(check.Reach(f, names...), checkNodes(f, names, r.Endpoint.Addresses), r.Drain.Check(f))
	if o.Command == "" {
		fs = append(fs, rolling.CheckUncordon(f, lists.Filter(f.Named(names...), (*cluster.Machine).WasRead))...)
	}
	return fs
}

// checkNodes finds what stands in the way of rebooting the nodes, in turn where they carry etcd or the API.
func checkNodes(f *cluster.Facts, names, endpoint []string) finding.List {
	var fs finding.List
	f = rolling.AfterRestarts(f)
	for _, name := range names {
		node, _ := f.Node(name)
		m := f.Machines[name]
		if m == nil {
			fs.Add(finding.NotConfigured, name, "the configuration does not say how to reach it")
		}
		if m == nil || m.Facts == nil {
			continue
		}
		check.Identity(&fs, f, m)
		isMember := f.RunsMember(m)
		if !node.ControlPlane && !isMember {
			continue
		}
		rolling.CheckRestart(&fs, f, m, node)
		if _, voters := f.Etcd.Voters(); isMember && voters <= 2 || node.ControlPlane && len(f.APIServers()) == 1 {
			fs.Merge(finding.ShortOutage, name, "the API will be away during the reboot")
		} else if len(endpoint) == 1 && slices.Contains(append([]string{m.Address}, node.Addresses...), endpoint[0]) {
			fs.Add(finding.EndpointAway, name, "nodes reach the API through it alone; if it is away for longer than their grace period, all their pods are marked not ready")
		}
	}
	check.ControlPlanes(&fs, f)
	return fs
}
