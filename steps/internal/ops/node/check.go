package node

import (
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

// Check finds all that stands in the change's way.
func (c *Change) Check() finding.List {
	fs := slices.Concat(c.CheckHosts(), c.checkTemplates(), c.Drain.Check(c.Cluster))
	for _, m := range c.Leaving {
		if sign := c.SignsOfLife[m.Name]; sign != "" {
			fs.Add(finding.NotDead, m.Name, "%s", sign)
		}
	}
	return fs
}

// checkReach finds the hosts that the change needs, and that cannot be read.
func (c *Change) checkReach() finding.List {
	f := c.Cluster
	// A dead host is in the way only where the cluster could not be read for want of it.
	dispensable := f.ReadError() == nil || len(f.APIServers()) > 0
	return lists.Reject(check.Reach(f, cluster.Names(slices.Concat(c.Joining, c.Leaving))...), func(found event.Finding) bool {
		m := f.Machines[found.Object]
		return slices.Contains(c.Leaving, m) && (c.Departure.Dead && dispensable || f.ReadError() == nil && gone(f, m))
	})
}

// gone reports whether nothing is left of a leaving host but its entry, as after the hook that destroys it.
func gone(f *cluster.Facts, m *cluster.Machine) bool {
	_, isNode := f.Node(m.Name)
	_, isMember := f.Member(m)
	return f.Config.Hooks.Deprovision != "" && !cluster.Answered(m.Problem) && !isNode && !isMember && f.EtcdProblem == nil
}

// CheckHosts looks at the joining and the leaving hosts, and at what the change does to etcd.
func (c *Change) CheckHosts() finding.List {
	f, fs := c.Cluster, c.checkReach()
	if f.ReadError() != nil {
		return fs
	}
	for _, m := range c.Joining {
		join.Check(&fs, f, c.Nodes, m)
	}
	for _, m := range slices.Concat(c.Joining, c.Leaving) {
		checkClone(&fs, f, m)
	}
	if len(c.NewMembers()) > 0 { // a member that is being replaced may well have a bad certificate
		check.PeerCertificates(&fs, f, lists.Without(f.Surveyed(), c.Leaving...))
	}
	c.checkLeaving(&fs)
	c.checkBalancer(&fs)
	c.checkExternal(&fs)
	after, ofMembers := c.membersAfter()
	c.checkRestarts(&fs, after)
	return append(fs, ofMembers...)
}

// checkTemplates finds what keeps new nodes from being laid out as the others are,
// and the local proxies that would miss the change.
func (c *Change) checkTemplates() (fs finding.List) {
	f, j := c.Cluster, c.Nodes
	for _, m := range lists.Filter(c.pendingNodes(), (*cluster.Machine).WasRead) {
		noProxy := j.TemplateProxy(m) == nil && j.LocalProxies[m.Name] == nil
		if m.Is(config.ControlPlane) && j.EtcdClient != nil {
			j.EtcdClient.Check(&fs, f, m)
		} else if !m.Is(config.ControlPlane) && j.KubeProxyIsLocal && noProxy {
			fs.Add(finding.NoLocalProxy, m.Name,
				"kube-proxy looks for the API on its own node, and no worker that kwiz can read has an nginx or haproxy to copy")
		}
	}
	if t := c.turnover(); len(t.Joining)+len(t.Leaving) > 0 {
		for _, node := range c.unreachableNodes() {
			if slices.Contains(j.ProxiedNodes, node.Name) {
				fs.Merge(finding.LeftBehind, node.Name, "kwiz cannot log in to give its local proxy the new list of API servers")
			}
		}
	}
	return fs
}

// unreachableNodes lists the nodes that stay, and that kwiz cannot log in to.
func (c *Change) unreachableNodes() []kube.Node {
	return lists.Filter(c.Cluster.Nodes, func(n kube.Node) bool {
		m := c.Cluster.Machines[n.Name]
		return !slices.Contains(c.Leaving, m) && (m == nil || m.Problem != nil)
	})
}
