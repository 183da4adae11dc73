package restore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// Survivor is a host with a member's data, whether or not the member runs.
type Survivor struct {
	*cluster.Machine
	Data   host.EtcdData
	Log    etcd.Log
	Damage error
}

func (r *Facts) readSurvivors(ctx context.Context, s *cluster.Survey) {
	r.Survivors, r.OldPeers, r.Unusable = r.survivors(ctx, s)
}

// survivors lists the hosts that have the cluster's data, the most advanced first.
// A member that has lost its data may have started a cluster of its own, even under the same IDs.
func (r *Facts) survivors(ctx context.Context, s *cluster.Survey,
) (all []Survivor, peers []string, problems map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Snapshot)
	defer cancel()
	found, problems := map[string]Survivor{}, map[string]error{}
	for _, m := range r.Members { // in turn, since each log may take a hundred megabytes
		if found[m.Name], problems[m.Name] = r.readSurvivor(ctx, s, m); problems[m.Name] == nil {
			problems[m.Name] = found[m.Name].Damage
		}
		survivor := found[m.Name]
		peers = append(peers, survivor.Data.PeerURLs...)
		if survivor.Log.ClusterID != 0 {
			all = append(all, survivor)
		}
	}
	maps.DeleteFunc(problems, func(_ string, err error) bool { return err == nil })
	slices.SortStableFunc(all, func(a, b Survivor) int { return b.Log.Compare(a.Log) })
	if r.Cluster.EtcdOnly && len(all) > 0 { // only its short log gives away a cluster that has started anew
		byCommit := func(a, b Survivor) int { return cmp.Compare(a.Log.Committed(), b.Log.Committed()) }
		longest := slices.MaxFunc(all, byCommit)
		all = lists.Reject(all, func(s Survivor) bool {
			return s.Log.ClusterID == longest.Log.ClusterID && s.Log.Index < longest.Log.Committed()
		})
	}
	return all, lists.Distinct(peers), problems
}

func (r *Facts) readSurvivor(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (found Survivor, err error) {
	dataDir, walDir := m.Etcd().DataDir(), m.Etcd().Get("wal-dir")
	if b := r.blank(m); b != nil && b.Etcd != nil { // etcd's own disk may have outlived the system's
		dataDir, walDir = b.Etcd.Member.DataDir, b.Etcd.Member.WALDir
	}
	found.Machine = m
	if found.Data, err = s.Host(m).EtcdData(ctx, dataDir, walDir, etcd.KubeadmKey); err != nil {
		return found, err
	}
	if found.Data.LogFile == "" || !found.Data.HasKey && !r.Cluster.EtcdOnly {
		return found, nil
	}
	log, err := s.Host(m).FetchLog(ctx, found.Data.LogFile)
	if err == nil {
		found.Log, found.Damage = etcd.ReadLog(log)
	}
	return found, err
}

// fileIsNewer compares the file with the most advanced survivor: by their logs if they share one, or else by time.
func (r *Facts) fileIsNewer() bool {
	best := r.Survivors[0]
	switch {
	case r.File == nil:
		return false
	case r.File.Backup != nil && r.File.Backup.Etcd.ClusterID == best.Log.ClusterID:
		return r.File.Backup.Etcd.RaftIndex > best.Log.Index
	}
	return r.Origin.Time.After(best.lastWrite())
}

// lastWrite is by this machine's clock.
func (s Survivor) lastWrite() time.Time { return s.Data.Written.Add(-s.ClockAhead) }

func (s Survivor) lastWriteText() string { return s.lastWrite().UTC().Format(timeLayout) }
