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

// IsLoopback reports whether a URL leads to whichever host uses it.
func IsLoopback(url string) bool { return slices.ContainsFunc(etcdconf.Hosts(url), isLoopbackName) }

func isLoopbackName(name string) bool {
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
	name := s.Facts.Endpoint()
	if _, err := netip.ParseAddr(name); err == nil {
		return []string{name}
	}
	addresses, err := s.Host(m).Resolve(ctx, name)
	if err != nil || len(addresses) == 0 {
		return []string{name}
	}
	return addresses
}
