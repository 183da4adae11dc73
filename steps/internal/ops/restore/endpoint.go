package restore

import (
	"cmp"
	"context"
	"net"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
)

// findLost takes the control planes and members that anything still tells of, less those that there will be.
func (r *Facts) findLost() {
	f, rec := r.Cluster, &r.Record
	old, names := rec.ControlPlanes, rec.Lost
	note := func(name string, controlPlane bool, addresses ...string) {
		names = slices.Concat(names, []string{name}, addresses)
		if controlPlane && len(addresses) > 0 {
			old = append(old, LostHost{name, addresses[0]})
		}
	}
	for _, n := range slices.Concat(r.Origin.Nodes, f.Nodes) {
		now, _ := f.Node(n.Name)
		if isUnlisted := now.ControlPlane && now.Ready() && f.Machines[n.Name] == nil; n.ControlPlane && !isUnlisted {
			note(n.Name, true, n.Addresses...)
		}
	}
	for _, h := range r.oldHosts() {
		note(h.Name, h.ControlPlane, h.Addresses...)
	}
	for _, m := range lists.Reject(f.Surveyed(), (*cluster.Machine).WasRead) {
		if m.Is(config.ControlPlane) || m.Is(config.Etcd) && r.Source != InPlace {
			note(m.Name, m.Is(config.ControlPlane), m.Address)
		}
	}
	peers := r.OldPeers
	if r.File != nil {
		peers = append(peers, r.File.Snapshot.Members.InitialCluster(""))
	}
	for _, name := range etcdconf.PeerHosts(strings.Join(peers, ",")) {
		note("", !r.External, name)
	}

	for _, m := range r.hosts() {
		own := etcdconf.Hosts(slices.Concat(m.Etcd().PeerURLs(), m.Etcd().ClientURLs())...)
		if b := r.blank(m); b != nil {
			own = append(own, b.Hostname, b.FQDN)
		}
		names = lists.Without(names, slices.Concat([]string{m.Name, m.Address}, m.Addresses, own)...)
	}
	if r.Source == InPlace { // members that the configuration does not list stay too
		for _, member := range f.Etcd {
			names = lists.Without(names, etcdconf.Hosts(member.PeerURLs...)...)
		}
	}
	rec.Lost, rec.ControlPlanes = lists.Reject(lists.Distinct(names), cluster.IsLoopbackName), nil
	for _, h := range old {
		sameAddress := func(other LostHost) bool { return other.Address == h.Address }
		if slices.Contains(rec.Lost, h.Address) && !slices.ContainsFunc(rec.ControlPlanes, sameAddress) {
			rec.ControlPlanes = append(rec.ControlPlanes, h)
		}
	}
}

func (r *Facts) oldHosts() []archive.Host {
	if r.File == nil || r.File.Backup == nil {
		return nil
	}
	return r.File.Backup.Hosts
}

// chooseEndpoint keeps the endpoint that the hosts use now. If that led only to lost hosts, it takes a control plane.
func (r *Facts) chooseEndpoint(ctx context.Context, s *cluster.Survey, wanted string, asItWas bool) {
	rec, first := &r.Record, r.apiAddress(r.Servers[0])
	_, port, _ := net.SplitHostPort(first)
	withPort := func(address string) string {
		if _, _, err := net.SplitHostPort(address); err != nil && address != "" {
			return net.JoinHostPort(strings.Trim(address, "[]"), port)
		}
		return address
	}
	var live string
	if asItWas {
		live = r.Cluster.Kubeadm.Endpoint
	}
	was := withPort(cmp.Or(rec.Endpoint, live, r.endpointOnHosts(), r.Origin.Endpoint))
	if rec.Endpoint = withPort(wanted); rec.Endpoint == "" && was != "" && !r.isLost(ctx, s, was) {
		rec.Endpoint = was
	}
	rec.Endpoint = cmp.Or(rec.Endpoint, first)
	known := lists.Distinct(append(rec.OldEndpoints, was, withPort(r.Origin.Endpoint)))
	rec.OldEndpoints = lists.Without(known, rec.Endpoint)
}

// endpointOnHosts is the first that a kubeconfig names. Under kubespray, those name only loopback.
func (r *Facts) endpointOnHosts() string {
	var servers, inFiles []string
	for _, m := range r.Servers {
		if r.blank(m) == nil {
			servers = append(servers, kube.ServerIn(m.Files[host.AdminConf]))
			file := kubeadm.ParseFile(m.Files[host.KubeadmFile])
			inFiles = append(inFiles, file.Get(kubeadm.ClusterKind, "controlPlaneEndpoint"))
		}
	}
	for _, m := range lists.Without(r.nodes(), r.Servers...) {
		servers = append(servers, kube.ServerIn(m.Files[host.KubeletConf]))
	}
	server := cmp.Or(lists.Reject(servers, cluster.IsLoopback)...)
	return cmp.Or(strings.TrimSuffix(strings.TrimPrefix(server, "https://"), "/"), cmp.Or(inFiles...))
}

// isLost resolves a name on a worker if there is one, since a control plane may give it its own address.
func (r *Facts) isLost(ctx context.Context, s *cluster.Survey, address string) bool {
	name := hostOf(address)
	asked := cmp.Or(cmp.Or(lists.Without(r.nodes(), r.Servers...)...), r.Servers[0])
	addresses := s.Resolve(ctx, asked, name)
	if b := r.blank(asked); b != nil && addresses[0] == name && b.Templates()[0].EndpointIP != "" {
		addresses = []string{b.Templates()[0].EndpointIP}
	}
	return len(lists.Without(addresses, r.Record.Lost...)) == 0
}

func hostOf(address string) string {
	name, _, _ := net.SplitHostPort(address)
	return name
}

// apiAddress is the HOST:PORT of a machine's API server afterwards.
func (r *Facts) apiAddress(m *cluster.Machine) string {
	if b := r.blank(m); b != nil && b.ControlPlane != nil {
		address := cmp.Or(cmp.Or(b.NodeIPs()...), m.Address)
		return net.JoinHostPort(address, staticPod(b.ControlPlane, kubeadm.APIServer).Port())
	}
	return m.APIServer().Address()
}

// owner is the control plane whose own address the endpoint is, or nil.
func (r *Facts) owner() *cluster.Machine {
	isEndpoint := func(m *cluster.Machine) bool { return r.apiAddress(m) == r.Record.Endpoint }
	return cmp.Or(lists.Filter(r.Servers, isEndpoint)...)
}

// outdated lists a host's kubeconfigs that name a lost host or an old endpoint. Its own API server is neither.
func (r *Facts) outdated(state *host.State) []host.Reference {
	return lists.Filter(state.References, func(ref host.Reference) bool {
		address := strings.TrimSuffix(strings.TrimPrefix(ref.Server, "https://"), "/")
		isOwn := address == state.StaticPod(kubeadm.APIServer).Address() && !strings.HasSuffix(ref.File, "admin.conf")
		return !isOwn && r.Record.isOutdated(address)
	})
}

func (rec Record) isOutdated(address string) bool {
	isOld := slices.Contains(rec.Lost, hostOf(address)) || slices.Contains(rec.OldEndpoints, address)
	return isOld && address != rec.Endpoint && !cluster.IsLoopbackName(hostOf(address))
}

// toRepoint lists the nodes that have outdated kubeconfigs.
func (r *Facts) toRepoint() []*cluster.Machine {
	return lists.Filter(r.nodes(), func(m *cluster.Machine) bool {
		return r.blank(m) == nil && len(r.outdated(&m.State)) > 0
	})
}

// move is for the steps of package endpoint, with the machines of that survey.
func (r *Facts) move(s *cluster.Survey) endpoint.Move {
	mv := endpoint.Move{To: r.Record.Endpoint}
	if owner := r.owner(); owner != nil {
		mv.NewHost = s.Facts.Machines[owner.Name]
	}
	return mv
}
