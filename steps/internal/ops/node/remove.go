package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// removeRunbook is kwiz node remove. It takes away everything that depends on a host before the host itself.
func removeRunbook(e *op.Env, c *Change) []op.Stage {
	return slices.Concat(
		confirmDeath(e, c), // --dead
		snapshotEtcd(e, c),
		removeStaleMembers(e, c),
		removeFromBalancer(e, c),
		removeFromLocalProxies(e, c),
		moveEndpoint(e, c), // if nodes reach the API through a leaving host
		emptyNodes(e, c),
		removeFromHiera(e, c),
		updateEtcdServers(e, c),
		removeMembers(e, c),
		updateMembers(e, c),
		updateKubeadmFiles(e, c),
		UpdateNoProxy(e, c),
		removeNodes(e, c),
		disallowOldHosts(e, c),
		updateConfiguration(e, c),
	)
}

// moveEndpoint gives a new endpoint to everything that reaches the API through a leaving host.
func moveEndpoint(e *op.Env, c *Change) []op.Stage {
	f := c.Cluster
	if len(c.controlPlanes().Leaving) == 0 || f.EtcdOnly {
		return nil
	}
	mv, needed := c.Endpoint.Move(c.Leaving, c.Joining, c.Departure.Endpoint)
	// A node that joins earlier in this run copies the old endpoint.
	joinsFirst := func(m *cluster.Machine) bool { return !c.Departure.Dead && slices.Contains(c.pendingNodes(), m) }
	servers := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		return slices.Contains(f.APIServers(), m) || joinsFirst(m) && m.Is(config.ControlPlane)
	})
	if !needed || len(servers) == 0 || mv.To == "" && mv.NewHost == nil {
		return nil
	}
	nodes := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		return joinsFirst(m) || len(mv.References(m.Facts)) > 0 && !m.Foreign
	})
	restartKubeProxy := c.Endpoint.ProxyConfig != nil && !c.JoinFacts.KubeProxyIsLocal
	return mv.Stages(e.Survey, servers, nodes, restartKubeProxy)
}

// emptyNodes drains the leaving nodes. The pods and volumes of dead ones are released instead.
func emptyNodes(e *op.Env, c *Change) []op.Stage {
	nodes := c.existingNodes(c.Leaving)
	if !c.Departure.Dead {
		return evict.Stages(e.Survey, c.Drain, nodes)
	}
	release := func(m *cluster.Machine) engine.Step { return releasePods(e.Survey, m) }
	return []op.Stage{op.Each("release", "Release", op.Together, c.Cluster.Named(nodes...), release)}
}

// removeNodes runs kubeadm reset on the hosts that answer, and deletes their Nodes.
func removeNodes(e *op.Env, c *Change) []op.Stage {
	nodes := lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		_, exists := c.Cluster.Node(m.Name)
		return !c.Cluster.EtcdOnly && (exists || m.HasNodeRole())
	})
	remove := func(m *cluster.Machine) (steps []engine.Step) {
		if m.WasRead() && !m.Foreign { // another cluster's node only leaves the configuration
			steps = append(steps, step.Reset(e.Survey, m, c.Leaving))
		}
		return append(steps, step.DeleteNode(e.Survey, m.Name))
	}
	return []op.Stage{op.PerHost("remove", "Remove", op.Together, nodes, remove)}
}
