// Package endpoint moves, hands over and tests the address at which nodes reach the API.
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
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// Facts is where the endpoint leads.
type Facts struct {
	Cluster     *cluster.Facts
	Addresses   []string // behind the endpoint, as a node resolves it
	ProxyConfig []byte   // kube-proxy's kubeconfig, if there is a kube-proxy

	Holders        map[string]host.Holders // by host; see ReadHolders
	HolderProblems map[string]error
	Users          []kube.Mention // see ReadUsers
	UsersProblem   error
}

// Read resolves the endpoint and reads kube-proxy's kubeconfig. Its error is the API's.
func Read(ctx context.Context, s *cluster.Survey) (_ *Facts, err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	e := &Facts{Cluster: s.Facts}
	// A control plane's /etc/hosts may give the name its own address.
	if workers := s.Facts.Workers(); len(workers) > 0 {
		e.Addresses = lists.Reject(s.ResolveEndpoint(ctx, workers[0]), cluster.IsLoopbackName)
	}
	if len(e.Addresses) == 0 {
		e.Addresses = s.ResolveEndpoint(ctx, s.Facts.APIServers()[0])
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

// concerns reports whether a URL, or a bare name or address, must change.
func (mv Move) concerns(server string) bool {
	isOld := func(name string) bool { return slices.Contains(mv.From, name) }
	return isOld(server) || slices.ContainsFunc(etcdconf.Hosts(server), isOld)
}

// References lists the kubeconfigs on a host that must change.
func (mv Move) References(f *host.Facts) []host.Reference {
	if f == nil {
		return nil
	}
	return mv.among(f.References)
}

// among picks the kubeconfigs that must change.
func (mv Move) among(references []host.Reference) []host.Reference {
	return lists.Filter(references, func(r host.Reference) bool { return mv.concerns(r.Server) })
}

// Move reports whether anything reaches the API only through the leaving machines, and picks the new endpoint:
// wanted, if it is given; else the present one, if it stays; else a control plane that stays or joins.
func (e *Facts) Move(leaving, joining []*cluster.Machine, wanted string) (_ Move, needed bool) {
	f, lost := e.Cluster, e.lostAddresses(leaving)
	mv := Move{From: lost, Lost: lost}
	if wanted != "" && len(f.APIServers()) > 0 {
		name, port, err := net.SplitHostPort(wanted)
		if err != nil {
			name, port = wanted, f.APIServers()[0].APIServer().Port()
		}
		mv.To = net.JoinHostPort(name, port)
		if name != f.Endpoint() {
			mv.From = append(slices.Clone(lost), f.Endpoint())
		}
	}

	settings := []string{f.Endpoint(), kube.ServerIn(f.Discovery), kube.ServerIn(e.ProxyConfig)}
	usesOld := func(m *cluster.Machine) bool { return !slices.Contains(leaving, m) && len(mv.References(m.Facts)) > 0 }
	needed = slices.ContainsFunc(settings, mv.concerns) || slices.ContainsFunc(f.Surveyed(), usesOld)
	// An interrupted move keeps its destination.
	for _, server := range []string{"https://" + f.Kubeadm.Endpoint, kube.ServerIn(f.Discovery)} {
		if u, err := url.Parse(server); err == nil && u.Host != "" && !mv.concerns(server) {
			mv.To = cmp.Or(mv.To, u.Host)
		}
	}
	if mv.To != "" {
		return mv, needed
	}
	staying := lists.Without(f.APIServers(), leaving...)
	if at := slices.IndexFunc(staying, func(m *cluster.Machine) bool { return m.APIProblem == nil }); at >= 0 {
		mv.To, mv.NewHost = staying[at].APIServer().Address(), staying[at]
	} else if len(joining) > 0 {
		mv.NewHost = joining[0]
	}
	return mv, needed
}

// lostAddresses lists what will lead nowhere. It leaves out the hosts' other addresses: a floating one moves.
func (e *Facts) lostAddresses(leaving []*cluster.Machine) (lost []string) {
	for _, m := range lists.Filter(leaving, e.Cluster.IsControlPlane) {
		lost = append(lost, e.Cluster.OwnAddresses(m)...)
	}
	if len(e.Addresses) > 0 && len(lists.Without(e.Addresses, lost...)) == 0 {
		lost = append(lost, e.Cluster.Endpoint())
	}
	return lists.Distinct(lost)
}

// Balanced reports whether nodes reach the API by way of something outside, which lists the API servers.
func (e *Facts) Balanced() bool {
	inside := func(address string) bool {
		ip, err := netip.ParseAddr(address)
		hasIt := func(n kube.Node) bool { return slices.Contains(n.Addresses, address) }
		return err == nil && ip.IsLoopback() || slices.ContainsFunc(e.Cluster.Nodes, hasIt)
	}
	floating := slices.ContainsFunc(e.Cluster.APIServers(), func(m *cluster.Machine) bool {
		return prepare.Announces(m.Facts, append([]string{e.Cluster.Endpoint()}, e.Addresses...))
	})
	roundRobin := len(e.Addresses) > 1 && e.Cluster.Endpoint() != "localhost" // a DNS name for several nodes
	return e.Cluster.Kubeadm.Endpoint != "" && !floating && (roundRobin || !slices.ContainsFunc(e.Addresses, inside))
}
