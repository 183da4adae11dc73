package join

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"sigs.k8s.io/yaml"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// ReadSetups reads how the joining hosts are set up, and as many control planes as it takes to tell how they should be.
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
// take that of the default route, which may well lead away from the cluster.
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
		} else if ips == nil { // without the leading family it could not reach the API
			return nil
		}
	}
	return ips
}

// peerAddresses are a control plane's in the cluster, one of each family, the leading one first.
func peerAddresses(f *cluster.Facts) (addresses []string) {
	for _, peer := range f.APIServers() {
		node, _ := f.Node(peer.Name)
		for _, address := range node.Addresses {
			if ip, err := netip.ParseAddr(address); err == nil && !slices.ContainsFunc(addresses, func(a string) bool { return sameFamily(a, address) }) {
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

// kubeletSettings are those that the configuration gives a machine, on top of the cluster's.
func kubeletSettings(f *cluster.Facts, m *cluster.Machine) config.Kubelet {
	settings := config.Kubelet{}
	maps.Copy(settings, f.Config.Kubelet)
	maps.Copy(settings, m.Kubelet)
	return settings
}

// HostTemplate is how a newcomer's host should be set up.
func (j *Facts) HostTemplate(m *cluster.Machine) prepare.Template {
	kubelet := map[string]any{}
	_ = yaml.Unmarshal(j.kubeletConfig, &kubelet) // kubeadm will name what is wrong with it
	maps.Copy(kubelet, kubeletSettings(j.Cluster, m))
	template := prepare.Template{
		Cgroupfs: kubelet["cgroupDriver"] == "cgroupfs", Swap: kubelet["failSwapOn"] == false,
		IPv6: j.Cluster.Kubeadm.Network().HasIPv6(), ImageMirrors: j.Cluster.Config.Mirrors.Images, Proxy: runtimeProxy(j.Cluster, m),
	}
	if peers := j.Cluster.APIServers(); len(peers) > 0 {
		template.Peer, template.PeerArch = j.Setups[peers[0].Name], peers[0].Arch
	} else {
		template.Sandbox = prepare.FirstSandbox(j.Setups[m.Name], j.Cluster.Kubeadm.Version)
	}
	return template
}

// Preparation is what a newcomer's host lacks, as it was surveyed.
func (j *Facts) Preparation(m *cluster.Machine) []prepare.Task {
	if j.Setups[m.Name] == nil || j.peersProblem() != nil {
		return nil
	}
	return prepare.Tasks(j.State(m), j.HostTemplate(m))
}

// Share is what a new control plane, in the given state, lacks of what its peers have in common.
func (j *Facts) Share(m *cluster.Machine, state prepare.Host) prepare.Share {
	var peers []prepare.ControlPlane
	for _, peer := range j.Cluster.APIServers() {
		if node, _ := j.Cluster.Node(peer.Name); j.Setups[peer.Name] != nil && peer != m {
			// The endpoint stays what it is, even where it is the peer's own address.
			own := slices.DeleteFunc(slices.Clone(node.Addresses), func(a string) bool { return a == j.Cluster.Endpoint() })
			peers = append(peers, prepare.ControlPlane{Host: j.State(peer), Identity: etcdconf.Identity{Name: peer.Name, Addresses: own}})
		}
	}
	if len(peers) == 0 || state.Setup == nil || !m.Is(config.ControlPlane) {
		return prepare.Share{}
	}
	return prepare.ShareOf(prepare.ControlPlane{Host: state, Identity: etcdconf.Identity{Name: m.Name, Addresses: m.ClusterIPs()}}, peers)
}
