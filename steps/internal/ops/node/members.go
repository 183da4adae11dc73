package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// snapshotEtcd saves etcd ahead of a change of its members, and removes the members that earlier tries left.
func snapshotEtcd(e *op.Env, c *Change) (stages []op.Stage) {
	if len(c.changingMembers()) > 0 {
		stages = append(stages, e.AutoSnapshot())
	}
	remove := func(stale etcd.Member) engine.Step { return step.RemoveStale(e.Survey, stale) }
	return append(stages, op.Once("stale", "Remove stale members", op.EtcdLane, lists.Map(c.staleMembers(), remove)...))
}

// addMembers joins external members one after another, each as a copy of the template member.
// Hiera gains each only in its turn, since a member starts only with a list that is exact.
func addMembers(e *op.Env, c *Change) (stages []op.Stage) {
	s, f := e.Survey, c.Cluster
	if f.TemplateMember() == nil {
		return nil
	}
	members := lists.Reject(f.MemberHosts(), f.NeedsMember)
	for _, m := range lists.Filter(c.Joining, f.NeedsMember) {
		on := func(id, title string, steps ...engine.Step) op.Stage {
			return op.Stage{ID: id + m.Name, Title: title, Lanes: []engine.Lane{engine.On(m.Name, steps...)}}
		}
		if member.HasHiera(f) {
			stages = append(stages, on("hiera-", "Hiera", member.AddToHiera(s, c.Members, m)))
		}
		stages = append(stages,
			puppetOnMembers(s, c, "puppet-for-"+m.Name, members),
			on("join-", "Join etcd", joinMember(s, c.Members, m)...),
		)
		members = append(members, m)
	}
	return stages
}

func joinMember(s *cluster.Survey, facts *member.Facts, m *cluster.Machine) []engine.Step {
	template := s.Facts.TemplateMember()
	steps := []engine.Step{member.HoldEtcd(s, m, template)}
	if s.Facts.Config.Puppet != nil {
		if !m.WasRead() || facts.Details[m.Name].Puppet.Installed() {
			steps = append(steps, member.RunPuppet(s, facts, m))
		}
		steps = append(steps, member.TestPeerPort(s, facts, m, template))
	}
	steps = append(steps, member.InstallEtcd(s, facts, m, template))
	if !facts.ByPuppet(template) {
		steps = append(steps, member.ConfigureEtcd(s, facts, m, template))
	}
	return append(steps,
		member.Certify(s, facts, m, template),
		member.AddLearner(s, m),
		member.StartLearner(s, m, facts.ByPuppet(template)),
		member.Promote(s, m),
	)
}

func puppetOnMembers(s *cluster.Survey, c *Change, id string, members []*cluster.Machine) op.Stage {
	members = lists.Filter(members, c.runsPuppet)
	return op.PerHost(id, "Puppet on the members", op.InTurn, members, func(m *cluster.Machine) []engine.Step {
		return []engine.Step{member.RunPuppet(s, c.Members, m), step.AwaitMember(s, m)}
	})
}

// runsPuppet takes a host that is yet to be provisioned to have the agent.
func (c *Change) runsPuppet(m *cluster.Machine) bool {
	return c.Cluster.Config.Puppet != nil && (c.Members.Details[m.Name].Puppet.Installed() || m.Address == "")
}

func removeFromHiera(e *op.Env, c *Change) []op.Stage {
	if !member.HasHiera(c.Cluster) || !c.Cluster.External() {
		return nil
	}
	remove := func(m *cluster.Machine) engine.Step { return member.RemoveFromHiera(e.Survey, m) }
	return []op.Stage{op.Each("hiera", "Hiera", op.InTurn, c.OldMembers(), remove)}
}

// updateEtcdServers restarts the API servers, one at a time, with the external members as they will be.
func updateEtcdServers(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	joining, leaving, servers := lists.Filter(c.Joining, f.NeedsMember), c.OldMembers(), f.APIServers()
	if !f.External() || len(joining)+len(leaving) == 0 || len(servers) == 0 {
		return nil
	}
	restart := func(m *cluster.Machine) (steps []engine.Step) {
		// Puppet is not run where etcd cannot spare the host's member. Its own schedule will reach that host.
		if own, isMember := f.Member(m); c.runsPuppet(m) && !isMember {
			steps = append(steps, member.RunPuppet(s, c.Members, m))
		} else if c.runsPuppet(m) && f.Etcd.CanRestart(own) == nil {
			steps = append(steps, member.RunPuppet(s, c.Members, m), step.AwaitMember(s, m))
		}
		return append(steps, member.RepointAPIServer(s, m, joining, leaving))
	}
	return []op.Stage{
		op.PerHost("api-servers", "API servers", op.InTurn, servers, restart),
		op.Each("kubeadm-config", "kubeadm's configuration", op.InTurn, servers[:1], func(*cluster.Machine) engine.Step {
			return member.RepointKubeadm(s, joining, leaving)
		}),
	}
}

// removeMembers takes members out in turn. A stacked member's data is moved aside later, with its node's reset.
func removeMembers(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	leave := func(m *cluster.Machine) (steps []engine.Step) {
		if _, isMember := f.Member(m); isMember {
			if !c.Departure.Dead {
				steps = append(steps, step.MoveLeader(s, m))
			}
			steps = append(steps, step.RemoveMember(s, m))
		}
		if f.External() && m.WasRead() {
			steps = append(steps, step.RetireMember(s, m))
		}
		return steps
	}
	return []op.Stage{keepCAKeys(s, c), op.PerHost("leave", "Leave etcd", op.InTurn, c.OldMembers(), leave)}
}

// updateMembers brings the initial-cluster setting of the external members that stay in line with the membership.
func updateMembers(e *op.Env, c *Change) (stages []op.Stage) {
	s, f := e.Survey, c.Cluster
	joining, leaving := lists.Filter(c.Joining, f.NeedsMember), c.OldMembers()
	if !f.External() || len(joining)+len(leaving) == 0 || f.TemplateMember() == nil {
		return nil
	}
	// The setting counts only for a member without data, so it is not worth a restart that etcd cannot afford.
	after, _ := c.membersAfter()
	_, voters := after.Voters()
	staying := lists.Without(lists.Distinct(slices.Concat(f.MemberHosts(), joining)), leaving...)
	staying = lists.Reject(staying, func(m *cluster.Machine) bool {
		own, isMember := f.Member(m)
		restarts := f.Config.Puppet != nil || m.Etcd().Layout == etcdconf.StaticPod
		unhealthy := isMember && !own.Healthy() && !f.NeedsMember(m)
		return restarts && (unhealthy || after.Survives() < 1 && voters > 2)
	})
	if len(leaving) > 0 {
		stages = append(stages, puppetOnMembers(s, c, "puppet", staying))
	}
	if !c.Members.ByPuppet(f.TemplateMember()) {
		update := func(m *cluster.Machine) engine.Step { return member.UpdateInitialCluster(s, m) }
		stages = append(stages, op.Each("peers", "Update the members", op.InTurn, staying, update))
	}
	return stages
}
