package restore

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/member"
)

// checkRestore finds what stands in the way of giving the members a snapshot's data.
func checkRestore(f *cluster.Facts, file string, backup etcd.Backup, members []*cluster.Machine) finding.List {
	fs := check.Hosts(f, len(members) == 0)
	if len(members) == 0 {
		fs.Add(finding.NoEtcd, f.Config.Name, "no configured host that could be read has an etcd member set up")
		return fs
	}
	for _, m := range f.Surveyed() {
		if m.Problem != nil && (m.Is(config.ControlPlane) || m.Is(config.Etcd)) {
			fs.Add(finding.LeftBehind, m.Name, "it would be left out of the restored cluster, and must not come back as it is: %v", m.Problem)
		} else if len(m.Etcd().PeerURLs()) > 0 && !m.Foreign && !slices.Contains(members, m) {
			fs.Add(finding.LeftBehind, m.Name, "it would be left out of the restored cluster, so its etcd must be stopped first")
		}
	}
	for _, own := range f.Etcd {
		if f.HostOf(own) == nil && !own.Version.IsZero() {
			fs.Add(finding.LeftBehind, own.String(), "this member runs on no configured host of etcd's, and would carry on with the old data")
		}
	}
	known := false
	for _, m := range members {
		setup := m.Etcd()
		if member.CheckLayout(&fs, m) && backup.Version.Minor > setup.Version.Minor {
			fs.Merge(finding.EtcdVersion, m.Name, "the snapshot is of etcd %d.%d, and the member has %s", backup.Version.Major, backup.Version.Minor, setup.Version)
		}
		if m.Restore.Swapped && m.Restore.Hash != backup.Hash && !slices.ContainsFunc(members, func(o *cluster.Machine) bool { return o.Restore.Hash == backup.Hash }) {
			fs.Merge(finding.Unfinished, m.Name, "the restore of another snapshot has not finished, and this one takes its place")
		}
		_, was := backup.Members.ByPeerURL(setup.PeerURLs()...)
		known = known || was
	}
	switch ours, theirs := bytes.TrimSpace(f.Admin.CA()), bytes.TrimSpace(backup.KubernetesCA); {
	case len(theirs) > 0 && len(ours) > 0:
		if !bytes.Contains(theirs, ours) && !bytes.Contains(ours, theirs) {
			fs.Add(finding.ForeignSnapshot, file, "it is of a Kubernetes cluster with another CA")
		}
	case !known:
		fs.Add(finding.ForeignSnapshot, file, "none of its members, %s, is at an address of this cluster's", backup.Members.InitialCluster("unstarted"))
	}
	fs.Add(finding.WritesLost, file, "all that was written after this snapshot, at revision %d, is discarded", backup.Revision)
	if len(backup.Nodes) > 0 && !f.Standalone {
		checkNodesSince(&fs, f, sets.New(backup.Nodes...))
	}
	return fs
}

// checkNodesSince finds the nodes that have come and gone since a snapshot. Without an API, the configuration says which there are.
func checkNodesSince(fs *finding.List, f *cluster.Facts, then sets.Set[string]) {
	now := sets.New[string]()
	for _, n := range f.Nodes {
		now.Insert(n.Name)
	}
	if len(now) == 0 {
		for _, h := range f.Config.Hosts {
			if h.HasNodeRole() {
				now.Insert(h.Name)
			}
		}
	}
	if gone := sets.List(then.Difference(now)); len(gone) > 0 {
		fs.Add(finding.NodesReturn, finding.Some(gone), "gone since the snapshot, and back after the restore, with the endpoint of that time")
	}
	if joined := sets.List(now.Difference(then)); len(joined) > 0 {
		fs.Add(finding.NodesForgotten, finding.Some(joined), "not in the snapshot, so no longer in the cluster after the restore")
	}
}

// BadSnapshot is the finding of a file that cannot be restored.
func BadSnapshot(file string, damage error) (fs finding.List) {
	fs.Add(finding.BadSnapshot, file, "%v", damage)
	return fs
}
