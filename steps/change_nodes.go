package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
)

// provision makes the hosts that have no address, and checks them as the others were checked before the run.
func (c change) provision() []engine.Stage {
	unmade := only(c.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	known := c.Findings(c.Facts)
	vet := func(ctx context.Context) error {
		c.studyJoining(ctx)
		for _, f := range event.Allow(c.Findings(c.Facts), c.Allow) {
			if f.Blocks() && !slices.Contains(known, f) {
				return engine.WithFix(engine.Refuse("%s: %s (%s)", f.Object, f.Message, f.ID), f.Fix)
			}
		}
		return nil
	}
	return []engine.Stage{
		each("provision", "Provision", together, unmade, func(m *cluster.Machine) engine.Step {
			return c.Provision(m, c.request.variables(c.Config))
		}),
		each(admitStage, "Check the new hosts", inTurn, unmade, func(m *cluster.Machine) engine.Step { return c.Admit(m, vet) }),
	}
}

// prepare does all that can be done for a join without changing anything.
func (c change) prepare() []engine.Stage {
	// Where Puppet keeps the firewalls, the port is open only after it has run.
	tested := when(c.Model() != nil && (c.Config.Puppet == nil || !c.External()), c.NewMembers(c.Facts)...)
	return []engine.Stage{
		stage("download", "Download", together, only(c.Joining, c.NeedsNode), func(m *cluster.Machine) []engine.Step {
			return append(c.fetchOSPackages(m), c.Download(m, c.Kubeadm.Version))
		}),
		each("peer-port", "Test the network", together, tested, func(m *cluster.Machine) engine.Step { return c.TestPeerPort(m, c.Model()) }),
	}
}

// joinNodes joins at the cluster's version: control planes in turn, then the workers together.
func (c change) joinNodes() []engine.Stage {
	nodes := when(!c.Standalone, only(c.Joining, (*cluster.Machine).IsKubernetes)...)
	install := func(m *cluster.Machine) []engine.Step {
		return slices.Concat(
			[]engine.Step{c.Install(m, c.Kubeadm.Version, host.Kubeadm, host.Kubelet, host.Kubectl)},
			when(check.HasLeftovers(c.Facts, m), c.Reset(m, c.Joining)),
		)
	}
	join := func(m *cluster.Machine) []engine.Step {
		node, _ := c.Node(m.Name)
		unproven := !c.Joined(m) || !node.Ready() || !c.Config.Lists(m.Host)
		dress := c.inherited.With(m.Taints)
		return slices.Concat(
			when(!c.Joined(m), append(c.beforeJoin(m), c.Join(m, dress.Taints))...),
			c.localProxy(m),
			when(!m.IsPlane(), c.loopback(m)...),
			when(unproven, c.AwaitReady(m, release.Version{})),
			when(unproven && m.IsPlane(), c.AwaitServing(m)),
			when(unproven && c.External() && c.StopsMember(m, engine.StaticPods), c.AwaitMember(m)),
			when(c.Share(m, m.Prepared()).Pods != nil || m.Address == "" && m.IsPlane(), c.AddStaticPods(m)),
			when(m.IsPlane(), c.loopback(m)...),
			when(!act.Dressed(node, m.Host, dress), c.Dress(m, dress)),
		)
	}
	return append(c.prepareHosts(),
		stage("install", "Install", together, only(nodes, c.NeedsNode), install),
		stage("control-planes", "Join as control plane", inTurn, only(nodes, (*cluster.Machine).IsPlane), join),
		stage("workers", "Join as worker", together, except(nodes, (*cluster.Machine).IsPlane), join),
	)
}

// confirmDeath watches the hosts that the operator says are off.
func (c change) confirmDeath() []engine.Stage {
	return []engine.Stage{each("dead", "Watch for signs of life", together, when(c.Dead, c.Leaving...), c.ConfirmDead)}
}

// moveEndpoint sends everything that reaches the API by way of a leaving host to the new endpoint.
func (c change) moveEndpoint() []engine.Stage {
	mv, needed := c.Move(c.Leaving, c.Joining, c.Endpoint)
	// One that has only just joined has copied the old endpoint.
	joined := when(!c.Dead, only(c.Joining, c.NeedsNode)...)
	staying := except(c.Surveyed(), func(m *cluster.Machine) bool { return slices.Contains(c.Leaving, m) })
	planes := only(staying, func(m *cluster.Machine) bool {
		return slices.Contains(c.ControlPlanes(), m) || slices.Contains(joined, m) && m.IsPlane()
	})
	if !needed || !slices.ContainsFunc(c.Leaving, c.CountsAsPlane) || len(planes) == 0 || mv.To == "" && mv.Heir == nil {
		return nil
	}
	nodes := only(staying, func(m *cluster.Machine) bool {
		return slices.Contains(joined, m) || len(mv.References(m.Facts)) > 0 && !m.Foreign
	})
	return []engine.Stage{
		stage("endpoint", "Prepare the new endpoint", inTurn, planes, func(m *cluster.Machine) []engine.Step {
			return slices.Concat(when(m == planes[0], c.ReachEndpoint(m, mv)), []engine.Step{c.CertifyEndpoint(m, mv)}, when(m == planes[len(planes)-1], c.AnnounceEndpoint(m, mv)))
		}),
		each("repoint", "Repoint the nodes", together, nodes, func(m *cluster.Machine) engine.Step { return c.RepointNode(m, mv) }),
		stage("endpoint-moved", "Record the new endpoint", inTurn, planes, func(m *cluster.Machine) []engine.Step {
			first, last := m == planes[0], m == planes[len(planes)-1]
			return slices.Concat(when(first && c.ProxyConfig != nil && !c.ProxyIsLocal(), c.RestartProxies()), []engine.Step{c.DecertifyEndpoint(m, mv)}, when(last, c.RecordEndpoint(mv)))
		}),
	}
}

func (c change) drainFindings() check.Findings {
	return c.request.drains(when(!c.Dead, c.leavingNodes()...)).Findings(c.Facts)
}

// emptyNodes drains the living, and lets go of what the dead hold.
func (c change) emptyNodes() []engine.Stage {
	if !c.Dead {
		return drainStages(c.Actor, c.leavingNodes(), c.request.draining(c.Config, c.drainFindings()))
	}
	return []engine.Stage{each("release", "Release", together, machinesNamed(c.Facts, c.leavingNodes()), c.Release)}
}

// removeNodes resets the hosts that can be, and deletes their Nodes.
func (c change) removeNodes() []engine.Stage {
	nodes := only(c.Leaving, func(m *cluster.Machine) bool {
		_, exists := c.Node(m.Name)
		return !c.Standalone && (exists || m.IsKubernetes())
	})
	return []engine.Stage{stage("remove", "Remove", together, nodes, func(m *cluster.Machine) []engine.Step {
		// Another cluster's node only leaves the file.
		return append(when(m.Facts != nil && !m.Foreign, c.Reset(m, c.Leaving)), c.DeleteNode(m.Name))
	})}
}
