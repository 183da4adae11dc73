package create

import (
	"context"
	"slices"

	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
)

// settleAddresses gives every machine its NodeIPs, in the configuration too, where the cluster has no nodes
// to go by. The families are those of the spec's ranges, or else those that the founder is configured with.
func settleAddresses(ctx context.Context, s *cluster.Survey, n *Bootstrap) {
	families := n.Families()
	if families == nil {
		families = familiesOf(n.First)
	}
	n.Pods = blueprint.Pods.Or(n.Pods, families)
	n.Services = blueprint.Services.Or(n.Services, families)

	settle := func(m, peer *cluster.Machine) {
		var ips []string
		for _, family := range families {
			ips = append(ips, addressOf(ctx, s, m, peer, family))
		}
		m.NodeIPs = slices.DeleteFunc(ips, func(ip string) bool { return ip == "" })
	}
	others := slices.DeleteFunc(slices.Clone(n.Machines), func(m *cluster.Machine) bool { return m == n.First })
	settle(n.First, append(others, n.First)[0])
	cluster.Each(others, func(m *cluster.Machine) { settle(m, n.First) })

	cfg := *s.Facts.Config
	cfg.Hosts = nil
	for _, m := range n.Machines {
		cfg.Hosts = append(cfg.Hosts, m.Host)
	}
	s.Facts.Config = &cfg
}

func familiesOf(m *cluster.Machine) (families []blueprint.Family) {
	for _, ip := range m.NodeIPs {
		families = append(families, blueprint.FamilyOf(ip))
	}
	if families != nil {
		return families
	}
	if slices.Contains(m.Addresses, m.Address) {
		return []blueprint.Family{blueprint.FamilyOf(m.Address)}
	}
	if candidates(m, blueprint.IPv4) == nil && candidates(m, blueprint.IPv6) != nil {
		return []blueprint.Family{blueprint.IPv6}
	}
	return []blueprint.Family{blueprint.IPv4}
}

// candidates is the machine's configured address of a family or, without one, all that it has.
func candidates(m *cluster.Machine, family blueprint.Family) []string {
	of := func(addresses []string) []string {
		return slices.DeleteFunc(slices.Clone(addresses), func(a string) bool { return blueprint.FamilyOf(a) != family })
	}
	switch own := of(m.Addresses); {
	case len(of(m.NodeIPs)) > 0:
		return of(m.NodeIPs)
	case slices.Contains(own, m.Address):
		return []string{m.Address}
	case len(own) > 0:
		return own
	}
	return nil
}

// addressOf chooses among several the one that the machine's name stands for, or that leads to a peer.
func addressOf(ctx context.Context, s *cluster.Survey, m, peer *cluster.Machine, family blueprint.Family) string {
	own := candidates(m, family)
	if len(own) < 2 {
		return append(own, "")[0]
	}
	var hints []string
	if blueprint.FamilyOf(m.Address) == "" {
		hints, _ = s.Host(m).Resolve(ctx, m.Address) // it may be only an alias of ssh
	}
	if to := candidates(peer, family); peer != m && to != nil {
		if setup, err := s.Host(m).Setup(ctx, to[:1], nil); err == nil {
			hints = append(hints, setup.Routes[to[0]])
		}
	}
	return append(slices.DeleteFunc(hints, func(hint string) bool { return !slices.Contains(own, hint) }), own[0])[0]
}

// nodeIP is the leading one. Without any, which is a finding, the name stands in.
func nodeIP(m *cluster.Machine) string { return append(slices.Clone(m.NodeIPs), m.Name)[0] }
