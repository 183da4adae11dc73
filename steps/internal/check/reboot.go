package check

import (
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// Reboot finds what stands in the way of rebooting the nodes, in turn where they carry etcd or the API.
func Reboot(f *cluster.Facts, names []string) Findings {
	var fs Findings
	f = afterRestarts(f)
	for _, name := range names {
		node, _ := f.Node(name)
		m := f.Machines[name]
		if m == nil {
			fs.add(notConfigured, name, "the configuration does not say how to reach it")
		}
		if m == nil || m.Facts == nil {
			continue
		}
		fs.identity(f, m)
		isMember := f.RunsMember(m)
		if !node.ControlPlane && !isMember {
			continue
		}
		fs.restart(f, m, node)
		if _, voters := f.Etcd.Voters(); isMember && voters <= 2 || node.ControlPlane && len(f.ControlPlanes()) == 1 {
			fs.merge(shortOutage, name, "the API will be away during the reboot")
		} else if len(f.EndpointAddresses) == 1 && slices.Contains(append([]string{m.Address}, node.Addresses...), f.EndpointAddresses[0]) {
			fs.add(endpointAway, name, "nodes reach the API through it alone; if it is away for longer than their grace period, all their pods are marked not ready")
		}
	}
	fs.controlPlanes(f)
	return fs
}

// Uncordoning looks at the nodes that a run without a command of its own would put back into service.
func Uncordoning(f *cluster.Facts, nodes []*cluster.Machine) Findings {
	var fs Findings
	for _, m := range nodes {
		if node, _ := f.Node(m.Name); node.Changed && m.Jobs[host.Maintenance] != "" {
			fs.add(runUnfinished, m.Name, "the --run command of an earlier reboot has not succeeded on it, and this run would uncordon it")
		}
	}
	return fs
}
