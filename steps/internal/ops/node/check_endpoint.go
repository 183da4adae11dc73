package node

import (
	"slices"
	"strings"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
)

// checkEndpoint warns if the endpoint moves, and finds the nodes and workloads that would not follow it.
func (c *Change) checkEndpoint(fs *finding.List) {
	f := c.Cluster
	mv, needed := c.endpointMove()
	switch {
	case !needed:
		return
	case mv.To != "":
		fs.Add(finding.EndpointMoves, f.Endpoint(), "the nodes will reach the API at %s", mv.To)
	case mv.NewHost != nil:
		fs.Add(finding.EndpointMoves, f.Endpoint(),
			"the nodes will reach the API at the address of %s", mv.NewHost.Name)
	default:
		fs.Add(finding.NoAPI, f.Config.Name, "none of the remaining control planes can become the endpoint")
	}
	everyNode := func(kube.Node) bool { return true }
	c.checkLeftBehind(fs, everyNode, "its endpoint, so the node would lose its connection to the cluster")

	var users finding.List
	for _, user := range c.Endpoint.Users {
		users.Add(finding.EndpointInUse, user.Object,
			"this object has the old API address in %s, which kwiz does not change", finding.Some(user.Places))
	}
	if c.Departure.Dead { // they are cut off already, and the nodes must not wait for them
		fs.Advise(users)
	} else {
		*fs = append(*fs, users...)
	}
	if err := c.Endpoint.UsersProblem; err != nil {
		fs.Add(finding.Unchecked, f.Endpoint(), "kwiz cannot search all workloads for this address: %v", err)
	}
}

// checkFloatingAddress finds a leaving host that would take the endpoint's address with it.
func (c *Change) checkFloatingAddress(fs *finding.List, m *cluster.Machine) {
	if c.Endpoint == nil || !isResettable(m) {
		return
	}
	if err := c.Endpoint.HolderProblems[m.Name]; err != nil {
		fs.Add(finding.Unchecked, m.Name, "kwiz cannot check what holds the virtual IP on %s: %v", m.Name, err)
	}
	if why := c.stuckAddress(m); why != "" {
		fs.Add(finding.EndpointStuck, m.Name,
			"%s holds the endpoint's virtual IP %s, and %s", m.Name, strings.Join(c.Endpoint.Floating(m), ", "), why)
	}
}

// stuckAddress says why the endpoint would stay on a leaving machine. It does not where the nodes get another.
func (c *Change) stuckAddress(m *cluster.Machine) (why string) {
	if mv, needed := c.endpointMove(); needed && slices.Contains(mv.From, c.Cluster.Endpoint()) {
		return ""
	}
	return c.Endpoint.Stuck(m, c.Leaving, c.Joining)
}
