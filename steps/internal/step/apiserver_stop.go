package step

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// StopAPIServer shuts the machine's API server down gracefully, ahead of its stacked member, until StartAPIServer or
// the run's end. One that has lost its etcd keeps its port open and lets requests hang, so a load balancer or a
// floating address takes many seconds to leave it. It stays up where its clients have no other to go to.
func StopAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if !s.Facts.HasStackedMember(m) || isEndpoint(ctx, s, m) {
		return nil
	}
	peer, _ := OtherAPIServer(ctx, s, m)
	if peer == "" || s.Host(m).Stopped(ctx, "kubelet") {
		return nil
	}
	if err := apiServerCleanup.Add(ctx, m.Name); err != nil {
		return err
	}
	engine.Logf(ctx, "stopping the API server first, so that its clients move to another API server")
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	defer ShortenOutage(ctx, s, m)()
	return StopPods(ctx, s.Host(m), kubeadm.APIServer)
}

// StartAPIServer undoes StopAPIServer, and does not wait for the API server.
func StartAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if err := s.Host(m).Unpark(ctx, kubeadm.APIServer); err != nil {
		return err
	}
	apiServerCleanup.Drop(ctx, m.Name)
	return nil
}

// isEndpoint reports whether the cluster's endpoint leads to the machine's own address, and to no other.
func isEndpoint(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
	own := []string{m.Name, m.Address, m.APIServer().Flag("advertise-address")}
	peers := lists.Filter(s.Facts.APIServers(), func(peer *cluster.Machine) bool { return peer.Name != m.Name })
	if len(peers) == 0 || slices.Contains(own, s.Facts.Endpoint()) {
		return true
	}
	addresses := s.ResolveEndpoint(ctx, peers[0]) // a control plane's /etc/hosts may give the name its own address
	return len(addresses) == 1 && slices.Contains(own, addresses[0])
}

var apiServerCleanup = DefineCleanup(Cleanup{
	Kind: "api-server", Title: "Start the API server on %s", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		return s.Host(s.Facts.Machines[name]).Unpark(ctx, kubeadm.APIServer)
	},
	Remains: HostShows(func(f *host.State) bool { return f.IsParked(kubeadm.APIServer) }),
})
