package cluster

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/kube"
)

// Vitals counts the healthy members, API servers and nodes as they are now.
func (s *Survey) Vitals(ctx context.Context) []event.Gauge {
	if s = s.Current(); s == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*s.Timeouts.Request)
	defer cancel()
	var (
		members etcd.Members
		asking  sync.WaitGroup
		serving atomic.Int64
	)
	if s.Etcd != nil {
		asking.Go(func() { members, _ = s.Etcd.Members(ctx) })
	}
	nodes, known := s.recentNodes(ctx)
	for _, server := range s.servers(nodes) {
		asking.Go(func() {
			if s.API.Ready(ctx, server) == nil {
				serving.Add(1)
			}
		})
	}
	asking.Wait()
	gauges := Gauges(members, int(serving.Load()), nodes)
	if members == nil {
		_, gauges[0].Total = s.Facts.Etcd.Voters()
	}
	if !known {
		MarkUnknown(gauges, "nodes")
	}
	return gauges
}

// nodeCache is the nodes as they were last listed for the vitals.
type nodeCache struct {
	sync.Mutex
	list  []kube.Node
	stale time.Time
	lost  bool // the last listing failed
}

// recentNodes lists a larger cluster's nodes less often, so that the load on the API is the same at any size.
func (s *Survey) recentNodes(ctx context.Context) (_ []kube.Node, known bool) {
	const perNode = 20 * time.Millisecond
	s.nodes.Lock()
	defer s.nodes.Unlock()
	if s.nodes.list == nil {
		s.nodes.list, s.nodes.stale = s.Facts.Nodes, s.Facts.Time.Add(time.Duration(len(s.Facts.Nodes))*perNode)
	}
	if s.API != nil && !time.Now().Before(s.nodes.stale) {
		fresh, err := s.reportingNodes(ctx)
		if s.nodes.lost = err != nil; err == nil {
			s.nodes.list, s.nodes.stale = fresh, time.Now().Add(time.Duration(len(fresh))*perNode)
		}
	}
	return s.nodes.list, !s.nodes.lost
}

// reportingNodes lists the nodes. One whose lease has expired is not Ready, whatever its Node says.
func (s *Survey) reportingNodes(ctx context.Context) ([]kube.Node, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	nodes, err := s.API.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	leases, _ := s.API.NodeLeases(ctx) // without them, the Nodes are all there is to go by
	for i, node := range nodes {
		if lease, found := leases[node.Name]; found && lease.End.Before(s.API.Now()) {
			nodes[i].Problem = "the kubelet has stopped renewing its Lease"
		}
	}
	return nodes, nil
}

// MarkUnknown marks a gauge as one that cannot be read now.
func MarkUnknown(gauges []event.Gauge, name string) {
	for i, g := range gauges {
		if g.Name == name {
			gauges[i].Healthy, gauges[i].Unknown = 0, true
		}
	}
}

func (s *Survey) servers(nodes []kube.Node) (servers []kube.Server) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, node := range nodes {
		if m := s.Facts.Machines[node.Name]; node.ControlPlane && m != nil && m.WasRead() {
			servers = append(servers, s.serverOf(m, node))
		}
	}
	return servers
}

// serverOf also finds the API server of a control plane that has joined since the survey.
func (s *Survey) serverOf(m *Machine, node kube.Node) kube.Server {
	server := s.Server(m, m.Facts)
	if !m.RunsAPIServer() && len(node.Addresses) > 0 {
		server.Address = net.JoinHostPort(node.Addresses[0], s.Facts.APIServers()[0].APIServer().Port())
	}
	return server
}

// Gauges sums up a cluster's health, given how many API servers are ready.
func Gauges(members etcd.Members, serving int, nodes []kube.Node) []event.Gauge {
	voters, api := event.Gauge{Name: "etcd"}, event.Gauge{Name: "API", Healthy: serving}
	ready := event.Gauge{Name: "nodes", Total: len(nodes)}
	voters.Healthy, voters.Total = members.Voters()
	for _, node := range nodes {
		if node.ControlPlane {
			api.Total++
		}
		if node.Ready() {
			ready.Healthy++
		}
	}
	if len(nodes) == 0 {
		return []event.Gauge{voters}
	}
	api.Total = max(api.Total, serving)
	return []event.Gauge{voters, api, ready}
}
