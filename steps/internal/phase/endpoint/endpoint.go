// Package endpoint moves the address at which nodes reach the API.
package endpoint

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/prepare"
)

// Facts is where the endpoint leads.
type Facts struct {
	Cluster     *cluster.Facts
	Addresses   []string // behind the endpoint, as a control plane resolves it
	ProxyConfig []byte   // kube-proxy's kubeconfig, if there is a kube-proxy
}

// Read reads them. Its error is the API's.
func Read(ctx context.Context, s *cluster.Survey) (_ *Facts, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	name := s.Facts.Endpoint()
	e := &Facts{Cluster: s.Facts, Addresses: []string{name}}
	if _, err := netip.ParseAddr(name); err != nil {
		if addresses, err := s.Host(s.Facts.APIServers()[0]).Resolve(ctx, name); err == nil && len(addresses) > 0 {
			e.Addresses = addresses
		}
	}
	e.ProxyConfig, err = s.API.ReadIfAny(ctx, kube.ProxyConfig)
	return e, err
}

// Move is a change of the address at which nodes reach the API.
type Move struct {
	From    []string         // the names and addresses that are not to be used any more
	Lost    []string         // those among them that will lead nowhere
	To      string           // HOST:PORT; empty if it is that of NewHost, which has yet to join
	NewHost *cluster.Machine // the control plane whose own address it is, if any
}

// Concerns reports whether a URL, or a bare name or address, must change.
func (mv Move) Concerns(server string) bool {
	return slices.Contains(mv.From, server) || slices.ContainsFunc(etcdconf.Hosts(server), func(h string) bool { return slices.Contains(mv.From, h) })
}

// References lists the kubeconfigs on a host that must change.
func (mv Move) References(f *host.Facts) []host.Reference {
	if f == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(f.References), func(r host.Reference) bool { return !mv.Concerns(r.Server) })
}

// Move finds whether anything reaches the API by way of the leaving machines alone, and where it is to
// go instead: to wanted, if that is given; else to the endpoint, if that stays; else to a survivor or a joining one.
func (e *Facts) Move(leaving, joining []*cluster.Machine, wanted string) (_ Move, needed bool) {
	staying := slices.DeleteFunc(e.Cluster.APIServers(), func(m *cluster.Machine) bool { return slices.Contains(leaving, m) })
	mv := Move{From: e.lostAddresses(leaving), Lost: e.lostAddresses(leaving)}
	if wanted != "" && len(e.Cluster.APIServers()) > 0 {
		name, port, err := net.SplitHostPort(wanted)
		if err != nil {
			name, port = wanted, e.Cluster.APIServers()[0].APIServer().Port()
		}
		mv.To = net.JoinHostPort(name, port)
		if name != e.Cluster.Endpoint() && !slices.Contains(mv.From, e.Cluster.Endpoint()) {
			mv.From = append(mv.From, e.Cluster.Endpoint())
		}
	}

	settings := []string{e.Cluster.Endpoint(), kube.ServerIn(e.Cluster.Discovery), kube.ServerIn(e.ProxyConfig)}
	needed = slices.ContainsFunc(settings, mv.Concerns) || slices.ContainsFunc(e.Cluster.Surveyed(), func(m *cluster.Machine) bool {
		return !slices.Contains(leaving, m) && len(mv.References(m.Facts)) > 0
	})
	// A move that was cut short goes on to where it was going.
	for _, server := range []string{"https://" + e.Cluster.Kubeadm.Endpoint, kube.ServerIn(e.Cluster.Discovery)} {
		if u, err := url.Parse(server); err == nil && u.Host != "" && !mv.Concerns(server) {
			mv.To = cmp.Or(mv.To, u.Host)
		}
	}
	if mv.To != "" {
		return mv, needed
	}
	if at := slices.IndexFunc(staying, func(m *cluster.Machine) bool { return m.APIProblem == nil }); at >= 0 {
		mv.To, mv.NewHost = staying[at].APIServer().Address(), staying[at]
	} else if len(joining) > 0 {
		mv.NewHost = joining[0]
	}
	return mv, needed
}

// lostAddresses leaves out the hosts' other addresses: a floating one moves on.
func (e *Facts) lostAddresses(leaving []*cluster.Machine) (lost []string) {
	for _, m := range leaving {
		if node, _ := e.Cluster.Node(m.Name); e.Cluster.IsControlPlane(m) {
			lost = slices.Concat(lost, node.Addresses, []string{m.Name, m.Address, m.APIServer().Flag("advertise-address")})
		}
	}
	if len(e.Addresses) > 0 && !slices.ContainsFunc(e.Addresses, func(a string) bool { return !slices.Contains(lost, a) }) {
		lost = append(lost, e.Cluster.Endpoint())
	}
	// A host may be reached from here by a forwarded port, but loopback is every host's own.
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lost))), func(a string) bool {
		return a == "" || a == "localhost" || net.ParseIP(a).IsLoopback()
	})
}

// Balanced reports whether nodes reach the API by way of something outside, which lists the API servers.
func (e *Facts) Balanced() bool {
	inside := func(address string) bool {
		ip, err := netip.ParseAddr(address)
		return err == nil && ip.IsLoopback() || slices.ContainsFunc(e.Cluster.Nodes, func(n kube.Node) bool { return slices.Contains(n.Addresses, address) })
	}
	floating := slices.ContainsFunc(e.Cluster.APIServers(), func(m *cluster.Machine) bool {
		return prepare.Announces(m.Facts, append([]string{e.Cluster.Endpoint()}, e.Addresses...))
	})
	// A name for several of the nodes is a balancer of a kind.
	return e.Cluster.Kubeadm.Endpoint != "" && !floating && (len(e.Addresses) > 1 && e.Cluster.Endpoint() != "localhost" || !slices.ContainsFunc(e.Addresses, inside))
}
