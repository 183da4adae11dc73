package cluster

import (
	"cmp"
	"net"
	"net/url"
	"slices"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// Move is a change of the address at which nodes reach the API.
type Move struct {
	From []string // the names and addresses that are not to be used any more
	Lost []string // those among them that will lead nowhere
	To   string   // HOST:PORT; empty if it is that of Heir, which has yet to join
	Heir *Machine // the control plane whose own address it is, if any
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
func (f *Facts) Move(leaving, joining []*Machine, wanted string) (_ Move, needed bool) {
	staying := slices.DeleteFunc(f.ControlPlanes(), func(m *Machine) bool { return slices.Contains(leaving, m) })
	mv := Move{From: f.lostAddresses(leaving), Lost: f.lostAddresses(leaving)}
	if wanted != "" && len(f.ControlPlanes()) > 0 {
		name, port, err := net.SplitHostPort(wanted)
		if err != nil {
			name, port = wanted, f.ControlPlanes()[0].APIServer().Port()
		}
		mv.To = net.JoinHostPort(name, port)
		if name != f.Endpoint() && !slices.Contains(mv.From, f.Endpoint()) {
			mv.From = append(mv.From, f.Endpoint())
		}
	}

	settings := []string{f.Endpoint(), kube.ServerIn(f.Discovery), kube.ServerIn(f.ProxyConfig)}
	needed = slices.ContainsFunc(settings, mv.Concerns) || slices.ContainsFunc(f.Surveyed(), func(m *Machine) bool {
		return !slices.Contains(leaving, m) && len(mv.References(m.Facts)) > 0
	})
	// A move that was cut short goes on to where it was going.
	for _, server := range []string{"https://" + f.Kubeadm.Endpoint, kube.ServerIn(f.Discovery)} {
		if u, err := url.Parse(server); err == nil && u.Host != "" && !mv.Concerns(server) {
			mv.To = cmp.Or(mv.To, u.Host)
		}
	}
	if mv.To != "" {
		return mv, needed
	}
	if at := slices.IndexFunc(staying, func(m *Machine) bool { return m.APIProblem == nil }); at >= 0 {
		mv.To, mv.Heir = staying[at].APIServer().Address(), staying[at]
	} else if len(joining) > 0 {
		mv.Heir = joining[0]
	}
	return mv, needed
}

// lostAddresses leaves out the hosts' other addresses: a floating one moves on.
func (f *Facts) lostAddresses(leaving []*Machine) (lost []string) {
	for _, m := range leaving {
		if node, _ := f.Node(m.Name); f.CountsAsPlane(m) {
			lost = slices.Concat(lost, node.Addresses, []string{m.Name, m.Address, m.APIServer().Flag("advertise-address")})
		}
	}
	if len(f.EndpointAddresses) > 0 && !slices.ContainsFunc(f.EndpointAddresses, func(a string) bool { return !slices.Contains(lost, a) }) {
		lost = append(lost, f.Endpoint())
	}
	// A host may be reached from here by a forwarded port, but loopback is every host's own.
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lost))), func(a string) bool {
		return a == "" || a == "localhost" || net.ParseIP(a).IsLoopback()
	})
}
