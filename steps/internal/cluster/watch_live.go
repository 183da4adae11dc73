package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lock"
)

// The nodes come from a watch. A host that loses power sends nothing, and leaves its watches open, so each
// API server and each member is also asked again and again. These two times add up to less than a second.
const (
	probePace = 500 * time.Millisecond
	slowProbe = 400 * time.Millisecond // an answer that takes longer shows as silence, unless the link is that slow
)

// live is what the API and etcd have told since the last survey. It outlasts a survey, which may be older.
type live struct {
	nodes     []kube.Node
	listed    chan struct{} // signals the first nodes
	nodesErr  error
	nodesSeen time.Time // when an API server was last ready while the watch was open

	servers       map[string]error // by host
	silentServers map[string]time.Time
	watched       string // the host that serves the open watch
	rewatch       context.CancelFunc

	members       etcd.Members
	membersSeen   time.Time // when the leader last listed them
	silentMembers map[uint64]time.Time

	holder                 *lock.Holder
	heldUntil              time.Time                 // when the lock last changed hands
	firstLeases            map[string]kube.NodeLease // as first read after the last bad news
	late, expired, renewed map[string]bool
}

func newLive() live {
	return live{
		listed: signal(), nodesErr: errors.New("the nodes have not been listed yet"),
		servers: map[string]error{}, silentServers: map[string]time.Time{}, silentMembers: map[uint64]time.Time{},
	}
}

// follow makes s the latest survey, and keeps the live facts current through its clients.
func (w *Watch) follow(ctx context.Context, s *Survey) (stop func()) {
	ctx, stop = context.WithCancel(ctx)
	f := s.Facts
	w.update(ctx, func() bool {
		l := &w.live
		if last := w.survey; last != nil && last.API != nil && s.API != nil && f.Admin.OtherCluster(last.Facts.Admin) {
			l.nodes = nil // the first control plane to answer was another cluster's
		}
		w.survey, l.firstLeases, l.renewed, l.holder, l.watched = s, nil, nil, f.Holder, ""
		maps.DeleteFunc(l.servers, func(name string, _ error) bool {
			return !slices.Contains(f.APIServers(), f.Machines[name])
		})
		clear(l.silentServers)
		clear(l.silentMembers)
		if f.Etcd != nil && !sameMembers(l.members, f.Etcd) {
			l.members, l.membersSeen = f.Etcd, time.Now()
		}
		if s.API == nil {
			l.nodesErr = f.APIProblem
		}
		return true
	})
	if s.API != nil {
		go w.followNodes(ctx, s)
		go wait.UntilWithContext(ctx, func(ctx context.Context) { w.readLock(ctx, s) }, probePace*3/2)
		leasePace := max(5*time.Second, time.Duration(len(f.Nodes))*15*time.Millisecond)
		go wait.UntilWithContext(ctx, func(ctx context.Context) { w.readLeases(ctx, s) }, leasePace)
		for _, m := range f.APIServers() {
			go w.followServer(ctx, s, m)
		}
	}
	if s.Etcd != nil {
		go w.followEtcd(ctx, s)
	}
	return stop
}

func (w *Watch) followNodes(ctx context.Context, s *Survey) {
	l, nodes := &w.live, &kube.NodeWatch{Client: s.API}
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		watching, rewatch := context.WithCancel(ctx)
		defer rewatch()
		opened := false
		fail := func(err error) {
			w.update(watching, func() bool {
				if opened {
					return false
				}
				was := l.nodesErr
				l.nodesErr = err
				return was == nil
			})
		}
		defer time.AfterFunc(s.Timeouts.Request, func() { fail(errors.New("the watch has not opened")) }).Stop()
		fail(nodes.Follow(watching, func(now []kube.Node) {
			w.update(ctx, func() bool {
				if !opened {
					opened, l.watched, l.rewatch = true, s.API.Preferred(), rewatch
				}
				if l.nodes != nil && !slices.EqualFunc(l.nodes, now, looksAlike) {
					notify(w.due)
				}
				l.nodes, l.nodesErr, l.nodesSeen = now, nil, time.Now()
				notify(l.listed)
				return true
			})
		}))
	}, probePace/2)
}

// looksAlike is false for a change of a node that its host's facts may bear on.
func looksAlike(a, b kube.Node) bool {
	return a.UID == b.UID && a.Ready() == b.Ready() && a.Kubelet == b.Kubelet && a.BootID == b.BootID
}

// probe asks at probePace until ctx ends. It calls silent whenever an answer is slow to come.
func probe(ctx context.Context, ask func(), silent func(since time.Time)) {
	patience := slowProbe
	wait.NonSlidingUntilWithContext(ctx, func(context.Context) {
		asked := time.Now()
		var reported sync.WaitGroup
		reported.Add(1)
		slow := time.AfterFunc(patience, func() { silent(asked); reported.Done() })
		if ask(); !slow.Stop() {
			reported.Wait()
		}
		patience = max(slowProbe, 3*time.Since(asked))
		silent(time.Time{})
	}, probePace)
}

// noteSilence reports whether it has changed the map.
func noteSilence[K comparable](silent map[K]time.Time, key K, since time.Time) bool {
	_, was := silent[key]
	if delete(silent, key); !since.IsZero() {
		silent[key] = since
	}
	return was == since.IsZero()
}

func (w *Watch) followServer(ctx context.Context, s *Survey, m *Machine) {
	l, server := &w.live, s.Server(m, m.Facts)
	avoid := func() {
		if s.API.Avoid(m.Name); l.watched == m.Name {
			l.watched = ""
			l.rewatch()
		}
	}
	probe(ctx, func() {
		err := s.API.Ready(ctx, server)
		w.update(ctx, func() bool {
			was, known := l.servers[m.Name]
			if l.servers[m.Name] = err; err == nil && l.nodesErr == nil {
				l.nodesSeen = time.Now()
			}
			flipped := (was == nil) != (err == nil)
			if flipped {
				l.firstLeases, l.renewed = nil, nil
				notify(w.due)
			}
			if flipped && err != nil {
				avoid()
			}
			return flipped || !known
		})
	}, func(since time.Time) {
		w.update(ctx, func() bool {
			if l.servers[m.Name] != nil { // it is known to be down
				since = time.Time{}
			}
			if !since.IsZero() {
				avoid()
			}
			return noteSilence(l.silentServers, m.Name, since)
		})
	})
}

// followEtcd probes every member, and starts over whenever the leader lists others.
func (w *Watch) followEtcd(ctx context.Context, s *Survey) {
	for ctx.Err() == nil {
		var members etcd.Members
		w.update(ctx, func() bool { members = w.live.members; clear(w.live.silentMembers); return false })
		current, outdated := context.WithCancel(ctx)
		for _, m := range members {
			go w.followMember(current, &etcd.Probe{Client: s.Etcd, Member: m}, outdated)
		}
		<-current.Done()
		outdated()
	}
}

func (w *Watch) followMember(ctx context.Context, p *etcd.Probe, outdated func()) {
	defer p.Close()
	l, id := &w.live, p.Member.ID
	probe(ctx, func() {
		now, list := p.Ask(ctx)
		w.update(ctx, func() bool {
			was, _ := l.members.ByID(id)
			// These change all the time. The screen has only the size, which may be 5% behind.
			now.Revision, now.DBInUse = was.Revision, was.DBInUse
			if growth := now.DBSize - was.DBSize; max(growth, -growth) < was.DBSize/20 {
				now.DBSize = was.DBSize
			}
			changed := !reflect.DeepEqual(was, now)
			if list != nil {
				l.membersSeen = time.Now()
			}
			if list != nil && !sameMembers(l.members, list) {
				l.members = withHealth(list, l.members)
				notify(w.due)
				outdated()
				return true
			}
			if was.Healthy() != now.Healthy() {
				notify(w.due)
			}
			l.members = slices.Clone(l.members)
			l.members[slices.IndexFunc(l.members, func(m etcd.Member) bool { return m.ID == id })] = now
			return changed
		})
	}, func(since time.Time) {
		w.update(ctx, func() bool {
			if m, _ := l.members.ByID(id); !m.Healthy() {
				since = time.Time{}
			}
			return noteSilence(l.silentMembers, id, since)
		})
	})
}

func sameMembers(a, b etcd.Members) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(m etcd.Member) bool {
		other, found := b.ByID(m.ID)
		return !found || other.Name != m.Name || other.Learner != m.Learner ||
			!slices.Equal(other.ClientURLs, m.ClientURLs)
	})
}

// withHealth gives the members of a list what is known of them.
func withHealth(list, known etcd.Members) etcd.Members {
	for i, m := range list {
		was, found := known.ByID(m.ID)
		if !found {
			was.Problem = "the member is new, and has not answered yet"
		}
		m.Problem, m.Leader, m.Version, m.DBSize = was.Problem, was.Leader, was.Version, was.DBSize
		list[i] = m
	}
	slices.SortFunc(list, func(a, b etcd.Member) int { return strings.Compare(a.String(), b.String()) })
	return list
}

func (w *Watch) readLock(ctx context.Context, s *Survey) {
	holder, err := s.API.Lease().Holder(ctx)
	w.update(ctx, func() bool {
		was := w.live.holder
		onHostsOnly := was != nil && holder == nil && was == s.Facts.Holder && s.Facts.HeldOnHosts
		if err != nil || onHostsOnly || cmp.Or(was, new(lock.Holder)).Run == cmp.Or(holder, new(lock.Holder)).Run {
			return false
		}
		w.live.holder, w.live.heldUntil = holder, time.Now()
		notify(w.due)
		return true
	})
}

func (w *Watch) readLeases(ctx context.Context, s *Survey) {
	asked := time.Now()
	leases, err := s.API.NodeLeases(ctx)
	if err != nil {
		return
	}
	late, expired := s.Facts.overdue(leases, asked)
	w.update(ctx, func() bool {
		l, renewed := &w.live, map[string]bool{}
		if l.firstLeases == nil {
			l.firstLeases = leases
		}
		for name, lease := range leases {
			if lease.End.After(l.firstLeases[name].End) {
				renewed[name] = true
			}
		}
		if len(late) > len(l.late) {
			notify(w.due)
		}
		changed := !maps.Equal(l.late, late) || !maps.Equal(l.expired, expired) || !maps.Equal(l.renewed, renewed)
		l.late, l.expired, l.renewed = late, expired, renewed
		return changed
	})
}

// View lays the live facts over those of the last survey.
func (w *Watch) View() View {
	w.mu.Lock()
	defer w.mu.Unlock()
	v, l := w.view, &w.live
	if w.survey == nil {
		return v
	}
	f := *w.survey.Facts
	v.Facts, v.SilentServers, v.SilentMembers = &f, maps.Clone(l.silentServers), maps.Clone(l.silentMembers)
	v.Late, f.ReadInRun = l.late, f.Holder != nil || f.Time.Before(l.heldUntil)
	f.Machines, f.Routes, f.Holder = maps.Clone(f.Machines), slices.Clone(f.Routes), l.holder
	if l.nodes != nil {
		f.Nodes = l.nodes
	}
	if l.members != nil {
		f.Etcd = l.members
		if !slices.ContainsFunc(l.members, func(m etcd.Member) bool { return m.Leader && m.Healthy() }) ||
			w.survey.Etcd == nil {
			v.EtcdLost = l.membersSeen
		}
	}

	var down []error
	for name, problem := range l.servers {
		m := *f.Machines[name]
		m.APIProblem, f.Machines[name] = problem, &m
		if problem != nil {
			down = append(down, problem)
		}
	}
	if len(down) > 0 {
		ownerOf := f.owners()
		for i, r := range f.Routes {
			if owner := ownerOf(r.Resolved); owner != nil {
				f.Routes[i].Problem = cmp.Or(r.Problem, owner.APIProblem)
			}
		}
	}
	if allDown := len(down) > 0 && len(down) == len(l.servers); allDown {
		f.APIProblem = cmp.Or(f.APIProblem, errors.New("no API server is ready"))
	}
	if l.nodes != nil && (l.nodesErr != nil || len(down)+len(l.silentServers) >= max(1, len(l.servers))) {
		v.NodesLost = l.nodesSeen
	}
	f.Nodes = slices.Clone(f.Nodes)
	f.correctReadiness(l.expired, l.renewed)
	return v
}
