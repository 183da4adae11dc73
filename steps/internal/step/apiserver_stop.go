package step

import (
	"context"
	"net/url"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// How long an API server that has closed its port gets for its requests in flight.
const (
	requestTimeout = time.Minute // its own default
	// Nodes with no other server must be back within their grace period, or they and their pods are marked not ready.
	endpointRequestTimeout = 15 * time.Second
)

// ShortenOutage goes with everything that may stop the machine's API server before stop is called. The server answers
// its requests in flight, and is then kept from waiting for its watches. Meanwhile the run evicts no ready pod.
func ShortenOutage(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	limit := requestTimeout
	if IsEndpoint(ctx, s, m) {
		limit = endpointRequestTimeout
	}
	stopped := s.API.BeginShutdown(ctx, m.Name)
	return Background(ctx, func(ctx context.Context) {
		defer stopped()
		err := s.Host(m).ForceAPIServerExit(ctx, m.APIServer().Port(), limit)
		if err != nil && ctx.Err() == nil {
			engine.Logf(ctx, "cannot watch the old API server, which may take 30 s longer to exit: %v", err)
		}
	})
}

// ShortenEtcdOutage is ShortenOutage for a stacked member whose API server may stay up, and has no other member.
func ShortenEtcdOutage(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	return Background(ctx, func(ctx context.Context) {
		members := m.APIServer().List("etcd-servers")
		if len(members) != 1 {
			return
		}
		if member, err := url.Parse(members[0]); err == nil && cluster.IsLoopbackName(member.Hostname()) {
			_ = s.Host(m).CloseEtcdWatches(ctx, member.Port()) // a failure only costs time
		}
	})
}

// CanStopAPIServer reports whether the machine's API server may be stopped, or is already. One whose clients have
// no other never is: if kwiz were killed, nothing would start it again, and no later run could read the cluster.
func CanStopAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
	return m.IsParked(kubeadm.APIServer) || apiServerCleanup.IsPending(ctx, m.Name) || hasPeer(ctx, s, m)
}

// hasPeer reports whether the clients of the machine's API server can move to another.
func hasPeer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
	if IsEndpoint(ctx, s, m) {
		return false
	}
	peer, _ := OtherAPIServer(ctx, s, m)
	return peer != ""
}

// StopAPIServer shuts the machine's API server down gracefully, until StartAPIServer or the run's end.
// Ask CanStopAPIServer first.
func StopAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if err := apiServerCleanup.Add(ctx, m.Name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	defer ShortenOutage(ctx, s, m)()
	if err := StopPods(ctx, s.Host(m), kubeadm.APIServer); err != nil {
		return err
	}
	MoveControllers(ctx, s, m)
	return KeepKubeletOnPeer(ctx, s, m)
}

// StopAPIServerBeforeEtcd is StopAPIServer ahead of a stacked member's stop. An API server that has lost its etcd keeps
// its port open and lets requests hang, so a load balancer or a floating address takes many seconds to leave it.
// It stays up where its clients have no other to go to, and then only kwiz leaves it.
func StopAPIServerBeforeEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if !s.Facts.HasStackedMember(m) {
		return nil
	}
	s.API.Avoid(m.Name)
	if !hasPeer(ctx, s, m) || s.Host(m).Stopped(ctx, "kubelet") {
		return nil
	}
	engine.Logf(ctx, "stopping the API server first, so that its clients move to another API server")
	return StopAPIServer(ctx, s, m)
}

// StartAPIServer undoes StopAPIServer, and does not wait for the API server.
func StartAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if err := s.Host(m).Unpark(ctx, kubeadm.APIServer); err != nil {
		return err
	}
	apiServerCleanup.Drop(ctx, m.Name)
	return nil
}

// IsEndpoint reports whether the cluster's endpoint leads to the machine's own address, and to no other.
func IsEndpoint(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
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
