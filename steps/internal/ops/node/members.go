package node

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// snapshotEtcd saves etcd ahead of a change of its members.
func snapshotEtcd(e *op.Env, c *Change) []op.Stage {
	if len(c.changingMembers()) == 0 {
		return nil
	}
	return []op.Stage{e.AutoSnapshot()}
}

// removeStaleMembers removes the members that earlier tries have left. The operator must allow stale-member.
func removeStaleMembers(e *op.Env, c *Change) []op.Stage {
	remove := func(stale etcd.Member) engine.Step { return step.RemoveStale(e.Survey, stale) }
	return []op.Stage{op.Once("stale", "Remove stale members", op.EtcdLane, lists.Map(c.staleMembers(), remove)...)}
}

// addMembers joins external members one after another, each as a copy of the template member.
// Hiera gains each member only in its turn, since a member starts only if its initial-cluster is exact.
func addMembers(e *op.Env, c *Change) (stages []op.Stage) {
	s, f := e.Survey, c.Cluster
	if f.TemplateMember() == nil {
		return nil
	}
	members := lists.Reject(f.MemberHosts(), f.NeedsMember)
	for _, m := range c.newExternalMembers() {
		on := func(id, title string, steps ...engine.Step) op.Stage {
			return op.Stage{ID: id + m.Name, Title: title, Lanes: []engine.Lane{engine.On(m.Name, steps...)}}
		}
		if member.HasHiera(f) {
			stages = append(stages, on("hiera-", "Hiera", member.AddToHiera(s, c.Members, m)))
		}
		stages = append(stages,
			puppetOnMembers(s, c, "puppet-for-"+m.Name, members),
			on("join-", "Join etcd", joinMember(e, c.Members, m)...),
		)
		members = append(members, m)
	}
	return stages
}

func joinMember(e *op.Env, facts *member.Facts, m *cluster.Machine) []engine.Step {
	s := e.Survey
	template := s.Facts.TemplateMember()
	steps := []engine.Step{member.HoldEtcd(s, m, template)}
	if s.Facts.Config.Puppet != nil {
		if !m.WasRead() || m.Puppet.Installed() {
			steps = append(steps, member.RunPuppet(s, m))
		}
		steps = append(steps, member.TestPeerPort(s, facts, m, template))
	}
	steps = append(steps, member.InstallEtcd(s, facts, m, template))
	if !facts.ByPuppet(template) {
		steps = append(steps, member.ConfigureEtcd(s, facts, m, template))
	}
	if v := facts.JoiningVersion(m); v.Minor > s.Facts.Etcd.Oldest().Minor {
		steps = append(steps, member.ValidateSettings(e, m, v))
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
	return op.PerHost(id, "Puppet on etcd members", op.InTurn, members, func(m *cluster.Machine) []engine.Step {
		return []engine.Step{member.RunPuppet(s, m), step.AwaitMember(s, m)}
	})
}

// runsPuppet assumes that a host which is yet to be provisioned will have the agent.
// An agent that would not apply a new catalog is a finding, and is not run if the operator overrides that.
func (c *Change) runsPuppet(m *cluster.Machine) bool {
	hasAgent := m.Puppet.Installed() || m.Address == ""
	return c.Cluster.Config.Puppet != nil && hasAgent && member.CheckAgent(c.Cluster, m) == nil
}

// puppetHosts lists the hosts whose catalogs list the external members, if those change.
func (c *Change) puppetHosts() []*cluster.Machine {
	f := c.Cluster
	if f.Config.Puppet == nil || !f.External() || len(c.changingMembers()) == 0 {
		return nil
	}
	return lists.Distinct(slices.Concat(f.MemberHosts(), c.newExternalMembers(), f.APIServers()))
}

func removeFromHiera(e *op.Env, c *Change) []op.Stage {
	if !member.HasHiera(c.Cluster) || !c.Cluster.External() {
		return nil
	}
	remove := func(m *cluster.Machine) engine.Step { return member.RemoveFromHiera(e.Survey, m) }
	return []op.Stage{op.Each("hiera", "Hiera", op.InTurn, c.oldMembers(), remove)}
}

// updateEtcdServers restarts the API servers, one at a time, with the external members as they will be.
func updateEtcdServers(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	joining, leaving, servers := c.newExternalMembers(), c.oldMembers(), f.APIServers()
	if !f.External() || len(joining)+len(leaving) == 0 || len(servers) == 0 {
		return nil
	}
	restart := func(m *cluster.Machine) (steps []engine.Step) {
		// Puppet is not run where etcd cannot spare the host's member. Its own schedule will reach that host.
		if own, isMember := f.Member(m); c.runsPuppet(m) && !isMember {
			steps = append(steps, member.RunPuppet(s, m))
		} else if c.runsPuppet(m) && f.Etcd.CanRestart(own) == nil {
			steps = append(steps, member.RunPuppet(s, m), step.AwaitMember(s, m))
		}
		return append(steps, member.RepointAPIServer(s, m, joining, leaving))
	}
	record := func(*cluster.Machine) engine.Step { return member.RepointKubeadm(s, joining, leaving) }
	return []op.Stage{
		op.PerHost("api-servers", "API servers", op.InTurn, servers, restart),
		op.Each("kubeadm-config", "Update kubeadm-config", op.InTurn, servers[:1], record),
	}
}

// removeMembers saves the CA keys that only a leaving host has, and then takes the members out in turn.
// A stacked member's data is moved aside later, with its node's reset.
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
	keepKeys := func(m *cluster.Machine) (steps []engine.Step) {
		for _, file := range c.CAKeys.OnlyOn(m, c.Leaving) {
			if keeper := c.keyKeeper(m, file); keeper != nil { // without one, a finding blocks the run
				steps = append(steps, copyCAKey(s, m, keeper, file, c.CAKeys[m.Name][file], len(steps)))
			}
		}
		return steps
	}
	return []op.Stage{
		op.PerHost("ca-key", "Keep the CA key", op.InTurn, c.Leaving, keepKeys),
		op.PerHost("leave", "Remove etcd member", op.InTurn, c.oldMembers(), leave),
	}
}

// updateMembers brings the initial-cluster setting of the external members that stay in line with the membership.
func updateMembers(e *op.Env, c *Change) (stages []op.Stage) {
	s, f := e.Survey, c.Cluster
	joining, leaving := c.newExternalMembers(), c.oldMembers()
	if !f.External() || len(joining)+len(leaving) == 0 || f.TemplateMember() == nil {
		return nil
	}
	// Only a member without data reads the setting, so it is not worth a restart that would risk the quorum.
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
		stages = append(stages, op.Each("peers", "Update etcd members", op.InTurn, staying, update))
	}
	return stages
}

// copyCAKey copies a key that only a leaving machine has, the nth of them. Without it no certificate could be
// renewed, and no host added, so the step cannot be skipped.
func copyCAKey(s *cluster.Survey, m, keeper *cluster.Machine, file string, key []byte, nth int) engine.Step {
	id := "ca-key"
	if nth > 0 {
		id = fmt.Sprint(id, "-", nth+1)
	}
	return engine.Step{
		ID: id, Title: "Copy " + file + " to " + keeper.Name, Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			h := s.Host(keeper)
			f, err := h.ProbeState(ctx)
			if err != nil {
				return err
			}
			// kwiz looks for the key of etcd's CA beside the keeper's own copy of that CA.
			target, trust := file, f.Etcd().Trust()
			if m.IsEtcdCAKey(file) && len(trust) > 0 && path.Dir(file) != path.Dir(trust[0]) {
				target = strings.TrimSuffix(trust[0], path.Ext(trust[0])) + ".key"
			}
			had, err := h.Read(ctx, target)
			if err != nil {
				return err
			}
			if len(had[target]) > 0 && !bytes.Equal(had[target], key) { // that file may be a last copy too
				target += ".from-" + m.Name
			}
			if err := h.Write(ctx, target, key, 0o600); err != nil {
				return err
			}
			engine.Logf(ctx, "the key is now %s on %s", target, keeper.Name)
			return nil
		},
	}
}

// keyKeeper is the host that gets a leaving machine's key: a member for an external etcd's CA, else a control plane.
func (c *Change) keyKeeper(m *cluster.Machine, file string) *cluster.Machine {
	f := c.Cluster
	staying := lists.Without(slices.Concat(f.MemberHosts(), f.APIServers(), c.Joining), c.Leaving...)
	controlPlanes := lists.Filter(staying, func(o *cluster.Machine) bool {
		return slices.Contains(f.APIServers(), o) || slices.Contains(c.controlPlanes().Joining, o)
	})
	members := lists.Filter(staying, func(o *cluster.Machine) bool {
		return slices.Contains(f.MemberHosts(), o) || slices.Contains(c.newExternalMembers(), o)
	})
	if f.External() && m.IsEtcdCAKey(file) && len(members) > 0 {
		return members[len(members)-1]
	}
	if len(controlPlanes) > 0 {
		return controlPlanes[0]
	}
	return nil
}
