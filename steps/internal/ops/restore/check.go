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
		fs.Add(finding.NoEtcd, f.Config.Name, "no configured host that could be read has an etcd member set up")
		return fs
	}
	checkLeftBehind(&fs, f, r.Hosts)
	begun := slices.ContainsFunc(r.Hosts, func(m *cluster.Machine) bool { return m.Restore.Hash == backup.Hash })
	sharesMember := false
	for _, m := range r.Hosts {
		setup := m.Etcd()
		if member.CheckLayout(&fs, m) && backup.Version.Minor > setup.Version.Minor {
			fs.Merge(finding.EtcdVersion, m.Name, "the snapshot is of etcd %d.%d, and the member has %s",
				backup.Version.Major, backup.Version.Minor, setup.Version)
		}
		if m.Restore.Swapped && !begun {
			fs.Merge(finding.Unfinished, m.Name,
				"the restore of another snapshot has not finished, and this one takes its place")
		}
		_, wasMember := backup.Members.ByPeerURL(setup.PeerURLs()...)
		sharesMember = sharesMember || wasMember
	}
	switch ours, theirs := bytes.TrimSpace(f.Admin.CA()), bytes.TrimSpace(backup.KubernetesCA); {
	case len(theirs) > 0 && len(ours) > 0:
		if !bytes.Contains(theirs, ours) && !bytes.Contains(ours, theirs) {
			fs.Add(finding.ForeignSnapshot, o.File, "it is of a Kubernetes cluster with another CA")
		}
	case !sharesMember:
		fs.Add(finding.ForeignSnapshot, o.File, "none of its members, %s, is at an address of this cluster's",
			backup.Members.InitialCluster("unstarted"))
	}
	fs.Add(finding.WritesLost, o.File, "all that was written after this snapshot, at revision %d, is discarded",
		backup.Revision)
	if len(backup.Nodes) > 0 && !f.EtcdOnly {
		checkNodesSince(&fs, f, sets.New(backup.Nodes...))
	}
	return fs
}

// checkLeftBehind finds the hosts and members that would keep the old data.
func checkLeftBehind(fs *finding.List, f *cluster.Facts, restored []*cluster.Machine) {
	const leftOut = "it would be left out of the restored cluster"
	for _, m := range f.Surveyed() {
		if m.Problem != nil && (m.Is(config.ControlPlane) || m.Is(config.Etcd)) {
			fs.Add(finding.LeftBehind, m.Name, "%s, and must not come back as it is: %v", leftOut, m.Problem)
		} else if hasMemberSetUp(m) && !slices.Contains(restored, m) {
			fs.Add(finding.LeftBehind, m.Name, "%s, so its etcd must be stopped first", leftOut)
		}
	}
	for _, own := range f.Etcd {
		if f.HostOf(own) == nil && !own.Version.IsZero() {
			fs.Add(finding.LeftBehind, own.String(),
				"this member runs on no configured host of etcd's, and would carry on with the old data")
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
			"gone since the snapshot, and back after the restore, with the endpoint of that time")
	}
	if joined := sets.List(now.Difference(then)); len(joined) > 0 {
		fs.Add(finding.NodesForgotten, finding.Some(joined),
			"not in the snapshot, so no longer in the cluster after the restore")
	}
}

// BadSnapshot is the finding of a file that cannot be restored.
func BadSnapshot(file string, damage error) (fs finding.List) {
	fs.Add(finding.BadSnapshot, file, "%v", damage)
	return fs
}
