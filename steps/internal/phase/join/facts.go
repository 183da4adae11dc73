// Package join makes hosts into nodes: it prepares them as their peers are, and runs kubeadm join.
package join

import (
	"context"
	"errors"
	"net"
	"slices"

	"golang.org/x/sync/errgroup"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/phase/inherit"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/prepare"
)

// Facts is how the joining hosts are set up, and how the cluster's nodes are. The maps are by host.
type Facts struct {
	Cluster  *cluster.Facts
	Binaries supply.Facts

	Setups        map[string]*host.Setup  // of the joining hosts, and of the control planes that they are to be like
	Traits        map[string]*host.Traits // of the same hosts
	SetupProblems map[string]error
	ClosedRoutes  map[string][]string // between a joining host and the control planes
	setupPaths    []string            // of the files in a Setup
	lacked        map[string]prepare.Lacked

	// In a recovery there is no API to ask, and there may be no control plane to be like.
	Survivor      *cluster.Machine // a worker to be like in that case
	KubeletConfig []byte

	Replaced  *cluster.Machine // the node whose place the joining host takes, if any
	Inherited map[string]inherit.Settings

	NoKubeletConfig bool // the ConfigMap is missing, without which kubeadm joins no node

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
	if f.EtcdOnly || len(joining)+len(leaving) == 0 {
		return nil
	}
	pending, controlPlanes := lists.Filter(joining, f.NeedsNode), lists.Filter(joining, cluster.HasControlPlaneRole)
	var (
		reading  errgroup.Group
		peers    *inherit.Peers
		endpoint string
	)
	reading.Go(func() error { j.Binaries.Ask(ctx, s, pending, f.Kubeadm.Version, verify); return nil })
	reading.Go(func() (err error) { peers, endpoint, err = j.readPeers(ctx, s, joining); return err })
	// A control plane that has joined may still lack its peers' static pods.
	if unfinished := lists.Distinct(slices.Concat(pending, controlPlanes)); len(unfinished) > 0 {
		reading.Go(func() error { return j.ReadSetups(ctx, s, unfinished) })
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	if endpoint != "" {
		j.Inherited = peers.Settings(ctx)
		if name, _, _ := net.SplitHostPort(endpoint); len(leaving) > 0 || cluster.IsLoopbackName(name) {
			endpoint = ""
		}
		j.tryRoutes(ctx, s, pending, endpoint)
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

// readPeers reads the nodes that the joining hosts are to be like, and the endpoint at which those join.
// It returns neither if all have joined. Its error is the API's.
func (j *Facts) readPeers(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine,
) (_ *inherit.Peers, endpoint string, _ error) {
	f := s.Facts
	unfinished := lists.Filter(joining, func(m *cluster.Machine) bool {
		node, _ := f.Node(m.Name)
		return m.WasRead() && (f.NeedsNode(m) || node.Has(kube.Joining) || node.Unverified)
	})
	if len(unfinished) == 0 {
		return nil, "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	info, err := s.API.ReadIfAny(ctx, kube.ClusterInfo)
	if err != nil {
		return nil, "", err
	}
	endpoint = addressOf(joinServer(f, info))
	name, _, _ := net.SplitHostPort(endpoint)
	peers, err := inherit.ReadPeers(ctx, s, inherit.Request{Joining: unfinished, Replaced: j.Replaced, Endpoint: name})
	return peers, endpoint, err
}

// kubeletConfigOf is the KubeletConfiguration that the machine will run with.
func (j *Facts) kubeletConfigOf(m *cluster.Machine) []byte {
	text, _ := j.Inherited[m.Name].KubeletConfig(j.KubeletConfig) // kubeadm will name what is wrong with it
	return text
}

// ReadSetups reads the setup of the joining hosts and of one control plane, or of all if a control plane joins.
// Its error is the API's.
func (j *Facts) ReadSetups(ctx context.Context, s *cluster.Survey, joining []*cluster.Machine) (err error) {
	peers := j.peers()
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
	hasPeer := len(peers) > 0 && j.Setups[peers[0].Name] != nil
	if hasPeer {
		if paths := lists.Without(prepare.SettingsPaths(j.Setups[peers[0].Name]), j.setupPaths...); len(paths) > 0 {
			j.setupPaths = append(j.setupPaths, paths...)
			j.Setups, j.SetupProblems = cluster.ReadEach(ctx, s, hosts, read)
		}
	}
	if j.readTraits(ctx, s, hosts); !hasPeer {
		return nil
	}
	if j.readLacked(ctx, s, joining); s.Facts.APIProblem != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	j.KubeletConfig, err = s.API.ReadIfAny(ctx, kube.KubeletConfig)
	j.NoKubeletConfig = err == nil && len(j.KubeletConfig) == 0
	return err
}

func (j *Facts) readSetup(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (*host.Setup, error) {
	return s.Host(m).Setup(ctx, peerAddresses(s.Facts), j.setupPaths)
}

// State is the machine as it was read, for package prepare.
func (j *Facts) State(m *cluster.Machine) prepare.Host {
	return prepare.Host{Setup: j.Setups[m.Name], Facts: m.Facts}
}

// peers lists the nodes that the joining hosts are to be set up like.
func (j *Facts) peers() []*cluster.Machine {
	if servers := j.Cluster.APIServers(); len(servers) > 0 || j.Survivor == nil {
		return servers
	}
	return []*cluster.Machine{j.Survivor}
}

// peersProblem says why the control planes cannot serve as a template.
func (j *Facts) peersProblem() (err error) {
	for _, peer := range j.peers() {
		err = errors.Join(err, j.SetupProblems[peer.Name])
	}
	return err
}
