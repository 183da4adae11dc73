package steps

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/lists"
)

// addMembers joins external members one after another, each as a copy of one that runs.
// Hiera gains each only in its turn, since a member starts only with a list that is exact.
func (c change) addMembers() (stages []engine.Stage) {
	model, members := c.Model(), except(c.MemberHosts(), c.NeedsMember)
	if model == nil {
		return nil
	}
	puppet, owned := c.Config.Puppet != nil, c.ByPuppet(model)
	for _, m := range only(c.Joining, c.NeedsMember) {
		join := slices.Concat(
			[]engine.Step{c.HoldEtcd(m, model)},
			when(puppet && (m.Facts == nil || m.Details.Puppet.Installed()), c.RunPuppet(m)),
			when(puppet, c.TestPeerPort(m, model)),
			[]engine.Step{c.InstallEtcd(m, model)},
			when(!owned, c.ConfigureEtcd(m, model)),
			[]engine.Step{c.Certify(m, model), c.AddLearner(m), c.StartLearner(m, owned), c.Promote(m)},
		)
		stages = append(stages,
			engine.Stage{ID: "hiera-" + m.Name, Title: "Hiera", Lanes: []engine.Lane{engine.On(m.Name, when(c.HasHiera(), c.AddToHiera(m))...)}},
			c.puppetOnMembers("puppet-for-"+m.Name, members),
			engine.Stage{ID: "join-" + m.Name, Title: "Join etcd", Lanes: []engine.Lane{engine.On(m.Name, join...)}},
		)
		members = append(members, m)
	}
	return stages
}

func (c change) puppetOnMembers(id string, members machines) engine.Stage {
	return stage(id, "Puppet on the members", inTurn, c.puppeted(members), func(m *cluster.Machine) []engine.Step {
		return []engine.Step{c.RunPuppet(m), c.AwaitMember(m)}
	})
}

// puppeted picks the machines on which Puppet is to run. One that has yet to be made will have it.
func (c change) puppeted(all machines) machines {
	return only(all, func(m *cluster.Machine) bool {
		return c.Config.Puppet != nil && (m.Details.Puppet.Installed() || m.Address == "")
	})
}

// dropFromHiera takes the leaving external members out of the lists.
func (c change) dropFromHiera() []engine.Stage {
	return []engine.Stage{each("hiera", "Hiera", inTurn, when(c.HasHiera() && c.External(), c.OldMembers(c.Facts)...), c.RemoveFromHiera)}
}

// repointConsumers restarts the API servers, one at a time, with the members as they will be.
func (c change) repointConsumers() []engine.Stage {
	joining, leaving := only(c.Joining, c.NeedsMember), c.OldMembers(c.Facts)
	planes := c.ControlPlanes()
	if !c.External() || len(joining)+len(leaving) == 0 || len(planes) == 0 {
		return nil
	}
	return []engine.Stage{
		stage("api-servers", "API servers", inTurn, planes, func(m *cluster.Machine) []engine.Step {
			return append(c.puppetOnPlane(m), c.RepointAPIServer(m, joining, leaving))
		}),
		each("kubeadm-config", "kubeadm's configuration", inTurn, planes[:1], func(*cluster.Machine) engine.Step {
			return c.RepointKubeadm(joining, leaving)
		}),
	}
}

// puppetOnPlane leaves out a control plane whose member etcd cannot spare. Puppet's own schedule will reach it.
func (c change) puppetOnPlane(m *cluster.Machine) []engine.Step {
	member, isMember := c.Member(m)
	if len(c.puppeted(machines{m})) == 0 || isMember && c.Etcd.CanRestart(member) != nil {
		return nil
	}
	return append([]engine.Step{c.RunPuppet(m)}, when(isMember, c.AwaitMember(m))...)
}

// removeMembers takes members out in turn. A stacked one's data is moved aside later, with its node's reset.
func (c change) removeMembers() []engine.Stage {
	return []engine.Stage{c.handOnCAKeys(), stage("leave", "Leave etcd", inTurn, c.OldMembers(c.Facts), func(m *cluster.Machine) []engine.Step {
		_, isMember := c.Member(m)
		return slices.Concat(
			when(isMember && !c.Dead, c.MoveLeader(m)),
			when(isMember, c.RemoveMember(m)),
			when(c.External() && m.Facts != nil, c.RetireMember(m)),
		)
	})}
}

// handOnCAKeys gives a host that stays the keys that only a leaving one has.
func (c change) handOnCAKeys() engine.Stage {
	return stage("ca-key", "Keep the CA's key", inTurn, c.Leaving, func(m *cluster.Machine) (steps []engine.Step) {
		for _, file := range c.LastCAKeys(m, c.Leaving) {
			if keeper := c.KeyKeeper(c.Facts, m, file); keeper != nil { // none is a finding
				steps = append(steps, c.HandOnCAKey(m, keeper, file, len(steps)))
			}
		}
		return steps
	})
}

// updatePeers brings the settings of the external members that stay in line with the membership.
func (c change) updatePeers() []engine.Stage {
	joining, leaving := only(c.Joining, c.NeedsMember), c.OldMembers(c.Facts)
	if !c.External() || len(joining)+len(leaving) == 0 || c.Model() == nil {
		return nil
	}
	staying := except(lists.Distinct(slices.Concat(c.MemberHosts(), joining)), func(m *cluster.Machine) bool { return slices.Contains(leaving, m) })
	// A setting that counts only for a member without data is not worth a restart that etcd cannot afford.
	after, _ := c.Members(c.Facts)
	_, voters := after.Voters()
	staying = except(staying, func(m *cluster.Machine) bool {
		member, isMember := c.Member(m)
		restarts := c.Config.Puppet != nil || m.Etcd().Layout == etcdconf.StaticPod
		return restarts && (after.Survives() < 1 && voters > 2 || isMember && !member.Healthy() && !c.NeedsMember(m))
	})
	return []engine.Stage{
		c.puppetOnMembers("puppet", when(len(leaving) > 0, staying...)),
		each("peers", "Update the members", inTurn, when(!c.ByPuppet(c.Model()), staying...), c.FollowMembers),
	}
}
