package check

import (
	"cmp"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
)

// byGravity has trouble of the whole cluster before that of one host, and a cause before its effects.
var byGravity = []finding.Kind{
	finding.ChangedHostKey, finding.UnknownHostKey,
	finding.Quorum, finding.NoAPI, finding.NoEtcd, finding.CertExpired, finding.EtcdAlarm, finding.EndpointDown,
	finding.Fragile, finding.Unreachable, finding.PeerUnreachable, finding.EtcdUnhealthy, finding.APIUnhealthy,
	finding.NodeNotReady,
}

// GravestFirst orders the findings about a cluster's health, and adds what its unhealthy etcd members mean for it.
func GravestFirst(f *cluster.Facts, fs finding.List) finding.List {
	fs = append(faultTolerance(f), fs...)
	rank := func(found event.Finding) int {
		i := slices.IndexFunc(byGravity, func(k finding.Kind) bool { return k.ID == found.ID })
		switch {
		case found.ID == finding.SingleEndpoint.ID: // nothing is wrong yet
			i = len(byGravity) + 1
		case i < 0:
			i = len(byGravity)
		}
		if found.Blocks() {
			return i
		}
		return i + 2*len(byGravity)
	}
	slices.SortStableFunc(fs, func(a, b event.Finding) int { return cmp.Compare(rank(a), rank(b)) })
	return fs
}

func faultTolerance(f *cluster.Facts) (fs finding.List) {
	healthy, voters := f.Etcd.Voters()
	switch {
	case f.EtcdProblem != nil || healthy == voters:
	case !f.Etcd.HasQuorum():
		lost := finding.Quorum
		lost.Fix = "Start the unhealthy etcd members again. If their data is lost, run `kwiz recover`."
		if f.ReadError() == nil { // status blocks only where it cannot read the cluster
			lost.Weight = finding.Warns
		}
		fs.Add(lost, "etcd", "etcd has no quorum: %d of %d voting members are healthy. Running pods keep running, "+
			"but nothing can be changed, scheduled or replaced.", healthy, voters)
	case f.Etcd.Survives() == 0:
		fragile := finding.Fragile
		fragile.Fix = "Start the unhealthy etcd members again, or replace each dead member: " +
			"`kwiz node replace OLD NEW --dead`."
		fs.Add(fragile, "etcd", "fault tolerance: 0. %d of %d voting members are healthy; after one more failure, "+
			"etcd loses quorum and the API goes down", healthy, voters)
	}
	return fs
}
