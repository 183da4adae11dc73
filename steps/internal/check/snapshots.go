package check

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
)

// Snapshot finds what is wrong with saving etcd to a file.
func Snapshot(f *cluster.Facts, file string, exists bool) Findings {
	var health Findings
	fs := ReachEtcd(f)
	if exists {
		fs.add(fileExists, file, "a file of this name exists")
	}
	if f.EtcdProblem == nil {
		health.etcd(f)
	}
	fs.advise(health)
	return fs
}

// BadSnapshot is the finding of a file that cannot be restored.
func BadSnapshot(file string, err error) Findings {
	var fs Findings
	fs.add(badSnapshot, file, "%v", err)
	return fs
}

// Restore finds what stands in the way of giving the members a snapshot's data.
func Restore(f *cluster.Facts, file string, backup etcd.Backup, members []*cluster.Machine) Findings {
	fs := hosts(f, len(members) == 0)
	if len(members) == 0 {
		fs.add(noEtcd, f.Config.Name, "no configured host that could be read has an etcd member set up")
		return fs
	}
	for _, m := range f.Surveyed() {
		if m.Problem != nil && (m.IsPlane() || m.Is(config.Etcd)) {
			fs.add(leftBehind, m.Name, "it would be left out of the restored cluster, and must not come back as it is: %v", m.Problem)
		} else if len(m.Etcd().PeerURLs()) > 0 && !m.Foreign && !slices.Contains(members, m) {
			fs.add(leftBehind, m.Name, "it would be left out of the restored cluster, so its etcd must be stopped first")
		}
	}
	for _, member := range f.Etcd {
		if f.HostOf(member) == nil && !member.Version.IsZero() {
			fs.add(leftBehind, member.String(), "this member runs on no configured host of etcd's, and would carry on with the old data")
		}
	}
	known := false
	for _, m := range members {
		setup := m.Etcd()
		if fs.layout(m) && backup.Version.Minor > setup.Version.Minor {
			fs.merge(etcdVersion, m.Name, "the snapshot is of etcd %d.%d, and the member has %s", backup.Version.Major, backup.Version.Minor, setup.Version)
		}
		if m.Restore.Swapped && m.Restore.Hash != backup.Hash && !slices.ContainsFunc(members, func(o *cluster.Machine) bool { return o.Restore.Hash == backup.Hash }) {
			fs.merge(unfinished, m.Name, "the restore of another snapshot has not finished, and this one takes its place")
		}
		_, was := backup.Members.ByPeerURL(setup.PeerURLs()...)
		known = known || was
	}
	switch ours, theirs := bytes.TrimSpace(f.Admin.CA()), bytes.TrimSpace(backup.KubernetesCA); {
	case len(theirs) > 0 && len(ours) > 0:
		if !bytes.Contains(theirs, ours) && !bytes.Contains(ours, theirs) {
			fs.add(foreignSnapshot, file, "it is of a Kubernetes cluster with another CA")
		}
	case !known:
		fs.add(foreignSnapshot, file, "none of its members, %s, is at an address of this cluster's", backup.Members.InitialCluster("unstarted"))
	}
	fs.add(writesLost, file, "all that was written after this snapshot, at revision %d, is discarded", backup.Revision)
	if len(backup.Nodes) > 0 && !f.Standalone {
		fs.nodesSince(f, sets.New(backup.Nodes...))
	}
	return fs
}

// nodesSince finds the nodes that have come and gone since a snapshot. Without an API, the configuration says which there are.
func (fs *Findings) nodesSince(f *cluster.Facts, then sets.Set[string]) {
	now := sets.New[string]()
	for _, n := range f.Nodes {
		now.Insert(n.Name)
	}
	if len(now) == 0 {
		for _, h := range f.Config.Hosts {
			if cluster.IsKubernetes(h) {
				now.Insert(h.Name)
			}
		}
	}
	if gone := sets.List(then.Difference(now)); len(gone) > 0 {
		fs.add(nodesReturn, some(gone), "gone since the snapshot, and back after the restore, with the endpoint of that time")
	}
	if joined := sets.List(now.Difference(then)); len(joined) > 0 {
		fs.add(nodesForgotten, some(joined), "not in the snapshot, so no longer in the cluster after the restore")
	}
}
