package cluster

import (
	"net/netip"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// SharedSANs lists the names that every API server is to answer to, beyond those of its Service:
// the endpoint, each control plane's names and addresses, and the extras of kubeadm, the configuration and the request.
func (f *Facts) SharedSANs(asked []string) []string {
	names := []string{f.Endpoint()}
	for _, m := range f.ControlPlanes() {
		node, _ := f.Node(m.Name)
		names = slices.Concat(names, []string{m.Name, m.APIServer().Flag("advertise-address")}, node.Addresses)
		// A forwarded port, or a name that SSH alone knows, means nothing to others.
		if address, err := netip.ParseAddr(m.Address); err == nil && !address.IsLoopback() {
			names = append(names, m.Address)
		}
	}
	return slices.DeleteFunc(pki.Union(names, f.Kubeadm.SANs, f.Config.Certs.ExtraSANs, asked), func(name string) bool { return config.CheckSAN(name) != nil })
}

// SANs lists all that the certificate of a machine's API server is to have, besides what it has.
func (f *Facts) SANs(m *Machine, asked []string) []string {
	return pki.Union(f.Kubeadm.ServiceNames(m.APIServer()), f.SharedSANs(asked))
}

// SANsAfter keeps a list of the API servers' names current, if it is one that has the address of every control plane.
func (f *Facts) SANsAfter(list []string, t Turnover) []string {
	staying := slices.DeleteFunc(f.ControlPlanes(), func(m *Machine) bool { return slices.Contains(t.Joining, m) || slices.Contains(t.Leaving, m) })
	listed := func(m *Machine) bool { return slices.Contains(list, f.Aliases(m)[0]) }
	if slices.ContainsFunc(staying, func(m *Machine) bool { return !listed(m) }) || !slices.ContainsFunc(slices.Concat(staying, t.Leaving), listed) {
		return list
	}
	list = slices.Clone(list)
	for _, m := range t.Leaving {
		list = slices.DeleteFunc(list, func(name string) bool { return slices.Contains(f.Aliases(m), name) && !slices.Contains(loopback, name) })
	}
	for _, m := range t.Joining {
		list = append(list, f.Aliases(m)...)
	}
	return lists.Distinct(list)
}
