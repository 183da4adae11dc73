package step

import (
	"context"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
)

// RequestGrace is how long an API server that has closed its port gets for its requests in flight.
const RequestGrace = 3 * time.Second

// ShortenOutage keeps the machine's API server from lingering, should it be stopped before
// the returned function is called. Where it is the nodes' endpoint, an outage longer than
// their grace period would have every node and pod marked not ready.
func ShortenOutage(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	s.API.Avoid(m.Name)
	return Background(ctx, func(ctx context.Context) {
		if err := s.Host(m).ForceAPIServerExit(ctx, m.APIServer().Port(), RequestGrace); err != nil && ctx.Err() == nil {
			engine.Logf(ctx, "cannot watch the old API server, which may take 30 s longer to go: %v", err)
		}
	})
}

// OtherAPIServer is the URL of a ready API server on another control plane, or empty if there is no other.
func OtherAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (url string, err error) {
	for _, peer := range s.Facts.APIServers() {
		if peer == m {
			continue
		}
		server := s.Server(peer, peer.Facts)
		if err = s.API.Ready(ctx, server); err == nil {
			return "https://" + server.Address, nil
		}
		err = engine.NotYet("no other API server is ready; %s: %v", peer.Name, err)
	}
	return "", err
}
