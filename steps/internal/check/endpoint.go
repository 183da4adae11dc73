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
			kind.Fix = "Put a load balancer or a virtual IP in front of the API servers, " +
				"then run `kwiz endpoint set HOST`."
			fs.Add(kind, address, "%s is a single point of failure: "+
				"nodes reach the API only through this control plane, and no other takes over", m.Name)
		}
	}
	for _, r := range f.Routes {
		if cluster.Inconclusive(r.Problem) {
			fs.Merge(finding.Unchecked, r.Node, "kwiz cannot test the endpoint from the node: %v", r.Problem)
		}
	}
	if f.LeaseProblem != nil {
		fs.Add(finding.Unchecked, f.Config.Name,
			"kwiz cannot read the node leases, so the Ready status may be out of date: %v", f.LeaseProblem)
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
		cause = fmt.Sprintf(" The endpoint leads only to %s, whose API server is down.", owner.Name)
		kind.Fix = fmt.Sprintf("Start the API server on %s again. "+
			"If %[1]s is permanently down, run `kwiz node remove %[1]s --dead`, which moves the endpoint.", owner.Name)
	} else if first.IsLocal() {
		kind.Fix = "Check the node's local proxy (nginx or haproxy) with `crictl ps -a` and `crictl logs`, " +
			"and the API servers that the proxy lists."
	}
	effect := "No kubelet that kwiz has read uses this endpoint, but kubeadm does, so a join will fail."
	isKubelets := func(r cluster.Route) bool { return r.File == host.KubeletConf }
	if kubelets := lists.Filter(routes, isKubelets); len(kubelets) > 0 {
		effect = fmt.Sprintf("The kubelets on %s cannot reach the API: their pods keep running, "+
			"but no pod starts or stops, and Kubernetes marks these nodes and their pods not ready.", nodesOf(kubelets))
	}
	fs.Add(kind, first.Address, "the endpoint does not answer from %s: %v.%s %s",
		nodesOf(routes), first.Problem, cause, effect)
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
