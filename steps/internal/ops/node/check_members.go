package node

import (
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/member"
)

// staleMembers lists the stale members that the change removes first. etcd takes no new member beside a stale one.
func (c *Change) staleMembers() etcd.Members {
	f, joining, leaving := c.Cluster, c.newMembers(), c.oldMembers()
	// A member that matches no known host may belong to a dead host, which cannot be asked.
	unmatched := slices.ContainsFunc(leaving, func(m *cluster.Machine) bool {
		_, isMember := f.Member(m)
		return c.Departure.Dead && !isMember
	})
	allowed := len(leaving) > 0 && slices.Contains(c.Allow, finding.StaleMember.ID)
	if len(joining) == 0 && !unmatched && !allowed {
		return nil
	}
	leaves := func(m etcd.Member) bool { return slices.Contains(c.Leaving, f.HostOf(m)) }
	return lists.Reject(f.Stale(joining...), leaves)
}

// membersAfter simulates the change on etcd's membership, in the plan's order, and finds where it would lose quorum.
func (c *Change) membersAfter() (after etcd.Members, fs finding.List) {
	f, after := c.Cluster, c.Cluster.Etcd
	if len(c.changingMembers()) == 0 {
		return after, nil
	}
	if f.EtcdProblem != nil {
		fs.Add(finding.Quorum, "etcd", "%v", f.EtcdProblem)
		return after, fs
	}
	remove := func(object string, old etcd.Member) {
		if err := after.CanRemove(old); err != nil {
			fs.Add(finding.Quorum, object, "%v", err)
		}
		after = after.Without(old)
	}

	for _, stale := range c.staleMembers() {
		check.StaleMember(&fs, stale)
		remove(stale.String(), stale)
	}
	if !c.Departure.Dead {
		after = c.simulateJoins(&fs, after)
	}
	for _, m := range c.oldMembers() {
		if own, isMember := f.Member(m); isMember {
			remove(m.Name, own)
		}
	}
	if c.Departure.Dead {
		after = c.simulateJoins(&fs, after)
	}
	checkVoters(&fs, f.Etcd, after)
	return after, fs
}

func (c *Change) simulateJoins(fs *finding.List, members etcd.Members) etcd.Members {
	f := c.Cluster
	// The run removes or promotes a member that the host's own unfinished join has left.
	for _, m := range c.newMembers() {
		own, isMember := f.MemberAmong(members, m)
		if isMember && m.WasRead() && (own.Learner || m.Jobs[host.Join] != "" && !f.External()) {
			members = members.Without(own)
		}
	}
	for i, m := range c.newMembers() {
		if _, voting := f.MemberAmong(members, m); voting {
			continue
		}
		if err := members.CanAdd(); err != nil {
			fs.Add(finding.Quorum, "etcd", "%v", err)
		}
		added := etcd.Member{ID: ^uint64(i), Name: m.Name, Version: c.Members.JoiningVersion(m)}
		members = append(slices.Clone(members), added)
	}
	return members
}

// checkVoters warns of a weak set of voters, if the voters change and keep their quorum.
func checkVoters(fs *finding.List, before, after etcd.Members) {
	healthy, voters := after.Voters()
	if slices.Equal(voterIDs(before), voterIDs(after)) || !before.HasQuorum() || !after.HasQuorum() {
		return
	}
	check.EvenVoters(fs, voters)
	if after.Survives() == 0 {
		fs.Add(finding.Fragile, "etcd", "fault tolerance: 0. %d of %d voting members will be healthy", healthy, voters)
	}
	if was, will := before.Oldest(), after.Oldest(); will.Minor > was.Minor {
		fs.Add(finding.EtcdMinor, "etcd", "the last member at %s leaves, so etcd moves to %d.%d permanently: "+
			"no older member can join, and only a snapshot restore goes back", was, will.Major, will.Minor)
	}
}

func voterIDs(members etcd.Members) []uint64 {
	voters := lists.Reject(members, func(m etcd.Member) bool { return m.Learner })
	return lists.Map(voters, func(m etcd.Member) uint64 { return m.ID })
}

// checkExternal finds what stands in the way of changing the members of an external etcd.
func (c *Change) checkExternal(fs *finding.List) {
	f := c.Cluster
	if !f.External() || len(c.changingMembers()) == 0 || f.EtcdProblem != nil {
		return
	}
	for _, m := range c.newMembers() {
		member.CheckNew(fs, f, c.Members, m)
	}
	for _, m := range c.oldMembers() {
		if m.Etcd().Layout != "" {
			member.CheckLayout(fs, m)
		}
	}
	for _, m := range f.MemberHosts() {
		if f.Config.Puppet == nil && m.Puppet.Owns(m.Etcd()) {
			fs.Merge(finding.PuppetOwned, m.Name, "Puppet manages etcd's settings, and would undo kwiz's changes")
		}
	}
	for _, m := range lists.Without(c.puppetHosts(), c.Leaving...) {
		for _, problem := range member.CheckAgent(f, m) {
			problem.Final = slices.Contains(c.newExternalMembers(), m) // it cannot join without its Puppet run
			*fs = append(*fs, problem)
		}
	}
	*fs = append(*fs, c.Members.Unreadable...)
	if _, err := c.hieraAfter(); err != nil {
		fs.Add(finding.BadHiera, f.Config.Name, "%v", err)
	}
	c.checkLeftBehind(fs, func(n kube.Node) bool { return n.ControlPlane }, "the etcd members that its API server uses")
	if len(f.APIServers()) == 1 {
		fs.Add(finding.ShortOutage, f.Config.Name,
			"the API will be down while the only API server restarts with the new etcd members")
	}
}

// checkRestarts warns if external members restart for a new initial-cluster, and are too few to keep quorum then.
func (c *Change) checkRestarts(fs *finding.List, after etcd.Members) {
	f := c.Cluster
	template, was, will := f.TemplateMember(), voterIDs(f.Etcd), voterIDs(after)
	if !f.External() || template == nil || slices.Equal(was, will) {
		return
	}
	byPuppet := c.Members.ByPuppet(template) && min(len(was), len(will)) <= 2
	byKubelet := template.Etcd().Layout == etcdconf.StaticPod && len(will) <= 2
	if byPuppet || byKubelet {
		fs.Add(finding.ShortOutage, "etcd",
			"etcd has fewer than three voting members, so writes stop while a member restarts with the new member list")
	}
}

// checkClone finds a host that is set up with the peer URL of another host's member, as a clone is.
func checkClone(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	own, _ := f.Member(m)
	hasPeerURL := func(m *cluster.Machine) bool {
		return slices.ContainsFunc(etcdconf.Hosts(own.PeerURLs...), f.Identity(m).Is)
	}
	if owners := lists.Filter(f.Surveyed(), hasPeerURL); len(owners) > 0 && !hasPeerURL(m) {
		fs.Add(finding.WrongHost, m.Name,
			"etcd on %s is set up as the member %s, which runs on %s", m.Name, own, owners[0].Name)
	}
}

// checkEtcdClients finds other clients of a leaving member, such as Calico. If the member is dead, it only warns.
func (c *Change) checkEtcdClients(fs *finding.List, m *cluster.Machine) {
	var found finding.List
	for _, setting := range c.EtcdClients[m.Name] {
		found.Add(finding.EtcdClient, setting.String(),
			"%s in this ConfigMap names the etcd member on %s, which will be removed", setting.Key, m.Name)
	}
	if c.Departure.Dead {
		fs.Advise(found)
	} else {
		*fs = append(*fs, found...)
	}
}

// checkLastKeys finds a CA's key that might leave the cluster with the machine.
func (c *Change) checkLastKeys(fs *finding.List, m *cluster.Machine) {
	if err := c.CAKeyProblems[m.Name]; err != nil {
		fs.Add(finding.LastCAKey, m.Name,
			"%s may have the only copy of a CA key, and its keys cannot be read: %v", m.Name, err)
	}
	for _, file := range c.CAKeys.OnlyOn(m, c.Leaving) {
		if c.keyKeeper(m, file) == nil && c.Cluster.EtcdOnly { // otherwise checkLeaving finds no control plane left
			fs.Add(finding.LastCAKey, m.Name,
				"%s has the only copy of %s, and kwiz cannot reach a remaining host to copy the key to", m.Name, file)
		}
	}
}
