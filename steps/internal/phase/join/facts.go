// Package join makes hosts into nodes: it prepares them as their peers are, and runs kubeadm join.
package join

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"syscall"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/prepare"
)

// Facts is how the joining hosts are set up, and how the cluster's nodes are. The maps are by host.
type Facts struct {
	Cluster  *cluster.Facts
	Binaries supply.Facts

	Setups        map[string]*host.Setup // of the joining hosts, and of the control planes that they are to be like
	SetupProblems map[string]error
	ClosedRoutes  map[string][]string // between a joining host and the control planes
	setupPaths    []string            // of the files in a Setup
	kubeletConfig []byte

	// Installers such as kubespray lay nodes out in ways of their own. A new node copies a template node.
	WorkerTemplate   *cluster.Machine
	KubeletFiles     map[string]host.Files // what a joining host has in the place of its template's
	EtcdClient       *member.Client        // set if each control plane has a certificate for etcd in its own name
	ProxiedNodes     []string              // those that may have a local proxy to the API servers
	LocalProxies     map[string]*localproxy.Proxy
	KubeProxyIsLocal bool // kube-proxy looks for the API on its own node
}

// Read reads the facts for the hosts that join and the control planes that leave. Its error is the API's.
func (j *Facts) Read(ctx context.Context, s *cluster.Survey, joining, leaving []*cluster.Machine, verify bool) error {
	f := s.Facts
	joining = lists.Filter(joining, (*cluster.Machine).HasNodeRole)
	if f.Standalone || len(joining)+len(leaving) == 0 {
		return nil
	}
	pending, controlPlanes := lists.Filter(joining, f.NeedsNode), lists.Filter(joining, cluster.HasControlPlaneRole)
	j.Binaries.Ask(ctx, s, pending, f.Kubeadm.Version, verify)
	// A control plane that has joined may still lack its peers' static pods.
	if unfinished := lists.Distinct(slices.Concat(pending, controlPlanes)); len(unfinished) > 0 {
		if err := j.ReadSetups(ctx, s, unfinished); err != nil {
			return err
		}
		j.tryRoutes(ctx, s, pending)
	}
	if err := j.readProxiedNodes(ctx, s); err != nil {
		return err
	}
	if len(controlPlanes)+len(leaving) > 0 {
		// A proxy whose pod the API does not show is found if its host has been read anyway.
		joined := cluster.Names(lists.Filter(f.Surveyed(), f.Joined))
		j.readLocalProxies(ctx, s, slices.Concat(j.ProxiedNodes, joined)...)
	}
	if len(joining) > 0 {
		j.readTemplates(ctx, s, joining)
	}
	var err error
	if controlPlanes = lists.Filter(controlPlanes, f.NeedsNode); len(controlPlanes) > 0 && f.External() {
		j.EtcdClient, err = member.ReadClient(ctx, s, controlPlanes)
	}
	return err
}

// ReadSetups reads the setup of the joining hosts and of one control plane, or of all if a control plane joins.
// Its error is the API's.
func (j *Facts) ReadSetups(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) (err error) {
	peers := s.Facts.APIServers()
	j.setupPaths = []string{prepare.RegistryDir}
	if len(peers) > 0 && slices.ContainsFunc(joining, cluster.HasControlPlaneRole) {
		needed, mounted := prepare.ControlPlanePaths(peers[0].Facts)
		j.setupPaths = slices.Concat(j.setupPaths, needed, mounted)
	} else {
		peers = peers[:min(1, len(peers))]
	}
	hosts := lists.Distinct(slices.Concat(peers, joining))
	read := func(ctx context.Context, m *cluster.Machine) (*host.Setup, error) { return j.readSetup(ctx, s, m) }
	j.Setups, j.SetupProblems = cluster.ReadEach(ctx, s, hosts, read)
	for _, m := range hosts {
		m.RoutedIPs = RoutedIPs(s.Facts, m, j.Setups[m.Name])
	}
	if len(peers) == 0 || j.Setups[peers[0].Name] == nil {
		return nil
	}
	if dirs := lists.Without(prepare.RegistryDirs(j.Setups[peers[0].Name]), j.setupPaths...); len(dirs) > 0 {
		j.setupPaths = append(j.setupPaths, dirs...)
		j.Setups, j.SetupProblems = cluster.ReadEach(ctx, s, hosts, read)
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	j.kubeletConfig, err = s.API.ReadIfAny(ctx, kube.KubeletConfig)
	return err
}

func (j *Facts) readSetup(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (*host.Setup, error) {
	return s.Host(m).Setup(ctx, peerAddresses(s.Facts), j.setupPaths)
}

// State is the machine as it was read, for package prepare.
func (j *Facts) State(m *cluster.Machine) prepare.Host {
	return prepare.Host{Setup: j.Setups[m.Name], Facts: m.Facts}
}

// peersProblem says why the control planes cannot serve as a template.
func (j *Facts) peersProblem() (err error) {
	for _, peer := range j.Cluster.APIServers() {
		err = errors.Join(err, j.SetupProblems[peer.Name])
	}
	return err
}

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

// tryRoutes sets ClosedRoutes. A node must reach the API servers, and they must reach its kubelet.
func (j *Facts) tryRoutes(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) {
	type route struct {
		joining, from *cluster.Machine
		address       string
		obstacle      error
	}
	var routes []*route
	serving := lists.Filter(s.Facts.APIServers(), func(m *cluster.Machine) bool { return m.APIProblem == nil })
	for _, m := range lists.Filter(joining, func(m *cluster.Machine) bool { return j.Setups[m.Name] != nil }) {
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
