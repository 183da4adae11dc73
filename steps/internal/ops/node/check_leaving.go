package node

import (
	"errors"
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
)

// checkLeaving finds what stands in the way of taking the nodes out.
func (c *Change) checkLeaving(fs *finding.List) {
	f := c.Cluster
	var controlPlanes []*cluster.Machine
	for _, m := range c.Leaving {
		node, exists := f.Node(m.Name)
		switch member, _ := f.Member(m); {
		case c.Departure.Dead && cluster.Answered(m.Problem):
			fs.Add(finding.NotDead, m.Name, "it answers SSH")
		case c.Departure.Dead && !member.Version.IsZero():
			fs.Add(finding.NotDead, m.Name, "its etcd member answers")
		case !c.Departure.Dead && errors.Is(m.Problem, cluster.ErrUnlisted):
			fs.Add(finding.NotConfigured, m.Name, "%v, so it cannot be reset", m.Problem)
		}
		check.Identity(fs, f, m)
		c.checkLastKeys(fs, m)
		c.checkEtcdClients(fs, m)
		if other, found := check.OtherNode(f, m); found && !exists {
			fs.Add(finding.WrongHost, m.Name, "the machine at %s is the node %s", m.Address, other.Name)
		}
		if node.ControlPlane || m.RunsAPIServer() {
			controlPlanes = append(controlPlanes, m)
		}
	}
	if controlPlanes == nil {
		return
	}
	staying := func(n kube.Node) bool { return n.ControlPlane && !slices.Contains(controlPlanes, f.Machines[n.Name]) }
	replaced := !c.Departure.Dead && slices.ContainsFunc(c.Joining, cluster.HasControlPlaneRole)
	if !replaced && !slices.ContainsFunc(f.Nodes, staying) {
		fs.Add(finding.LastControlPlane, controlPlanes[0].Name, "the cluster would have no control plane left")
		return
	}
	if !replaced {
		checkAPIWithout(fs, f, controlPlanes)
	}
	c.checkEndpoint(fs)
}

// checkEtcdClients finds others than the API servers that use the machine's member, such as Calico. A dead one they have lost already.
func (c *Change) checkEtcdClients(fs *finding.List, m *cluster.Machine) {
	var found finding.List
	for _, setting := range c.EtcdClients[m.Name] {
		found.Add(finding.EtcdClient, setting.String(), "%s in this ConfigMap names the etcd member on %s, which leaves", setting.Key, m.Name)
	}
	if c.Departure.Dead {
		fs.Advise(found)
	} else {
		*fs = append(*fs, found...)
	}
}

// checkEndpoint tells of a move, and finds the nodes that could not follow it.
func (c *Change) checkEndpoint(fs *finding.List) {
	f := c.Cluster
	mv, needed := c.Endpoint.Move(c.Leaving, c.Joining, c.Departure.Endpoint)
	switch {
	case !needed:
		return
	case mv.To != "":
		fs.Add(finding.EndpointMoves, f.Endpoint(), "the nodes will reach the API at %s", mv.To)
	case mv.NewHost != nil:
		fs.Add(finding.EndpointMoves, f.Endpoint(), "the nodes will reach the API at %s's address", mv.NewHost.Name)
	default:
		fs.Add(finding.NoAPI, f.Config.Name, "no control plane that stays is fit to become the endpoint")
	}
	for _, node := range c.unreachableNodes() {
		fs.Merge(finding.LeftBehind, node.Name, "kwiz cannot log in to give it the new endpoint, without which it loses the cluster")
	}
}

// checkAPIWithout finds that no API server would serve once the control planes have left, not even the rest of the run.
func checkAPIWithout(fs *finding.List, f *cluster.Facts, leaving []*cluster.Machine) {
	staying := slices.DeleteFunc(f.APIServers(), func(m *cluster.Machine) bool { return slices.Contains(leaving, m) })
	if len(staying) == 0 {
		fs.Add(finding.NoAPI, f.Config.Name, "kwiz reaches none of the control planes that stay")
	}
	if !slices.ContainsFunc(staying, func(m *cluster.Machine) bool { return m.APIProblem == nil }) {
		for _, m := range staying {
			fs.Add(finding.APIUnhealthy, m.Name, "its API server is to carry on, and is not ready: %v", m.APIProblem)
		}
	}
}

// checkClone finds a host that is set up with the peer URL of another's member, as a clone is.
func checkClone(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	member, _ := f.Member(m)
	named := func(m *cluster.Machine) bool {
		return slices.ContainsFunc(etcdconf.Hosts(member.PeerURLs...), f.Identity(m).Is)
	}
	if at := slices.IndexFunc(f.Surveyed(), named); at >= 0 && !named(m) {
		fs.Add(finding.WrongHost, m.Name, "its etcd is set up as the member %s, which is on %s", member, f.Surveyed()[at].Name)
	}
}
