package cluster

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"sigs.k8s.io/yaml"

	"kwiz/steps/config"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/prepare"
)

// ReadSetups adds how the newcomers are set up, and as many control planes as it takes to tell how they should be.
func (s *Survey) ReadSetups(ctx context.Context, newcomers []*Machine) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	peers := s.ControlPlanes()
	s.SetupPaths = []string{prepare.RegistryDir}
	if len(peers) > 0 && slices.ContainsFunc(newcomers, (*Machine).IsPlane) {
		needed, mounted := prepare.ControlPlanePaths(peers[0].Facts)
		s.SetupPaths = slices.Concat(s.SetupPaths, needed, mounted)
	} else {
		peers = peers[:min(1, len(peers))]
	}
	strangers := slices.DeleteFunc(slices.Clone(newcomers), func(m *Machine) bool { return slices.Contains(peers, m) })
	read := func() {
		each(slices.Concat(peers, strangers), func(m *Machine) {
			if m.Facts != nil {
				m.Setup, m.SetupProblem = s.ReadSetup(ctx, m)
			}
		})
	}
	read()
	if len(peers) == 0 || peers[0].Setup == nil {
		return
	}
	s.KubeletConfig, s.APIProblem = s.API.ReadIfAny(ctx, kube.KubeletConfig)
	if dirs := prepare.RegistryDirs(peers[0].Setup); slices.ContainsFunc(dirs, func(dir string) bool { return !slices.Contains(s.SetupPaths, dir) }) {
		s.SetupPaths = append(s.SetupPaths, dirs...)
		read()
	}
}

// ReadSetup reads a machine's as it is now.
func (s *Survey) ReadSetup(ctx context.Context, m *Machine) (*host.Setup, error) {
	return s.Host(m).Setup(ctx, s.peerAddresses(), s.SetupPaths)
}

// peerAddresses are a control plane's in the cluster, one of each family, the leading one first.
func (f *Facts) peerAddresses() (addresses []string) {
	for _, peer := range f.ControlPlanes() {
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

// NodeIPs are the addresses that a joining machine is to be known by. Left to itself, the kubelet would
// take that of the default route, which may well lead away from the cluster.
func (f *Facts) NodeIPs(m *Machine) (ips []string) {
	if len(m.NodeIPs) > 0 || m.Setup == nil {
		return m.NodeIPs
	}
	// The configured address is the right one only if kwiz reaches the other nodes on the cluster's own network too.
	sameNetwork := slices.ContainsFunc(f.ControlPlanes(), func(peer *Machine) bool {
		node, _ := f.Node(peer.Name)
		return slices.Contains(node.Addresses, peer.Address)
	})
	for _, peer := range f.peerAddresses() {
		if sameNetwork && sameFamily(m.Address, peer) && slices.Contains(m.Addresses, m.Address) {
			ips = append(ips, m.Address)
		} else if own := m.Setup.Routes[peer]; own != "" {
			ips = append(ips, own)
		} else if ips == nil { // without the leading family it could not reach the API
			return nil
		}
	}
	return ips
}

// KubeletSettings are those that the configuration gives a machine, on top of the cluster's.
func (f *Facts) KubeletSettings(m *Machine) config.Kubelet {
	settings := config.Kubelet{}
	maps.Copy(settings, f.Config.Kubelet)
	maps.Copy(settings, m.Kubelet)
	return settings
}

// NodeModel is how a newcomer's host should be set up.
func (f *Facts) NodeModel(m *Machine) prepare.Template {
	kubelet := map[string]any{}
	_ = yaml.Unmarshal(f.KubeletConfig, &kubelet) // kubeadm will name what is wrong with it
	maps.Copy(kubelet, f.KubeletSettings(m))
	model := prepare.Template{
		Cgroupfs: kubelet["cgroupDriver"] == "cgroupfs", Swap: kubelet["failSwapOn"] == false,
		IPv6: f.Kubeadm.Network().HasIPv6(), ImageMirrors: f.Config.Mirrors.Images, Proxy: f.runtimeProxy(m),
	}
	if peers := f.ControlPlanes(); len(peers) > 0 {
		model.Peer, model.PeerArch = peers[0].Setup, peers[0].Arch
	} else {
		model.Sandbox = prepare.FirstSandbox(m.Setup, f.Kubeadm.Version)
	}
	return model
}

// Preparation is what a newcomer's host lacks, as it was surveyed.
func (f *Facts) Preparation(m *Machine) []prepare.Task {
	if m.Setup == nil || f.SetupProblem() != nil {
		return nil
	}
	return prepare.Tasks(m.Prepared(), f.NodeModel(m))
}

// SetupProblem says why the control planes cannot serve as a model.
func (f *Facts) SetupProblem() (err error) {
	for _, peer := range f.ControlPlanes() {
		err = errors.Join(err, peer.SetupProblem)
	}
	return err
}

// Prepared is the machine as far as preparing goes.
func (m *Machine) Prepared() prepare.Host { return prepare.Host{Setup: m.Setup, Facts: m.Facts} }

// Share is what a new control plane, in the given state, lacks of what its peers have in common.
func (f *Facts) Share(m *Machine, state prepare.Host) prepare.Share {
	var peers []prepare.ControlPlane
	for _, peer := range f.ControlPlanes() {
		if node, _ := f.Node(peer.Name); peer.Setup != nil && peer != m {
			// The endpoint stays what it is, even where it is the peer's own address.
			own := slices.DeleteFunc(slices.Clone(node.Addresses), func(a string) bool { return a == f.Endpoint() })
			peers = append(peers, prepare.ControlPlane{Host: peer.Prepared(), Identity: etcdconf.Identity{Name: peer.Name, Addresses: own}})
		}
	}
	if len(peers) == 0 || state.Setup == nil || !m.IsPlane() {
		return prepare.Share{}
	}
	return prepare.ShareOf(prepare.ControlPlane{Host: state, Identity: etcdconf.Identity{Name: m.Name, Addresses: f.NodeIPs(m)}}, peers)
}
