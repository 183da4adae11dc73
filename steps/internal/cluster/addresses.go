package cluster

import (
	"context"
	"net/netip"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// Aliases are the addresses and names by which the cluster knows a machine.
func (f *Facts) Aliases(m *Machine) []string {
	node, _ := f.Node(m.Name)
	addresses := slices.Concat(node.Addresses, m.ClusterIPs())
	if len(addresses) == 0 {
		addresses = []string{m.Address}
	}
	short, _, _ := strings.Cut(m.Name, ".")
	return lists.Distinct(append(addresses, m.Name, short))
}

// OwnAddresses are a node's name and the addresses that go away with it. Its interfaces may have floating ones besides.
func (f *Facts) OwnAddresses(m *Machine) []string {
	node, _ := f.Node(m.Name)
	own := append([]string{m.Name, m.Address, m.APIServer().Flag("advertise-address")}, node.Addresses...)
	// A host may be reached from here by a forwarded port, but loopback is every host's own.
	return lists.Reject(lists.Distinct(own), IsLoopbackName)
}

// HasEndpoint reports whether the endpoint is the machine's own name or address, or a floating one that it has now.
func (f *Facts) HasEndpoint(m *Machine) bool {
	return slices.Contains(f.OwnAddresses(m), f.Endpoint()) || m.WasRead() && m.HasAddress(f.Endpoint())
}

// IsLoopback reports whether a URL leads to whichever host uses it.
func IsLoopback(url string) bool { return slices.ContainsFunc(etcdconf.Hosts(url), IsLoopbackName) }

// IsLoopbackName is IsLoopback for a host name or an IP address.
func IsLoopbackName(name string) bool {
	ip, _ := netip.ParseAddr(name)
	return name == "localhost" || ip.IsLoopback()
}

// Loopback lists the usual names of a host for itself.
var Loopback = []string{"localhost", "127.0.0.1", "::1"}

// DownloadProxy is the HTTP proxy for kwiz's own commands on hosts.
func DownloadProxy(cfg *config.Config) host.Proxy {
	return host.Proxy{HTTP: cfg.Proxy.HTTP, HTTPS: cfg.Proxy.HTTPS, Exempt: slices.Concat(cfg.Proxy.NoProxy, Loopback)}
}

// ClusterIPs are the addresses that a joining machine is to be known by: the configured ones, or else its RoutedIPs.
func (m *Machine) ClusterIPs() []string {
	if len(m.NodeIPs) > 0 {
		return m.NodeIPs
	}
	return m.RoutedIPs
}

// HasAddress reports whether one of the host's interfaces has the address.
func (m *Machine) HasAddress(address string) bool { return slices.Contains(m.Addresses, address) }

// ResolveEndpoint lists the endpoint's addresses as the machine sees them. Failing that, it lists its name.
func (s *Survey) ResolveEndpoint(ctx context.Context, m *Machine) []string {
	return s.Resolve(ctx, m, s.Facts.Endpoint())
}

// Resolve is ResolveEndpoint for any name.
func (s *Survey) Resolve(ctx context.Context, m *Machine, name string) []string {
	if _, err := netip.ParseAddr(name); err == nil || name == "localhost" {
		return []string{name}
	}
	ctx, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
	defer cancel()
	addresses, err := s.Host(m).Resolve(ctx, name)
	if err != nil || len(addresses) == 0 {
		return []string{name}
	}
	return addresses
}
