package rollout

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rolling"
)

// CheckHosts finds the hosts that cannot take part. Every control plane must. The workers count if withWorkers is set.
func CheckHosts(f *cluster.Facts, withWorkers bool) finding.List {
	controlPlanes := cluster.NodeNames(lists.Filter(f.Nodes, func(n kube.Node) bool { return n.ControlPlane }))
	fs := lists.Filter(check.Reach(f, controlPlanes...), event.Finding.Blocks)
	for _, node := range f.Nodes {
		switch m := f.Machines[node.Name]; {
		case !node.ControlPlane && !withWorkers:
		case node.ControlPlane && m == nil:
			fs.Add(finding.NotConfigured, node.Name, "this control plane is not in the configuration")
		case !node.ControlPlane && WhyLeftBehind(f, node) != "":
			fs.Add(finding.LeftBehind, node.Name, "%s", WhyLeftBehind(f, node))
		case !m.WasRead():
		case m.Upgrading() || m.Jobs[host.KubeletTrial] != "":
			unfinished := finding.Unfinished
			unfinished.Weight, unfinished.Fix = finding.Final, "Finish the upgrade first: `kwiz resume`."
			fs.Merge(unfinished, m.Name, "an upgrade of the node has not finished")
		default:
			check.Identity(&fs, f, m)
		}
	}
	return fs
}

// WhyLeftBehind says why a worker cannot take part, or is empty if it can.
func WhyLeftBehind(f *cluster.Facts, node kube.Node) string {
	switch m := f.Machines[node.Name]; {
	case m == nil:
		return "the node is not in the configuration"
	case m.Problem != nil:
		return m.Problem.Error()
	case !node.Ready() && m.Jobs[host.Rollout] == "":
		return "the node is not Ready: " + node.Problem
	}
	return ""
}

// Hosts lists the machines that can take part: the control planes, and the workers if withWorkers is set.
func Hosts(f *cluster.Facts, withWorkers bool) (machines []*cluster.Machine) {
	for _, node := range f.Nodes {
		m := f.Machines[node.Name]
		if m != nil && m.WasRead() && (node.ControlPlane || withWorkers && WhyLeftBehind(f, node) == "") {
			machines = append(machines, m)
		}
	}
	return machines
}

// Check finds what makes the restarts unsafe.
func (r Rollout) Check(planned *cluster.Facts) (fs finding.List) {
	f := rolling.AfterRestarts(planned)
	touchesControlPlane := false
	for _, m := range r.hosts(planned) {
		node, _ := f.Node(m.Name)
		switch change := r.Changes[m.Name]; {
		case change.Restarts(kubeadm.Etcd):
			rolling.CheckRestart(&fs, f, m, node)
		case len(change.Readers) > 0 && !r.isUnproven(m) && m.RunsAPIServer() && !m.KubeletActive:
			fs.Add(finding.NodeNotReady, m.Name,
				"the kubelet on %s is not running, so no static pod would restart", m.Name)
		}
		touchesControlPlane = touchesControlPlane || m.RunsAPIServer() && len(r.Changes[m.Name].Readers) > 0
	}
	if touchesControlPlane {
		check.ControlPlanes(&fs, f)
	}
	_, voters := f.Etcd.Voters()
	restartsAPI, restartsEtcd := r.Restarted(kubeadm.APIServer), r.Restarted(kubeadm.Etcd)
	if len(restartsAPI) > 0 && len(f.APIServers()) == 1 || len(restartsEtcd) > 0 && voters <= 2 {
		fs.Add(finding.ShortOutage, f.Config.Name, "the API will be down while a control plane restarts")
	} else {
		for _, m := range f.Named(slices.Concat(restartsAPI, restartsEtcd)...) {
			if slices.Contains(f.OwnAddresses(m), f.Endpoint()) {
				outage := finding.ShortOutage
				outage.Fix = "To avoid such outages, put a load balancer in front: `kwiz endpoint set HOST`."
				fs.Add(outage, m.Name,
					"the endpoint is %s, so its clients cannot reach the API while that restarts", m.Name)
			}
		}
	}
	if r.Drain != nil {
		fs = slices.Concat(fs, r.Drain.Check(planned), rolling.CheckUncordon(f, f.Named(r.Drain.Nodes...)))
	}
	return fs
}
