package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/credentials"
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
		leaveEndpointAndEtcd(e, c),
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
	mv, needed := c.endpointMove()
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
	return []op.Stage{op.Each("release", "Release pods and volumes", op.Together, c.Cluster.Named(nodes...), release)}
}

// leaveEndpointAndEtcd hands the endpoint over while the leaving API servers still have their etcd, and so can
// come back. An external member goes first, since one that is a static pod needs its kubelet to stop.
func leaveEndpointAndEtcd(e *op.Env, c *Change) []op.Stage {
	if c.Cluster.External() {
		return slices.Concat(removeMembers(e, c), handOverEndpoint(e, c))
	}
	return slices.Concat(handOverEndpoint(e, c), removeMembers(e, c))
}

// handOverEndpoint shows that a load balancer or a floating address works without the leaving hosts.
func handOverEndpoint(e *op.Env, c *Change) []op.Stage {
	serving := lists.Filter(c.leavingNodes(), func(m *cluster.Machine) bool {
		return isResettable(m) && c.Endpoint.Serves(m)
	})
	handOver := func(m *cluster.Machine) engine.Step {
		return c.Endpoint.HandOver(e.Survey, m, c.Leaving, c.stuckAddress(m) == "")
	}
	return []op.Stage{op.Each("hand-over", "Hand over the endpoint", op.InTurn, serving, handOver)}
}

// isResettable is false for a dead host, and for another cluster's node, which only leaves the configuration.
func isResettable(m *cluster.Machine) bool { return m.WasRead() && !m.Foreign }

// removeNodes runs kubeadm reset on the hosts that answer, deletes the credentials on them, and deletes their Nodes.
func removeNodes(e *op.Env, c *Change) []op.Stage {
	s, f, nodes := e.Survey, c.Cluster, c.leavingNodes()
	keyHolders := slices.Concat(f.APIServers(), f.MemberHosts(), c.controlPlanes().Joining, c.newExternalMembers())
	keyHolders = lists.Without(lists.Distinct(keyHolders), c.Leaving...)
	remove := func(m *cluster.Machine) (steps []engine.Step) {
		isNode := slices.Contains(nodes, m)
		if isNode && isResettable(m) {
			steps = append(steps, step.Reset(s, m, c.Leaving))
		}
		if isResettable(m) {
			steps = append(steps, credentials.Delete(s, m, keyHolders, c.Volumes.dirs(m.Name)))
		}
		if isNode {
			steps = append(steps, step.DeleteNode(s, m.Name))
		}
		return steps
	}
	return []op.Stage{op.PerHost("remove", "Remove host", op.Together, c.Leaving, remove)}
}
