package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/op"
)

// moveEndpoint sends everything that reaches the API by way of a leaving host to the new endpoint.
func moveEndpoint(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	if len(c.turnover().Leaving) == 0 || f.Standalone {
		return nil
	}
	mv, needed := c.Endpoint.Move(c.Leaving, c.Joining, c.Departure.Endpoint)
	var joined []*cluster.Machine // earlier in this run, so that they have copied the old endpoint
	if !c.Departure.Dead {
		joined = c.pendingNodes()
	}
	staying := lists.Without(f.Surveyed(), c.Leaving...)
	servers := lists.Filter(staying, func(m *cluster.Machine) bool {
		return slices.Contains(f.APIServers(), m) || slices.Contains(joined, m) && m.Is(config.ControlPlane)
	})
	if !needed || len(servers) == 0 || mv.To == "" && mv.NewHost == nil {
		return nil
	}
	nodes := lists.Filter(staying, func(m *cluster.Machine) bool {
		return slices.Contains(joined, m) || len(mv.References(m.Facts)) > 0 && !m.Foreign
	})
	first, last := servers[0], servers[len(servers)-1]

	prepare := func(m *cluster.Machine) (steps []engine.Step) {
		if m == first {
			steps = append(steps, endpoint.ReachEndpoint(s, m, mv))
		}
		steps = append(steps, endpoint.CertifyEndpoint(s, m, mv))
		if m == last {
			steps = append(steps, endpoint.AnnounceEndpoint(s, m, mv))
		}
		return steps
	}
	repoint := func(m *cluster.Machine) engine.Step { return endpoint.RepointNode(s, m, mv) }
	record := func(m *cluster.Machine) (steps []engine.Step) {
		if m == first && c.Endpoint.ProxyConfig != nil && !c.Nodes.KubeProxyIsLocal {
			steps = append(steps, endpoint.RestartProxies(s))
		}
		steps = append(steps, endpoint.DecertifyEndpoint(s, m, mv))
		if m == last {
			steps = append(steps, endpoint.RecordEndpoint(s, mv))
		}
		return steps
	}
	return []op.Stage{
		op.PerHost("endpoint", "Prepare the new endpoint", op.InTurn, servers, prepare),
		op.Each("repoint", "Repoint the nodes", op.Together, nodes, repoint),
		op.PerHost("endpoint-moved", "Record the new endpoint", op.InTurn, servers, record),
	}
}
