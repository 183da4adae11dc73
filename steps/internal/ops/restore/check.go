package restore

import (
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/release"
)

// checkRestore finds what stands in the way of giving the members a snapshot's data.
func checkRestore(f *cluster.Facts, _ Options, r *Facts) finding.List {
	if r.Source == InPlace {
		return nil
	}
	if len(r.Members) == 0 {
		fs, kind := check.Hosts(f, true), finding.NoEtcd
		kind.Fix = "To rebuild the cluster on blank hosts, run `kwiz recover --from FILE`."
		fs.Add(kind, f.Config.Name, "none of the hosts that kwiz could read is set up as an etcd member")
		return fs
	}
	fs, hash := r.checkHosts(), r.File.Snapshot.Hash
	begun := slices.ContainsFunc(r.Members, func(m *cluster.Machine) bool { return m.Restore.Hash == hash })
	for _, m := range r.Members {
		if m.Restore.Swapped && !begun {
			fs.Merge(finding.Unfinished, m.Name,
				"the restore of another snapshot has not finished, and this restore replaces it")
		}
	}
	r.checkFile(&fs)
	return fs
}

// checkHosts finds the hosts and members that would keep the old data, or the old endpoint.
func (r *Facts) checkHosts() (fs finding.List) {
	const leftOut = "the host would be left out of the restored cluster"
	f := r.Cluster
	for _, found := range check.Hosts(f, false) {
		m := f.Machines[found.Object]
		if isWorker := !m.Is(config.ControlPlane) && !m.Is(config.Etcd); isWorker && len(r.Record.OldEndpoints) == 0 {
			found = finding.PeerUnreachable.New(m.Name, "%v", m.Problem) // the work does not depend on it
		}
		fs = append(fs, found)
	}
	for _, m := range f.Surveyed() {
		switch keeps := r.Source == InPlace; {
		case m.Problem != nil && (m.Is(config.ControlPlane) || m.Is(config.Etcd)) && !keeps:
			kind := finding.LeftBehind
			kind.Fix = "Start the host. If it is gone for good, " +
				"take it out of the configuration, or override this finding."
			fs.Add(kind, m.Name, "%s, and must not start again with its old data: %v", leftOut, m.Problem)
		case slices.Contains(r.Members, m) && r.blank(m) == nil:
			member.CheckLayout(&fs, m)
		case hasMemberSetUp(m) && !slices.Contains(r.Members, m) && !keeps:
			fs.Add(finding.LeftBehind, m.Name, "%s, so its etcd must be stopped first", leftOut)
		}
	}
	for _, own := range f.Etcd {
		if f.HostOf(own) == nil && !own.Version.IsZero() && r.Source != InPlace {
			fs.Add(finding.LeftBehind, own.String(),
				"this member runs on no configured etcd host, and would keep running with the old data")
		}
	}
	if r.movesEndpoint() && r.owner() != nil {
		fs.Add(finding.EndpointMoves, r.Record.OldEndpoints[0],
			"the endpoint will be %s, the address of %s", r.Record.Endpoint, r.owner().Name)
	}
	return fs
}

// checkFile compares the snapshot with the hosts that are to serve it, and says what a restore of it loses.
func (r *Facts) checkFile(fs *finding.List) {
	r.checkOrigin(fs)
	r.checkKeys(fs, r.Servers)
	r.checkLosses(fs)
}

// checkOrigin finds a snapshot of another cluster, or of another version.
func (r *Facts) checkOrigin(fs *finding.List) {
	f, file, snapshot := r.Cluster, r.File.Path, r.File.Snapshot
	sharesMember := false
	for i, m := range r.Members {
		v := m.Etcd().Version
		if b := r.blank(m); b != nil && b.Etcd != nil {
			v, sharesMember = release.Reported(b.Etcd.Member.Version), sharesMember || r.File.Backup != nil
		}
		if snapshot.Version.Minor > v.Minor && !v.IsZero() {
			fs.Merge(finding.EtcdVersion, m.Name, "the snapshot is from etcd %d.%d, and the member runs %s",
				snapshot.Version.Major, snapshot.Version.Minor, v)
		}
		_, wasMember := snapshot.Members.ByPeerURL(r.Rebuild.Members[i].PeerURLs...)
		sharesMember = sharesMember || wasMember
	}
	switch ours, theirs := f.Admin.CA(), r.savedCA(); {
	case !backup.SameCA(ours, theirs):
		fs.Add(finding.ForeignSnapshot, file, "the snapshot is from a Kubernetes cluster with another CA")
	case (len(ours) == 0 || len(theirs) == 0) && !sharesMember:
		fs.Add(finding.ForeignSnapshot, file, "none of the snapshot's members, %s, has an address of this cluster",
			snapshot.Members.InitialCluster("unstarted"))
	}
	for _, m := range r.Servers {
		v := m.APIServer().Version()
		if b := r.blank(m); b != nil && b.ControlPlane != nil {
			v = staticPod(b.ControlPlane, kubeadm.APIServer).Version()
		}
		if then := r.Origin.Kubernetes; !then.IsZero() && !v.IsZero() && then.Minor != v.Minor {
			fs.Merge(finding.SnapshotVersion, m.Name,
				"the snapshot is from Kubernetes %s, and the API server runs %s", then, v)
		}
	}
}

func (r *Facts) checkLosses(fs *finding.List) {
	f, file, snapshot := r.Cluster, r.File.Path, r.File.Snapshot
	fs.Add(finding.WritesLost, file, "everything written after this snapshot (%s, revision %d) will be lost; "+
		"the current data is kept next to each member's data directory",
		r.Origin.Time.UTC().Format(timeLayout), snapshot.Revision)
	if gone := lists.Filter(cluster.NodeNames(r.Origin.Nodes), r.mayBeGone); len(gone) > 0 && !f.EtcdOnly {
		fs.Add(finding.NodesReturn, finding.Some(gone),
			"%s will reappear with the snapshot; kwiz then deletes each Node whose host is gone", finding.Nodes(gone))
	}
	if joined := lists.Without(r.forgotten(), r.Record.Rebuilt...); len(joined) > 0 {
		fs.Add(finding.NodesForgotten, finding.Some(joined),
			"%s joined after the snapshot, and will register again; the pods there will be replaced",
			finding.Nodes(joined))
	}
}

// checkKeys finds the API servers on these hosts that could not decrypt the snapshot.
func (r *Facts) checkKeys(fs *finding.List, hosts []*cluster.Machine) {
	for _, m := range hosts {
		keys, isServer := r.Encryption[m.Name]
		if b := r.blank(m); b != nil && b.ControlPlane != nil {
			keys, isServer = backup.EncryptionOf(*b.ControlPlane), true
		}
		if err := r.File.Unreadable(keys); err != nil && isServer {
			fs.Merge(finding.MissingEncryptionKey, m.Name, "in the API server's configuration, %v", err)
		}
	}
}

const timeLayout = "2006-01-02 15:04:05 UTC"

// savedCA is the cluster's CA in the snapshot or, where ConfigMaps are encrypted, among the backup's files.
func (r *Facts) savedCA() []byte {
	ca := r.File.Snapshot.KubernetesCA
	for _, old := range r.oldHosts() {
		if len(ca) == 0 {
			ca = backup.CAOf(old)
		}
	}
	return ca
}

// forgotten lists the nodes that the snapshot lacks.
func (r *Facts) forgotten() []string {
	if r.Source != FromFile || len(r.Origin.Nodes) == 0 {
		return nil
	}
	return lists.Without(cluster.Names(r.nodes()), cluster.NodeNames(r.Origin.Nodes)...)
}
