package etcd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"kwiz/steps/internal/release"
)

// Member is one member, as it was when asked.
type Member struct {
	ID         uint64
	Name       string // empty until it has started
	PeerURLs   []string
	ClientURLs []string
	Learner    bool

	Problem string // why it is not healthy; empty if it is
	Leader  bool
	Version release.Version // zero if it does not answer
	Auth    bool            // etcd's authentication is enabled

	DBSize, DBInUse, Revision int64
	ClusterID, RaftIndex      uint64
	Alarms                    []string
}

// Healthy reports whether the member answers and follows a leader.
func (m Member) Healthy() bool { return m.Problem == "" }

func (m Member) String() string { return cmp.Or(m.Name, strings.Join(m.PeerURLs, ",")) }

// Members is a cluster's membership. Its methods are the rules of quorum, and do no I/O.
type Members []Member

// ByPeerURL finds the member that has one of the URLs. Names will not do: they
// need not be host names, and a member that never started has none.
func (ms Members) ByPeerURL(urls ...string) (Member, bool) {
	return ms.find(func(m Member) bool {
		return slices.ContainsFunc(m.PeerURLs, func(url string) bool { return slices.Contains(urls, url) })
	})
}

// ByID finds the member with that ID.
func (ms Members) ByID(id uint64) (Member, bool) {
	return ms.find(func(m Member) bool { return m.ID == id })
}

// Leader finds the member that leads, or else any healthy voter.
func (ms Members) Leader() (Member, bool) {
	if leader, found := ms.find(func(m Member) bool { return m.Leader && m.Healthy() }); found {
		return leader, true
	}
	return ms.Successor(Member{})
}

// Freshest finds the member to take a snapshot from: the leader or, without quorum, the one at the highest revision.
func (ms Members) Freshest() (Member, bool) {
	if leader, found := ms.Leader(); found || len(ms) == 0 {
		return leader, found
	}
	m := slices.MaxFunc(ms, func(a, b Member) int { return cmp.Compare(a.Revision, b.Revision) })
	return m, !m.Version.IsZero()
}

// Oldest is the lowest version among the members that answer, which is what the cluster speaks.
func (ms Members) Oldest() (oldest release.Version) {
	for _, m := range ms {
		if !m.Version.IsZero() && (oldest.IsZero() || m.Version.Compare(oldest) < 0) {
			oldest = m.Version
		}
	}
	return oldest
}

// InitialCluster formats the members for --initial-cluster. A member that has not started gets the name unnamed.
func (ms Members) InitialCluster(unnamed string) string {
	var entries []string
	for _, m := range ms {
		for _, url := range m.PeerURLs {
			entries = append(entries, cmp.Or(m.Name, unnamed)+"="+url)
		}
	}
	slices.Sort(entries)
	return strings.Join(entries, ",")
}

// Successor finds a healthy voter to lead in place of m.
func (ms Members) Successor(m Member) (Member, bool) {
	return ms.Without(m).find(func(o Member) bool { return !o.Learner && o.Healthy() })
}

// Voters counts the members that vote, and the healthy among them.
func (ms Members) Voters() (healthy, all int) {
	for _, m := range ms {
		if !m.Learner {
			all++
			if m.Healthy() {
				healthy++
			}
		}
	}
	return healthy, all
}

// HasQuorum reports whether most voters are healthy.
func (ms Members) HasQuorum() bool {
	healthy, all := ms.Voters()
	return healthy > all/2
}

// Survives counts the further failures that the quorum can take. It is negative without one.
func (ms Members) Survives() int {
	healthy, all := ms.Voters()
	return healthy - (all/2 + 1)
}

// CanPromote says why the learner cannot become a voter, counting the voters as they will be.
func (ms Members) CanPromote(learner Member) error {
	if !learner.Healthy() {
		return fmt.Errorf("the learner is not healthy: %s", learner.Problem)
	}
	learner.Learner = false
	if after := append(ms.Without(learner), learner); !ms.HasQuorum() || !after.HasQuorum() {
		return after.quorumError(fmt.Sprintf("with %s as a voting member, etcd would have no quorum", learner))
	}
	return nil
}

// CanServe says why etcd takes no writes.
func (ms Members) CanServe() error {
	if !ms.HasQuorum() {
		return ms.quorumError("etcd has no quorum")
	}
	return nil
}

// CanRemove says why m cannot leave, counting the voters as they will be.
func (ms Members) CanRemove(m Member) error {
	if err := ms.CanServe(); err != nil {
		return err
	}
	if rest := ms.Without(m); !rest.HasQuorum() {
		return rest.quorumError(fmt.Sprintf("without %s, etcd would have no quorum", m))
	}
	return nil
}

// CanRestart says why m cannot restart. With one or two voters a short outage
// is unavoidable, so there it is enough that all are healthy.
func (ms Members) CanRestart(m Member) error {
	if healthy, all := ms.Voters(); all <= 2 && healthy == all {
		return nil
	}
	m.Problem = "restarting"
	if during := append(ms.Without(m), m); !during.HasQuorum() {
		return during.quorumError(fmt.Sprintf("while %s restarts, etcd would have no quorum", m))
	}
	return nil
}

// CanAdd says why no member can join. etcd wants every voter connected, and takes one learner at a time.
func (ms Members) CanAdd() error {
	if m, found := ms.find(func(m Member) bool { return m.Learner }); found {
		return fmt.Errorf("etcd already has a learner, %s", m)
	}
	if healthy, all := ms.Voters(); healthy < all || all == 0 {
		return ms.quorumError("etcd accepts a new member only while all members are healthy")
	}
	return nil
}

func (ms Members) quorumError(what string) error {
	healthy, all := ms.Voters()
	var problems string
	for _, m := range ms {
		if !m.Healthy() {
			problems += fmt.Sprintf("; %s: %s", m, m.Problem)
		}
	}
	return fmt.Errorf("%s (%d of %d voting members healthy%s)", what, healthy, all, problems)
}

// Without is the membership after m has left.
func (ms Members) Without(m Member) Members {
	return slices.DeleteFunc(slices.Clone(ms), func(o Member) bool { return o.ID == m.ID })
}

func (ms Members) find(is func(Member) bool) (Member, bool) {
	if i := slices.IndexFunc(ms, is); i >= 0 {
		return ms[i], true
	}
	return Member{}, false
}

// BumpFrom is how far to raise a snapshot's revision to pass any that a watcher has seen, so that each lists again.
// Members that are down, or have lost their data, cannot say how far that is. So the revision becomes the time in
// microseconds: no cluster takes writes that fast, and tools that read numbers as floats still get it right.
func (ms Members) BumpFrom(snapshot int64, now time.Time) int64 {
	const margin = 1_000_000 // for the writes until the members stop
	latest := snapshot
	for _, m := range ms {
		latest = max(latest, m.Revision)
	}
	return max(latest+margin, now.UnixMicro()) - snapshot
}

// CanRun says why a member of version v cannot run in this cluster.
func (ms Members) CanRun(v release.Version) error {
	oldest := ms.Oldest()
	switch row, known := release.EtcdMinors[v.Minor]; {
	case v.Major != 3 || !known:
		return fmt.Errorf("kwiz supports etcd 3.4 to 3.%d, not %s", 3+len(release.EtcdMinors), v)
	case v.Minor < oldest.Minor:
		return fmt.Errorf("%s is an older minor version than %s, which the members run", v, oldest)
	case v.Minor > oldest.Minor+1:
		return fmt.Errorf("%s is more than one minor version ahead of %s, which the members run", v, oldest)
	case v.Minor > oldest.Minor && oldest.Compare(row.MinPeer) < 0:
		return fmt.Errorf("%s needs every member at %s or later, but a member runs %s", v, row.MinPeer, oldest)
	}
	return nil
}

// ToolsFor is the release whose tools restore a snapshot for members of version v.
func ToolsFor(v release.Version) release.Version {
	if first := release.EtcdMinors[v.Minor].MinRestore; v.Compare(first) < 0 {
		return first
	}
	return v
}

// Full reports whether etcd refuses writes because a database has reached its quota.
func (ms Members) Full() bool {
	return slices.ContainsFunc(ms, func(m Member) bool {
		return strings.Contains(strings.Join(m.Alarms, " "), etcdserverpb.AlarmType_NOSPACE.String())
	})
}
