package check

import (
	"fmt"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Endpoint reports on Survey.TestEndpoint: the addresses that do not answer, and a single point of failure.
func Endpoint(fs *finding.List, f *cluster.Facts) {
	failing := lists.Filter(f.Routes, cluster.Route.Fails)
	for _, address := range lists.Distinct(lists.Map(failing, func(r cluster.Route) string { return r.Address })) {
		endpointDown(fs, f, lists.Filter(failing, func(r cluster.Route) bool { return r.Address == address }))
	}
	for _, m := range f.APIServers() {
		if address, alone := IsOnlyEndpoint(f, m); alone {
			kind := finding.SingleEndpoint
			kind.Fix = "Put a load balancer or a floating address in front of the API servers. " + ifLost(m)
			fs.Add(kind, address, "%s is a single point of failure: nodes reach the API only through it, "+
				"and no other control plane takes over", m.Name)
		}
	}
	for _, r := range f.Routes {
		if cluster.Inconclusive(r.Problem) {
			fs.Merge(finding.Unchecked, r.Node, "cannot test the endpoint from there: %v", r.Problem)
		}
	}
	if f.LeaseProblem != nil {
		fs.Add(finding.Unchecked, f.Config.Name, "cannot read the nodes' leases, so Ready may be out of date: %v",
			f.LeaseProblem)
	}
}

// endpointDown reports the failed routes to one address, and what follows.
func endpointDown(fs *finding.List, f *cluster.Facts, routes []cluster.Route) {
	nodesOf := func(routes []cluster.Route) string {
		return finding.Some(lists.Map(routes, func(r cluster.Route) string { return r.Node }))
	}
	kind, first, cause := finding.EndpointDown, routes[0], ""
	owner := f.OwnerOf(first.Resolved)
	if owner != nil && (!cluster.Answered(owner.Problem) || owner.APIProblem != nil) {
		cause = fmt.Sprintf(" It leads only to %s, whose API server is down.", owner.Name)
		kind.Fix = "Bring that API server back. " + ifLost(owner)
	} else if first.IsLocal() {
		kind.Fix = "See the log of the node's local proxy under /var/log/pods, and the API servers that it lists."
	}
	effect := "No kubelet that kwiz has read uses it, but kubeadm does, so a join will fail."
	isKubelets := func(r cluster.Route) bool { return r.File == host.KubeletConf }
	if kubelets := lists.Filter(routes, isKubelets); len(kubelets) > 0 {
		effect = fmt.Sprintf("The kubelets on %s are cut off: their pods run on, but none starts or stops there, "+
			"and Kubernetes marks these nodes and their pods not ready.", nodesOf(kubelets))
	}
	fs.Add(kind, first.Address, "the endpoint does not answer from %s: %v.%s %s",
		nodesOf(routes), first.Problem, cause, effect)
}

func ifLost(m *cluster.Machine) string {
	return fmt.Sprintf("If %s is lost for good, kwiz node remove %[1]s --dead moves the endpoint.", m.Name)
}

// IsOnlyEndpoint reports whether nodes reach the API through this control plane alone, though there are others.
func IsOnlyEndpoint(f *cluster.Facts, m *cluster.Machine) (address string, alone bool) {
	isPeer := func(n kube.Node) bool { return n.ControlPlane && n.Name != m.Name }
	routes := f.DependOn(m)
	if len(routes) == 0 || !slices.ContainsFunc(f.Nodes, isPeer) {
		return "", false
	}
	return routes[0].Address, true
}
