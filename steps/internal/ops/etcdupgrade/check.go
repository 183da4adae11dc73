package etcdupgrade

import (
	"slices"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/member"
)

// checkMembers finds what stands in the way of bringing the members on the machines to version v.
func checkMembers(f *cluster.Facts, _ Options, u Facts) finding.List {
	v, machines := u.Target, u.Behind
	fs := check.Reach(f)
	if f.ReadError() != nil || f.EtcdProblem != nil {
		return append(fs, check.ReachEtcd(f)...)
	}
	// One that an earlier run left in the middle of its restart goes first, and is waited for.
	members := slices.Clone(f.Etcd)
	for i, own := range members {
		switch m := f.HostOf(own); {
		case m == nil || m.Problem == nil && m.Etcd().Layout == "":
			fs.Add(finding.NotConfigured, own.String(), "no configured host runs this member")
		case m.Problem != nil:
			fs.Add(check.ReachKind(m.Problem), m.Name, "%v", m.Problem)
		case m.Etcd().Version == v:
			members[i].Problem = ""
		}
	}
	if len(machines) == 0 {
		return fs
	}
	if err := f.Etcd.CanRun(v); err != nil {
		fs.Add(finding.EtcdVersion, v.String(), "%v", err)
	}
	for _, m := range machines {
		own, _ := f.Member(m)
		if own.Version.Compare(v) > 0 && m.Etcd().Version != v {
			fs.Merge(finding.Downgrade, m.Name, "its member is at %s already", own.Version)
		}
		if u.Details[m.Name].Puppet.Owns(m.Etcd()) {
			fs.Merge(finding.PuppetOwned, m.Name, "Puppet manages etcd, and may put the old version back")
		}
		member.CheckLayout(&fs, m)
		member.CheckNextMinor(&fs, f.Etcd, v, m)
		check.CanRestart(&fs, members, own, m.Name)
	}
	if m := machines[0]; f.HasStackedMember(m) && m.Etcd().Layout == etcdconf.StaticPod {
		fs.Add(finding.EtcdPinned, f.Config.Name, "kubeadm-config will name the image tag %s, and later upgrades of Kubernetes will keep it", m.Etcd().TagAt(v))
	}
	return fs
}
