package check

import (
	"slices"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/release"
)

// EtcdUpgrade finds what stands in the way of bringing the members on the machines to version v.
func EtcdUpgrade(f *cluster.Facts, v release.Version, machines []*cluster.Machine) Findings {
	fs := Reach(f)
	if f.Blind() != nil || f.EtcdProblem != nil {
		return append(fs, ReachEtcd(f)...)
	}
	// One that an earlier run left in the middle of its restart goes first, and is waited for.
	members := slices.Clone(f.Etcd)
	for i, member := range members {
		switch m := f.HostOf(member); {
		case m == nil || m.Problem == nil && m.Etcd().Layout == "":
			fs.add(notConfigured, member.String(), "no configured host runs this member")
		case m.Problem != nil:
			fs.add(reachKind(m.Problem), m.Name, "%v", m.Problem)
		case m.Etcd().Version == v:
			members[i].Problem = ""
		}
	}
	if len(machines) == 0 {
		return fs
	}
	if err := f.Etcd.CanRun(v); err != nil {
		fs.add(etcdVersion, v.String(), "%v", err)
	}
	for _, m := range machines {
		member, _ := f.Member(m)
		if member.Version.Compare(v) > 0 && m.Etcd().Version != v {
			fs.merge(downgrade, m.Name, "its member is at %s already", member.Version)
		}
		if m.Details.Puppet.Owns(m.Etcd()) {
			fs.merge(puppetOwned, m.Name, "Puppet manages etcd, and may put the old version back")
		}
		fs.layout(m)
		fs.nextMinor(f.Etcd, v, m)
		fs.spare(members, member, m.Name)
	}
	if m := machines[0]; f.HasStackedMember(m) && m.Etcd().Layout == etcdconf.StaticPod {
		fs.add(etcdPinned, f.Config.Name, "kubeadm-config will name the image tag %s, and later upgrades of Kubernetes will keep it", m.Etcd().TagAt(v))
	}
	return fs
}

// Defrag finds what stands in the way of taking these members away for a moment each.
func Defrag(f *cluster.Facts, members etcd.Members) Findings {
	var health Findings
	fs := ReachEtcd(f)
	for _, member := range members {
		fs.spare(f.Etcd, member, member.String())
	}
	if f.EtcdProblem == nil {
		health.etcd(f)
	}
	fs.advise(health)
	return fs
}

func (fs *Findings) spare(members etcd.Members, member etcd.Member, object string) {
	if err := members.CanRestart(member); err != nil {
		fs.add(quorum, object, "%v", err)
	} else {
		fs.fewVoters(members)
	}
}

func (fs *Findings) fewVoters(members etcd.Members) {
	if _, voters := members.Voters(); voters == 1 || voters == 2 {
		fs.add(shortOutage, "etcd", "with %d voters, it takes no writes while one is away", voters)
	}
}
