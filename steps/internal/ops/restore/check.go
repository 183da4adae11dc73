package restore

import (
	"bytes"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/member"
)

// checkRestore finds what stands in the way of giving the members a snapshot's data.
func checkRestore(f *cluster.Facts, o Options, r Facts) finding.List {
	if r.Started {
		return nil
	}
	fs, backup := check.Hosts(f, len(r.Hosts) == 0), r.Target.Backup
	if len(r.Hosts) == 0 {
		fs.Add(finding.NoEtcd, f.Config.Name, "none of the hosts that kwiz could read is set up as an etcd member")
		return fs
	}
	checkLeftBehind(&fs, f, r.Hosts)
	begun := slices.ContainsFunc(r.Hosts, func(m *cluster.Machine) bool { return m.Restore.Hash == backup.Hash })
	sharesMember := false
	for _, m := range r.Hosts {
		setup := m.Etcd()
		if member.CheckLayout(&fs, m) && backup.Version.Minor > setup.Version.Minor {
			fs.Merge(finding.EtcdVersion, m.Name, "the snapshot is from etcd %d.%d, and the member runs %s",
				backup.Version.Major, backup.Version.Minor, setup.Version)
		}
		if m.Restore.Swapped && !begun {
			fs.Merge(finding.Unfinished, m.Name,
				"the restore of another snapshot has not finished, and this restore replaces it")
		}
		_, wasMember := backup.Members.ByPeerURL(setup.PeerURLs()...)
		sharesMember = sharesMember || wasMember
	}
	switch ours, theirs := bytes.TrimSpace(f.Admin.CA()), bytes.TrimSpace(backup.KubernetesCA); {
	case len(theirs) > 0 && len(ours) > 0:
		if !bytes.Contains(theirs, ours) && !bytes.Contains(ours, theirs) {
			fs.Add(finding.ForeignSnapshot, o.File, "the snapshot is from a Kubernetes cluster with another CA")
		}
	case !sharesMember:
		fs.Add(finding.ForeignSnapshot, o.File, "none of the snapshot's members, %s, has an address of this cluster",
			backup.Members.InitialCluster("unstarted"))
	}
	fs.Add(finding.WritesLost, o.File, "everything written after this snapshot (revision %d) will be lost; "+
		"the current data is kept next to each member's data directory", backup.Revision)
	if len(backup.Nodes) > 0 && !f.EtcdOnly {
		checkNodesSince(&fs, f, sets.New(backup.Nodes...))
	}
	return fs
}

// checkLeftBehind finds the hosts and members that would keep the old data.
func checkLeftBehind(fs *finding.List, f *cluster.Facts, restored []*cluster.Machine) {
	const leftOut = "the host would be left out of the restored cluster"
	for _, m := range f.Surveyed() {
		if m.Problem != nil && (m.Is(config.ControlPlane) || m.Is(config.Etcd)) {
			fs.Add(finding.LeftBehind, m.Name, "%s, and must not start again with its old data: %v", leftOut, m.Problem)
		} else if hasMemberSetUp(m) && !slices.Contains(restored, m) {
			fs.Add(finding.LeftBehind, m.Name, "%s, so its etcd must be stopped first", leftOut)
		}
	}
	for _, own := range f.Etcd {
		if f.HostOf(own) == nil && !own.Version.IsZero() {
			fs.Add(finding.LeftBehind, own.String(),
				"this member runs on no configured etcd host, and would keep running with the old data")
		}
	}
}

func hasMemberSetUp(m *cluster.Machine) bool { return len(m.Etcd().PeerURLs()) > 0 && !m.Foreign }

// checkNodesSince finds the nodes that have come and gone since a snapshot. Without an API, it goes by kwiz.yaml.
func checkNodesSince(fs *finding.List, f *cluster.Facts, then sets.Set[string]) {
	now := sets.New(cluster.NodeNames(f.Nodes)...)
	if len(now) == 0 {
		for _, h := range f.Config.Hosts {
			if h.HasNodeRole() {
				now.Insert(h.Name)
			}
		}
	}
	if gone := sets.List(then.Difference(now)); len(gone) > 0 {
		fs.Add(finding.NodesReturn, finding.Some(gone),
			"%s will reappear. controlPlaneEndpoint will revert to its value in the snapshot, "+
				"which may be the address of a removed node.", finding.Nodes(gone))
	}
	if joined := sets.List(now.Difference(then)); len(joined) > 0 {
		fs.Add(finding.NodesForgotten, finding.Some(joined),
			"%s joined after the snapshot, and will be missing from the cluster after the restore",
			finding.Nodes(joined))
	}
}

// BadSnapshot is the finding of a file that cannot be restored.
func BadSnapshot(file string, damage error) (fs finding.List) {
	fs.Add(finding.BadSnapshot, file, "%v", damage)
	return fs
}
