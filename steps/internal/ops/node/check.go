package node

import (
	"errors"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
)

// check finds all that stands in the change's way.
func (c *Change) check() finding.List {
	fs := slices.Concat(c.CheckHosts(), c.checkTemplates(), c.Drain.Check(c.Cluster))
	if slices.ContainsFunc(c.Joining, c.Cluster.NeedsNode) {
		check.Supported(&fs, c.Cluster.Kubeadm.Version)
		join.CheckPodCIDRs(&fs, c.Cluster, c.pendingNodes())
	}
	if c.DryRun && !c.Cluster.EtcdOnly {
		for _, m := range c.pendingNodes() {
			fs.Merge(finding.NotRehearsed, m.Name,
				"kwiz cannot dry-run the join yet: kubeadm needs a prepared host, and the endpoint test needs a token")
		}
	}
	for _, m := range c.Leaving {
		if sign := c.SignsOfLife[m.Name]; sign != "" {
			fs.Add(finding.NotDead, m.Name, "%s is not dead: %s", m.Name, sign)
		}
	}
	return fs
}

// checkReach finds the hosts that the change needs, and that cannot be read.
func (c *Change) checkReach() finding.List {
	f := c.Cluster
	unread := check.Reach(f, cluster.Names(slices.Concat(c.Joining, c.Leaving))...)
	for i, found := range unread {
		const checkHost = "Check the host's address, and that the host is up and answers SSH."
		switch m := f.Machines[found.Object]; {
		case found.ID != finding.Unreachable.ID || f.ReadError() != nil && len(f.APIServers()) == 0:
		case slices.Contains(c.Leaving, m):
			unread[i].Fix = checkHost + " If " + m.Name + " is powered off, pass --dead."
		case slices.Contains(c.Joining, m):
			unread[i].Fix = checkHost
		}
	}
	// A dead host matters only if the cluster cannot be read without it.
	mayBeDead := c.Departure.Dead && (f.ReadError() == nil || len(f.APIServers()) > 0)
	return lists.Reject(unread, func(found event.Finding) bool {
		m := f.Machines[found.Object]
		return slices.Contains(c.Leaving, m) && (mayBeDead || f.ReadError() == nil && deprovisioned(f, m))
	})
}

// deprovisioned reports whether the hook has destroyed a leaving host, so that only the configuration still has it.
func deprovisioned(f *cluster.Facts, m *cluster.Machine) bool {
	_, isNode := f.Node(m.Name)
	_, isMember := f.Member(m)
	removed := !isNode && !isMember && f.EtcdProblem == nil
	return removed && f.Config.Hooks.Deprovision != "" && !cluster.Answered(m.Problem)
}

// CheckHosts looks at the joining and the leaving hosts, and at what the change does to etcd.
func (c *Change) CheckHosts() finding.List {
	f, fs := c.Cluster, c.checkReach()
	if f.ReadError() != nil {
		return fs
	}
	for _, m := range c.Joining {
		c.JoinFacts.Check(&fs, m)
	}
	for _, m := range slices.Concat(c.Joining, c.Leaving) {
		checkClone(&fs, f, m)
	}
	if len(c.newMembers()) > 0 { // a member that is being replaced may well have a bad certificate
		check.PeerCertificates(&fs, f, c.remaining())
	}
	c.checkLeaving(&fs)
	c.checkBalancer(&fs)
	c.checkExternal(&fs)
	c.checkKubespray(&fs)
	after, ofMembers := c.membersAfter()
	c.checkRestarts(&fs, after)
	return append(fs, ofMembers...)
}

// checkTemplates finds what keeps new nodes from being laid out as the others are,
// and the local proxies that would miss the change.
func (c *Change) checkTemplates() (fs finding.List) {
	f, j := c.Cluster, c.JoinFacts
	for _, m := range lists.Filter(c.pendingNodes(), (*cluster.Machine).WasRead) {
		noProxy := j.TemplateProxy(m) == nil && j.LocalProxies[m.Name] == nil
		if m.Is(config.ControlPlane) && j.EtcdClient != nil {
			j.EtcdClient.Check(&fs, f, m)
		} else if !m.Is(config.ControlPlane) && j.KubeProxyIsLocal && noProxy {
			fs.Add(finding.NoLocalProxy, m.Name, "kube-proxy expects the API on localhost, "+
				"and no worker that kwiz can read has a local proxy (nginx or haproxy) to copy")
		}
	}
	if t := c.controlPlanes(); len(t.Joining)+len(t.Leaving) > 0 {
		hasProxy := func(n kube.Node) bool { return slices.Contains(j.ProxiedNodes, n.Name) }
		c.checkLeftBehind(&fs, hasProxy, "the API servers in its local proxy")
	}
	return fs
}

// checkLeftBehind finds the affected nodes that stay, and that kwiz cannot log in to for an update.
func (c *Change) checkLeftBehind(fs *finding.List, affected func(kube.Node) bool, update string) {
	for _, node := range lists.Filter(c.Cluster.Nodes, affected) {
		if m := c.Cluster.Machines[node.Name]; !slices.Contains(c.Leaving, m) && (m == nil || m.Problem != nil) {
			fs.Merge(finding.LeftBehind, node.Name, "kwiz cannot log in to the node to update %s", update)
		}
	}
}

// checkLeaving finds what stands in the way of taking the nodes out.
func (c *Change) checkLeaving(fs *finding.List) {
	f := c.Cluster
	var controlPlanes []*cluster.Machine
	for _, m := range c.Leaving {
		node, exists := f.Node(m.Name)
		switch own, _ := f.Member(m); {
		case c.Departure.Dead && cluster.Answered(m.Problem):
			fs.Add(finding.NotDead, m.Name, "%s answers SSH", m.Name)
		case c.Departure.Dead && !own.Version.IsZero():
			fs.Add(finding.NotDead, m.Name, "the etcd member on %s answers", m.Name)
		case !c.Departure.Dead && errors.Is(m.Problem, cluster.ErrUnlisted):
			fs.Add(finding.NotConfigured, m.Name, "%v, so kwiz cannot reset %s", m.Problem, m.Name)
		}
		check.Identity(fs, f, m)
		c.checkLastKeys(fs, m)
		c.checkEtcdClients(fs, m)
		c.checkVolumes(fs, m)
		c.checkFloatingAddress(fs, m)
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
	servers := lists.Without(f.APIServers(), controlPlanes...) // the rest of the run needs one too
	switch {
	case replaced:
	case !slices.ContainsFunc(f.Nodes, staying):
		fs.Add(finding.LastControlPlane, controlPlanes[0].Name, "the cluster would have no control plane left")
		return
	case len(servers) == 0:
		fs.Add(finding.NoAPI, f.Config.Name, "kwiz cannot reach any of the remaining control planes")
	case !slices.ContainsFunc(servers, func(m *cluster.Machine) bool { return m.APIProblem == nil }):
		for _, m := range servers {
			fs.Add(finding.APIUnhealthy, m.Name,
				"the API server on %s must keep serving, but is not ready: %v", m.Name, m.APIProblem)
		}
	}
	c.checkEndpoint(fs)
}
