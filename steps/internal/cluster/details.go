package cluster

import (
	"context"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"kwiz/steps/config"
	"kwiz/steps/internal/kube"
)

// ReadLoads adds what runs on the nodes, and all that bears on its leaving. A failure becomes the APIProblem.
func (s *Survey) ReadLoads(ctx context.Context, nodes []string, filter kube.Filter) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	if s.Loads = nil; len(nodes) == 0 {
		return
	}
	if s.Scene, s.APIProblem = s.API.SchedulingState(ctx, filter.ChunkSize); s.APIProblem == nil {
		s.Loads, s.APIProblem = s.API.PodsByNode(ctx, s.Scene, nodes, filter)
	}
	if s.APIProblem == nil {
		s.Scene.Objections = s.API.DryRunEvictions(ctx, s.Loads)
	}
}

// ReadEndpoint adds the addresses behind the endpoint, as a control plane sees them, and where kube-proxy looks for it.
func (s *Survey) ReadEndpoint(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	s.ProxyConfig, s.APIProblem = s.API.ReadIfAny(ctx, kube.ProxyConfig)
	s.EndpointAddresses = []string{s.Endpoint()}
	if _, err := netip.ParseAddr(s.Endpoint()); err == nil {
		return
	}
	if addresses, err := s.Host(s.ControlPlanes()[0]).Resolve(ctx, s.Endpoint()); err == nil && len(addresses) > 0 {
		s.EndpointAddresses = addresses
	}
}

// ReadHeartbeats adds when the nodes last renewed their leases.
func (s *Survey) ReadHeartbeats(ctx context.Context, nodes []string) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	s.Heartbeats = map[string]kube.Heartbeat{}
	for _, node := range nodes {
		if s.APIProblem == nil {
			s.Heartbeats[node], s.APIProblem = s.API.Heartbeat(ctx, node)
		}
	}
	s.HeartbeatsRead = time.Now()
}

// ReadEtcdHosts adds the hosts that are configured for etcd, or that a member's peer URL names.
func (s *Survey) ReadEtcdHosts(ctx context.Context) {
	s.readHosts(ctx, s.configured(func(h config.Host) bool {
		_, isMember := s.Member(&Machine{Host: h})
		return isMember || h.Is(config.Etcd)
	}))
}

// ReadEtcdClients adds the ConfigMaps, besides kubeadm's, that name the machines' members. A failure becomes the APIProblem.
func (s *Survey) ReadEtcdClients(ctx context.Context, machines []*Machine) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	hostOf := map[string]string{}
	for _, m := range machines {
		member, _ := s.Member(m)
		for _, link := range member.ClientURLs {
			if u, err := url.Parse(link); err == nil && !IsLoopback(link) {
				hostOf[u.Host] = m.Name
			}
		}
	}
	if len(hostOf) == 0 {
		return
	}
	var mentions map[string][]kube.Setting
	mentions, s.APIProblem = s.API.Mentions(ctx, slices.Collect(maps.Keys(hostOf)))
	s.EtcdClients = map[string][]kube.Setting{}
	for _, address := range slices.Sorted(maps.Keys(mentions)) {
		others := slices.DeleteFunc(mentions[address], func(o kube.Setting) bool { return o.Name == kube.KubeadmConfig.Name })
		s.EtcdClients[hostOf[address]] = append(s.EtcdClients[hostOf[address]], others...)
	}
}

// ReadEtcdAuth adds whether members of 3.4 ask for users, which a certificate for etcd's root does not notice.
func (s *Survey) ReadEtcdAuth(ctx context.Context) {
	for i, member := range s.Etcd {
		if member.Healthy() && member.Version.Minor == 4 && !member.Auth {
			s.Etcd[i].Auth = s.EtcdClient.AuthEnabled(ctx, member)
		}
	}
}

// ReadAllHosts adds those that have not been read.
func (s *Survey) ReadAllHosts(ctx context.Context) { s.readHosts(ctx, s.Config.Hosts) }

// ReadDetails adds those of the machines that were read.
func (s *Survey) ReadDetails(ctx context.Context, machines []*Machine) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	each(machines, func(m *Machine) {
		if m.Facts != nil {
			if m.Details, m.Problem = s.Host(m).Details(ctx); m.Problem != nil {
				m.Facts = nil
			}
		}
	})
}
