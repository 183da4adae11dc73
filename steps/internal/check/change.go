package check

import (
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
)

// Change is hosts that join a cluster and hosts that leave it. The dead leave first, and the living last.
type Change struct {
	Joining, Leaving []*cluster.Machine
	Dead             bool     // the leaving
	Endpoint         string   // where the operator wants it
	Allow            []string // IDs of findings
}

// Findings is all that stands in the change's way, drains aside.
func (c Change) Findings(f *cluster.Facts) Findings {
	var needed []string
	for _, m := range slices.Concat(c.Joining, c.Leaving) {
		needed = append(needed, m.Name)
	}
	// A dead host is in the way only where the cluster could not be read for want of it.
	dispensable := f.Blind() == nil || len(f.ControlPlanes()) > 0
	fs := slices.DeleteFunc(Reach(f, needed...), func(finding event.Finding) bool {
		m := f.Machines[finding.Object]
		return slices.Contains(c.Leaving, m) && (c.Dead && dispensable || f.Blind() == nil && Gone(f, m))
	})
	if f.Blind() != nil {
		return fs
	}
	for _, m := range c.Joining {
		fs.joining(f, m)
	}
	for _, m := range slices.Concat(c.Joining, c.Leaving) {
		fs.impostor(f, m)
	}
	if len(c.NewMembers(f)) > 0 { // one that is being replaced may well have a bad certificate
		fs.peerCertificates(f, slices.DeleteFunc(f.Surveyed(), func(m *cluster.Machine) bool { return slices.Contains(c.Leaving, m) }))
	}
	fs.leaving(f, c)
	fs.balancer(f, c)
	fs.external(f, c)
	after, ofMembers := c.Members(f)
	fs.restarts(f, after)
	return append(fs, ofMembers...)
}

// Gone reports whether nothing is left of a leaving host but its entry, as after the hook that destroys it.
func Gone(f *cluster.Facts, m *cluster.Machine) bool {
	_, isNode := f.Node(m.Name)
	_, isMember := f.Member(m)
	return f.Config.Hooks.Deprovision != "" && !cluster.Answered(m.Problem) && !isNode && !isMember && f.EtcdProblem == nil
}

// NewMembers lists the joining machines whose join makes a member of etcd, stacked or external.
func (c Change) NewMembers(f *cluster.Facts) []*cluster.Machine {
	return slices.DeleteFunc(slices.Clone(c.Joining), func(m *cluster.Machine) bool {
		return m.Problem != nil || !f.NeedsMember(m) && (f.External() || !m.IsPlane() || f.Joined(m))
	})
}

// OldMembers lists the leaving machines that are members of etcd, or were until an earlier run.
func (c Change) OldMembers(f *cluster.Facts) []*cluster.Machine {
	return slices.DeleteFunc(slices.Clone(c.Leaving), func(m *cluster.Machine) bool {
		_, isMember := f.Member(m)
		node, _ := f.Node(m.Name)
		return !isMember && (!f.External() || !m.Is(config.Etcd)) && (f.External() || f.EtcdProblem == nil || !node.ControlPlane && !m.APIServer().Exists())
	})
}

// Stale lists the stale members that the change takes out first. None may join beside one.
func (c Change) Stale(f *cluster.Facts) etcd.Members {
	newcomers, leavers := c.NewMembers(f), c.OldMembers(f)
	// A dead host cannot say which member is its own, so one on no known host may well be.
	unmatched := c.Dead && slices.ContainsFunc(leavers, func(m *cluster.Machine) bool { _, isMember := f.Member(m); return !isMember })
	if len(newcomers) == 0 && !unmatched && (len(leavers) == 0 || !slices.Contains(c.Allow, staleMember.ID)) {
		return nil
	}
	return slices.DeleteFunc(f.Stale(newcomers...), func(m etcd.Member) bool { return slices.Contains(c.Leaving, f.HostOf(m)) })
}

// Members plays the change on etcd's membership, in the plan's order, and finds where that would cost the quorum.
func (c Change) Members(f *cluster.Facts) (after etcd.Members, fs Findings) {
	after = f.Etcd
	newcomers, leavers := c.NewMembers(f), c.OldMembers(f)
	if len(newcomers)+len(leavers) == 0 {
		return after, nil
	}
	if f.EtcdProblem != nil {
		fs.add(quorum, "etcd", "%v", f.EtcdProblem)
		return after, fs
	}
	remove := func(object string, member etcd.Member) {
		if err := after.CanRemove(member); err != nil {
			fs.add(quorum, object, "%v", err)
		}
		after = after.Without(member)
	}
	leave := func() {
		for _, m := range leavers {
			if member, isMember := f.Member(m); isMember {
				remove(m.Name, member)
			}
		}
	}

	for _, member := range c.Stale(f) {
		fs.stale(member)
		remove(member.String(), member)
	}
	if c.Dead {
		leave()
	}
	after = fs.join(f, after, newcomers)
	if !c.Dead {
		leave()
	}
	fs.outcome(f.Etcd, after)
	return after, fs
}

func (fs *Findings) join(f *cluster.Facts, members etcd.Members, newcomers []*cluster.Machine) etcd.Members {
	// What their own unfinished joins left in etcd, the run puts right.
	for _, m := range newcomers {
		if member, left := f.MemberAmong(members, m); left && m.Facts != nil && (m.Jobs[host.Join] != "" && !f.External() || member.Learner) {
			members = members.Without(member)
		}
	}
	for i, m := range newcomers {
		if _, voting := f.MemberAmong(members, m); voting {
			continue
		}
		if err := members.CanAdd(); err != nil {
			fs.add(quorum, "etcd", "%v", err)
		}
		members = append(slices.Clone(members), etcd.Member{ID: ^uint64(i), Name: m.Name, Version: f.JoiningVersion(m)})
	}
	return members
}

func (fs *Findings) stale(member etcd.Member) {
	fs.add(staleMember, member.String(), "the etcd member %x at %s is left from an earlier try: %s", member.ID, some(member.PeerURLs), member.Problem)
}

// outcome warns of what the voters come to, if they change and can.
func (fs *Findings) outcome(before, after etcd.Members) {
	healthy, voters := after.Voters()
	if slices.Equal(voterIDs(before), voterIDs(after)) || !before.HasQuorum() || !after.HasQuorum() {
		return
	}
	if voters%2 == 0 {
		fs.add(evenVoters, "etcd", "%d voters will survive no more failures than %d would", voters, voters-1)
	}
	if after.Survives() == 0 {
		fs.add(fragile, "etcd", "with %d of %d voters healthy, it will survive no failure", healthy, voters)
	}
	if was, will := before.Oldest(), after.Oldest(); will.Minor > was.Minor {
		fs.add(etcdMinor, "etcd", "the last member at %s leaves, and the cluster moves to %d.%d for good", was, will.Major, will.Minor)
	}
}

func voterIDs(members etcd.Members) (ids []uint64) {
	for _, m := range members {
		if !m.Learner {
			ids = append(ids, m.ID)
		}
	}
	return ids
}
