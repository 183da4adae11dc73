package create

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// planCluster turns the survey of the hosts, which must all have been read, into that of the cluster that they are
// to become, with no node in it yet. Any cluster that they have been part of is ignored.
func planCluster(ctx context.Context, s *cluster.Survey, n *Bootstrap) (err error) {
	s.MarkNotYetCreated()
	for _, m := range n.Machines {
		m.Foreign = m.RunsAPIServer()
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	if n.Version.IsZero() {
		if n.Version, err = stableRelease(ctx, s, n.First); err != nil {
			return err
		}
	}
	chooseAddresses(ctx, s, n)
	if err := Design(s.Facts, n); err != nil {
		return err
	}
	if blueprint.FamilyOf(n.Endpoint.Host) == "" {
		n.EndpointAddresses, _ = s.Host(n.First).Resolve(ctx, n.Endpoint.Host) // no address is a finding
	}
	plugins, _ := s.Host(n.First).List(ctx, "/etc/cni/net.d") // only for a warning
	isConfig := func(name string) bool { return strings.Contains(name, ".conf") || strings.HasSuffix(name, ".json") }
	n.HasNetwork = slices.ContainsFunc(plugins, isConfig)
	return nil
}

// stableRelease is the mirror's stable release or, failing that, the version of the kubeadm on the machine.
func stableRelease(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (v release.Version, err error) {
	if m.Downloader {
		v, err = s.Host(m).Stable(ctx, m.Facts, s.Facts.Config.Mirrors.Kubernetes)
	}
	if err != nil || !m.Downloader {
		v = mirror.Stable(ctx, s.Facts.Config.Mirrors.Kubernetes)
	}
	if !release.IsSupported(v) {
		return newestSupported(ctx, s, m)
	}
	if v = cmp.Or(v, m.Binary(host.Kubeadm).Version); v.Compare(release.Oldest) >= 0 {
		return v, nil
	}
	if err != nil {
		return v, fmt.Errorf(
			"cannot read the stable release from mirrors.kubernetes: %w; choose a version with --version", err)
	}
	return v, errors.New("mirrors.kubernetes lists no stable release; choose a version with --version")
}

// newestSupported is the default where the mirror's stable release is newer than kwiz.
func newestSupported(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (release.Version, error) {
	v, err := s.Host(m).Latest(ctx, m.Facts, s.Facts.Config.Mirrors.Kubernetes, release.Newest)
	if err != nil || v.IsZero() {
		return v, fmt.Errorf("the stable release is newer than kwiz supports, and %s finds no release of v1.%d; "+
			"choose a version with --version", m.Name, release.Newest.Minor)
	}
	return v, nil
}

// Design fills in the defaults that follow from the version and the hosts' addresses, and sets f.Kubeadm.
func Design(f *cluster.Facts, n *Bootstrap) (err error) {
	n.EtcdVersion = cmp.Or(n.EtcdVersion, release.Of(n.Version).Etcd)
	n.Endpoint = cmp.Or(n.Endpoint, blueprint.Endpoint{Host: nodeIP(n.First), Port: blueprint.APIPort})
	n.EndpointAddresses = []string{n.Endpoint.Host}

	sans := f.Config.Certs.ExtraSANs
	for _, m := range lists.Filter(n.Machines, cluster.HasControlPlaneRole) {
		sans = slices.Concat(sans, []string{m.Name, m.Address}, m.NodeIPs)
	}
	sans = lists.Distinct(strings.Fields(strings.ToLower(strings.Join(sans, " "))))
	c := kubeadm.NewCluster{
		Version: n.Version, Endpoint: n.Endpoint.String(), Pods: n.Pods.String(), Services: n.Services.String(),
		SANs: lists.Filter(sans, func(name string) bool { return config.CheckSAN(name) == nil }),
		Etcd: blueprint.ExternalEtcd(lists.Map(n.Members, asMember)),
	}
	c.Flags, c.Mounts = n.APIServer()
	f.Kubeadm, err = c.Config()
	return err
}

// chooseAddresses gives every machine its NodeIPs, in the survey's configuration too.
// The IP families are those of the spec's ranges, or else those of the first control plane.
func chooseAddresses(ctx context.Context, s *cluster.Survey, n *Bootstrap) {
	families := n.Families()
	if families == nil {
		families = familiesOf(n.First)
	}
	n.Pods = blueprint.Pods.Or(n.Pods, families)
	n.Services = blueprint.Services.Or(n.Services, families)

	choose := func(m, peer *cluster.Machine) {
		inFamily := func(family blueprint.Family) string { return addressOf(ctx, s, m, peer, family) }
		m.NodeIPs = lists.Without(lists.Map(families, inFamily), "")
	}
	others := lists.Without(n.Machines, n.First)
	choose(n.First, cmp.Or(cmp.Or(others...), n.First))
	cluster.Each(others, func(m *cluster.Machine) { choose(m, n.First) })

	cfg := *s.Facts.Config
	cfg.Hosts = lists.Map(n.Machines, func(m *cluster.Machine) config.Host { return m.Host })
	s.Facts.Config = &cfg
}

func familiesOf(m *cluster.Machine) []blueprint.Family {
	switch {
	case len(m.NodeIPs) > 0:
		return lists.Map(m.NodeIPs, blueprint.FamilyOf)
	case slices.Contains(m.Addresses, m.Address):
		return []blueprint.Family{blueprint.FamilyOf(m.Address)}
	case len(candidates(m, blueprint.IPv4)) == 0 && len(candidates(m, blueprint.IPv6)) > 0:
		return []blueprint.Family{blueprint.IPv6}
	}
	return []blueprint.Family{blueprint.IPv4}
}

// candidates is the machine's configured address of a family or, without one, all that it has.
func candidates(m *cluster.Machine, family blueprint.Family) []string {
	inFamily := func(address string) bool { return blueprint.FamilyOf(address) == family }
	if configured := lists.Filter(m.NodeIPs, inFamily); len(configured) > 0 {
		return configured
	}
	if inFamily(m.Address) && slices.Contains(m.Addresses, m.Address) {
		return []string{m.Address}
	}
	return lists.Filter(m.Addresses, inFamily)
}

// addressOf chooses, among several candidates, the one that the machine's name resolves to, or that leads to the peer.
func addressOf(ctx context.Context, s *cluster.Survey, m, peer *cluster.Machine, family blueprint.Family) string {
	own := candidates(m, family)
	if len(own) < 2 {
		return cmp.Or(own...)
	}
	var hints []string
	if blueprint.FamilyOf(m.Address) == "" {
		hints, _ = s.Host(m).Resolve(ctx, m.Address) // the name may be only an SSH alias
	}
	if to := candidates(peer, family); peer != m && len(to) > 0 {
		if setup, err := s.Host(m).Setup(ctx, to[:1], nil); err == nil {
			hints = append(hints, setup.Routes[to[0]])
		}
	}
	hints = lists.Filter(hints, func(hint string) bool { return slices.Contains(own, hint) })
	return cmp.Or(cmp.Or(hints...), own[0])
}

// nodeIP is the machine's primary address. Without any, which is a finding, its name stands in.
func nodeIP(m *cluster.Machine) string { return cmp.Or(cmp.Or(m.NodeIPs...), m.Name) }
