package join

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// RoutedIPs are the addresses from which a host reaches the cluster. Left to itself, the kubelet would
// take the address of the default route, which may well lead away from the cluster.
func RoutedIPs(f *cluster.Facts, m *cluster.Machine, setup *host.Setup) (ips []string) {
	if setup == nil {
		return nil
	}
	// The configured address is the right one only if kwiz reaches the other nodes on the cluster's own network too.
	sameNetwork := slices.ContainsFunc(f.APIServers(), func(peer *cluster.Machine) bool {
		node, _ := f.Node(peer.Name)
		return slices.Contains(node.Addresses, peer.Address)
	})
	for _, peer := range peerAddresses(f) {
		if sameNetwork && sameFamily(m.Address, peer) && slices.Contains(m.Addresses, m.Address) {
			ips = append(ips, m.Address)
		} else if own := setup.Routes[peer]; own != "" {
			ips = append(ips, own)
		} else if ips == nil { // without the primary family the host could not reach the API
			return nil
		}
	}
	return ips
}

// peerAddresses are node addresses of the control planes: one of each IP family, the primary family first.
func peerAddresses(f *cluster.Facts) (addresses []string) {
	for _, peer := range f.APIServers() {
		node, _ := f.Node(peer.Name)
		for _, address := range node.Addresses {
			hasFamily := slices.ContainsFunc(addresses, func(a string) bool { return sameFamily(a, address) })
			if ip, err := netip.ParseAddr(address); err == nil && !hasFamily {
				addresses = append(addresses, ip.WithZone("").String())
			}
		}
	}
	return addresses
}

func sameFamily(a, b string) bool {
	x, _ := netip.ParseAddr(a)
	y, _ := netip.ParseAddr(b)
	return x.BitLen() == y.BitLen()
}

// tryRoutes sets ClosedRoutes. A node must reach the API servers and the endpoint, unless that is empty,
// and they must reach its kubelet.
func (j *Facts) tryRoutes(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine, endpoint string) {
	type route struct {
		joining, from *cluster.Machine
		address       string
		obstacle      error
	}
	var routes []*route
	serving := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool { return m.APIProblem == nil })
	for _, m := range lists.Filter(joining, func(m *cluster.Machine) bool { return j.Setups[m.Name] != nil }) {
		isEndpoint := func(peer *cluster.Machine) bool { return peer.APIServer().Address() == endpoint }
		if name, port, err := net.SplitHostPort(endpoint); err == nil && !slices.ContainsFunc(serving, isEndpoint) {
			address := net.JoinHostPort(cmp.Or(j.Inherited[m.Name].Hosts.Address, name), port)
			routes = append(routes, &route{joining: m, from: m, address: address})
		}
		for _, peer := range serving {
			routes = append(routes, &route{joining: m, from: m, address: peer.APIServer().Address()})
			if ips := m.ClusterIPs(); len(ips) > 0 {
				routes = append(routes, &route{joining: m, from: peer, address: net.JoinHostPort(ips[0], "10250")})
			}
		}
	}
	cluster.Each(routes, func(r *route) { r.obstacle = tryConnect(ctx, s, r.from, r.address) })
	j.ClosedRoutes = map[string][]string{}
	for _, r := range routes {
		// There is no kubelet yet, so a refusal at its port shows that the route is open.
		if r.obstacle != nil && (r.from == r.joining || !errors.Is(r.obstacle, syscall.ECONNREFUSED)) {
			closed := fmt.Sprintf("%s to %s (%v)", r.from.Name, r.address, r.obstacle)
			j.ClosedRoutes[r.joining.Name] = append(j.ClosedRoutes[r.joining.Name], closed)
		}
	}
}

// tryConnect returns the network's error for a connection from a host. It ignores a failure of SSH itself.
func tryConnect(ctx context.Context, s *cluster.Survey, from *cluster.Machine, address string) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	conn, err := s.Host(from).Dial(ctx, address)
	if failed, is := errors.AsType[*net.OpError](err); is {
		return failed.Err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return errors.New("no answer")
	}
	if err == nil {
		_ = conn.Close()
	}
	return nil
}
