package node

import (
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/phase/member"
)

// staleMembers lists the stale members that the change takes out first. None may join beside one.
func (c *Change) staleMembers() etcd.Members {
	f := c.Cluster
	newcomers, leavers := c.NewMembers(), c.OldMembers()
	// A dead host cannot say which member is its own, so one on no known host may well be.
	unmatched := c.Departure.Dead && slices.ContainsFunc(leavers, func(m *cluster.Machine) bool { _, isMember := f.Member(m); return !isMember })
	if len(newcomers) == 0 && !unmatched && (len(leavers) == 0 || !slices.Contains(c.Allow, finding.StaleMember.ID)) {
		return nil
	}
	return slices.DeleteFunc(f.Stale(newcomers...), func(m etcd.Member) bool { return slices.Contains(c.Leaving, f.HostOf(m)) })
}

// membersAfter plays the change on etcd's membership, in the plan's order, and finds where that would cost the quorum.
func (c *Change) membersAfter() (after etcd.Members, fs finding.List) {
	f := c.Cluster
	after = f.Etcd
	newcomers, leavers := c.NewMembers(), c.OldMembers()
	if len(newcomers)+len(leavers) == 0 {
		return after, nil
	}
	if f.EtcdProblem != nil {
		fs.Add(finding.Quorum, "etcd", "%v", f.EtcdProblem)
		return after, fs
	}
	remove := func(object string, member etcd.Member) {
		if err := after.CanRemove(member); err != nil {
			fs.Add(finding.Quorum, object, "%v", err)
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

	for _, member := range c.staleMembers() {
		check.StaleMember(&fs, member)
		remove(member.String(), member)
	}
	if c.Departure.Dead {
		leave()
	}
	after = c.playJoins(&fs, after, newcomers)
	if !c.Departure.Dead {
		leave()
	}
	checkVoters(&fs, f.Etcd, after)
	return after, fs
}

func (c *Change) playJoins(fs *finding.List, members etcd.Members, newcomers []*cluster.Machine) etcd.Members {
	f := c.Cluster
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
			fs.Add(finding.Quorum, "etcd", "%v", err)
		}
		members = append(slices.Clone(members), etcd.Member{ID: ^uint64(i), Name: m.Name, Version: c.Members.JoiningVersion(m)})
	}
	return members
}

// checkVoters warns of what the voters come to, if they change and can.
func checkVoters(fs *finding.List, before, after etcd.Members) {
	healthy, voters := after.Voters()
	if slices.Equal(voterIDs(before), voterIDs(after)) || !before.HasQuorum() || !after.HasQuorum() {
		return
	}
	if voters%2 == 0 {
		fs.Add(finding.EvenVoters, "etcd", "%d voters will survive no more failures than %d would", voters, voters-1)
	}
	if after.Survives() == 0 {
		fs.Add(finding.Fragile, "etcd", "with %d of %d voters healthy, it will survive no failure", healthy, voters)
	}
	if was, will := before.Oldest(), after.Oldest(); will.Minor > was.Minor {
		fs.Add(finding.EtcdMinor, "etcd", "the last member at %s leaves, and the cluster moves to %d.%d for good", was, will.Major, will.Minor)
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

// checkExternal finds what stands in the way of changing the members of an external etcd.
func (c *Change) checkExternal(fs *finding.List) {
	f := c.Cluster
	newcomers, leavers := c.NewMembers(), c.OldMembers()
	if !f.External() || len(newcomers)+len(leavers) == 0 || f.EtcdProblem != nil {
		return
	}
	for _, m := range newcomers {
		member.CheckNew(fs, f, c.Members, m)
	}
	for _, m := range leavers {
		if m.Etcd().Layout != "" {
			member.CheckLayout(fs, m)
		}
	}
	for _, m := range f.MemberHosts() {
		if f.Config.Puppet == nil && c.Members.Details[m.Name].Puppet.Owns(m.Etcd()) {
			fs.Merge(finding.PuppetOwned, m.Name, "Puppet writes etcd's settings, and would undo what kwiz does")
		}
	}
	*fs = append(*fs, c.Members.Unreadable...)
	if _, err := c.hieraAfter(); err != nil {
		fs.Add(finding.BadHiera, f.Config.Name, "%v", err)
	}
	for _, node := range c.unreachableNodes() {
		if node.ControlPlane {
			fs.Merge(finding.LeftBehind, node.Name, "kwiz cannot log in to give its API server the new members")
		}
	}
	if len(f.APIServers()) == 1 {
		fs.Add(finding.ShortOutage, f.Config.Name, "the API will be away while its only server restarts with the new members")
	}
}

// checkRestarts warns where members restart for their new list, and are too few to cover for each other.
func (c *Change) checkRestarts(fs *finding.List, after etcd.Members) {
	f := c.Cluster
	template, was, will := f.TemplateMember(), voterIDs(f.Etcd), voterIDs(after)
	if !f.External() || template == nil || slices.Equal(was, will) {
		return
	}
	if c.Members.ByPuppet(template) && min(len(was), len(will)) <= 2 || template.Etcd().Layout == etcdconf.StaticPod && len(will) <= 2 {
		fs.Add(finding.ShortOutage, "etcd", "with two voters or one, it takes no writes while a member restarts with the new list")
	}
}
