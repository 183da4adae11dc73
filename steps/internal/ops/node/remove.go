package node

import (
	"slices"

	"kwiz/engine"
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
		leaveBalancer(e, c),
		leaveLocalProxies(e, c),
		moveEndpoint(e, c), // if nodes reach the API through a leaving host
		emptyNodes(e, c),
		removeFromHiera(e, c),
		updateEtcdServers(e, c),
		removeMembers(e, c),
		updateMembers(e, c),
		updateKubeadmFiles(e, c),
		UpdateNoProxy(e, c),
		removeNodes(e, c),
		updateConfiguration(e, c),
	)
}

// emptyNodes drains the leaving nodes. The pods and volumes of dead ones are released instead.
func emptyNodes(e *op.Env, c *Change) []op.Stage {
	if !c.Departure.Dead {
		return evict.Stages(e.Survey, c.Drain, c.leavingNodes())
	}
	release := func(m *cluster.Machine) engine.Step { return releasePods(e.Survey, m) }
	return []op.Stage{op.Each("release", "Release", op.Together, c.Cluster.Named(c.leavingNodes()...), release)}
}

// removeNodes runs kubeadm reset on the hosts that answer, and deletes their Nodes.
func removeNodes(e *op.Env, c *Change) []op.Stage {
	nodes := lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		_, exists := c.Cluster.Node(m.Name)
		return !c.Cluster.Standalone && (exists || m.HasNodeRole())
	})
	return []op.Stage{op.PerHost("remove", "Remove", op.Together, nodes, func(m *cluster.Machine) (steps []engine.Step) {
		if m.WasRead() && !m.Foreign { // another cluster's node only leaves the configuration
			steps = append(steps, step.Reset(e.Survey, m, c.Leaving))
		}
		return append(steps, step.DeleteNode(e.Survey, m.Name))
	})}
}
