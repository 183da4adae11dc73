package join

import (
	"context"
	"errors"
	"fmt"
	"net"
	"syscall"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
)

// tryRoutes finds the routes between each joining host and the control planes that a node needs, and that are closed.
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

// tryConnect returns what the network has against a connection. Trouble with SSH itself says nothing of that.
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
