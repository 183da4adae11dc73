package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// A Watch keeps a cluster's facts current. What the API and etcd tell is live: see watch_live.go. What only SSH
// tells comes from surveys, which it repeats when the live facts change, and otherwise now and then.
// It is safe for concurrent use.
type Watch struct {
	Changed chan struct{} // signals that View has something new

	fleet  *Fleet
	config func() *config.Config
	due    chan struct{} // the live facts have changed in a way that SSH may explain
	asked  chan struct{} // the operator wants every host read again

	mu     sync.Mutex
	survey *Survey // the latest; its facts are not changed any more
	view   View    // without its Facts
	live   live
}

// View is a cluster as a Watch knows it now.
type View struct {
	Facts *Facts // nil until a host has been read

	Surveying bool
	Surveys   int       // those of all hosts, which the operator has asked for; until the first, Facts has only nodes
	HostsRead time.Time // when the last survey of all hosts began
	NodesLost time.Time // since when the nodes are not live; zero while they are
	EtcdLost  time.Time // likewise, for the list of members

	// Since when a request has gone unanswered, if that is unusually long and has yet to time out.
	SilentServers map[string]time.Time
	SilentMembers map[uint64]time.Time
	Late          map[string]bool // the nodes whose kubelet has missed a renewal of its Lease

	UnknownKeys map[string]*remote.UnknownKeyError
	Secrets     []*remote.SecretError
}

const (
	// fewHosts is how many a survey reads unasked, and how many a Watch stays connected to.
	fewHosts = 50

	// The times from one survey to the next: after a change, while a host is down, and otherwise.
	afterChange = 2 * time.Second
	inTrouble   = 15 * time.Second
	whenQuiet   = 2 * time.Minute
)

// Watch follows the cluster until ctx ends.
func (f *Fleet) Watch(ctx context.Context, cfg func() *config.Config) *Watch {
	w := &Watch{Changed: signal(), fleet: f, config: cfg, due: signal(), asked: signal()}
	w.view.Surveying, w.live = true, newLive()
	go w.run(ctx)
	return w
}

func signal() chan struct{} { return make(chan struct{}, 1) }

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Refresh reads every host again, also those that have refused a login.
func (w *Watch) Refresh() { notify(w.asked) }

// API is nil if no control plane has been read.
func (w *Watch) API() *kube.Client {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.survey == nil {
		return nil
	}
	return w.survey.API
}

// update does nothing once ctx has ended, since a later survey's followers may have taken over.
func (w *Watch) update(ctx context.Context, change func() (changed bool)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() == nil && change() {
		notify(w.Changed)
	}
}

func (w *Watch) run(ctx context.Context) {
	unfollow := func() {}
	defer func() { unfollow() }()
	if first := w.firstControlPlane(ctx); first != nil {
		unfollow = w.follow(ctx, first)
		select { // on a large cluster, the survey would take the processor from the first list of nodes
		case <-w.live.listed:
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
	var last *Facts
	for all := true; ctx.Err() == nil; all = w.awaitNextSurvey(ctx, last) {
		w.update(ctx, func() bool { w.view.Surveying = true; return true })
		s := w.read(ctx, last, all)
		unfollow()
		last, unfollow = s.Facts, w.follow(ctx, s)
		w.update(ctx, func() bool {
			w.view.Surveying, w.view.UnknownKeys, w.view.Secrets = false, s.fleet.UnknownKeys(), s.fleet.Secrets()
			if all {
				w.view.Surveys++
			}
			if all || len(last.Config.Hosts) <= fewHosts {
				w.view.HostsRead = last.Time
			}
			return true
		})
	}
}

// firstControlPlane is a survey of the first control plane to answer, so that the nodes need not wait for a dead one.
// It is nil if none answers soon.
func (w *Watch) firstControlPlane(ctx context.Context) *Survey {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	cfg, fleet := w.config(), w.fleet.beside(func(string) bool { return true })
	fleet.beginSurvey()
	controlPlanes := cfg.WithRole(config.ControlPlane)
	answers := make(chan *Survey, len(controlPlanes))
	for _, h := range controlPlanes {
		go func() {
			facts := &Facts{Time: time.Now(), Config: cfg, Machines: map[string]*Machine{}}
			s := &Survey{Facts: facts, Timeouts: cfg.Timeouts, fleet: fleet, probe: host.Host.QuickSurvey}
			s.ReadHosts(ctx, []config.Host{h})
			facts.APIProblem = s.connect()
			answers <- s
		}()
	}
	for range controlPlanes {
		if s := <-answers; s.Facts.APIProblem == nil {
			return s
		}
	}
	return nil
}

// read surveys all hosts, or else a few. It carries the others over from the last survey.
func (w *Watch) read(ctx context.Context, last *Facts, all bool) *Survey {
	cfg := w.config()
	hosts, fleet := cfg.Hosts, w.fleet.beside(func(name string) bool {
		h, _ := cfg.Host(name)
		return len(cfg.Hosts) <= fewHosts || h.Is(config.ControlPlane) || h.Is(config.Etcd)
	})
	defer fleet.Close()
	if !all {
		hosts, fleet.refused = w.likeliestInTrouble(cfg), map[string]error{}
		for name, m := range last.Machines {
			if needsOperator(m.Problem) {
				fleet.refused[name] = m.Problem
			}
		}
	}
	s := fleet.Survey(ctx, cfg, hosts)
	s.TestEndpoint(ctx)
	if !all {
		f := s.Facts
		f.Routes = append(f.Routes, lists.Filter(last.Routes, func(r Route) bool {
			return f.Machines[r.Node] == nil && !r.Fails()
		})...)
		for _, h := range cfg.Hosts {
			if f.Machines[h.Name] == nil && last.Machines[h.Name] != nil {
				f.Machines[h.Name] = last.Machines[h.Name]
			}
		}
	}
	return s
}

// needsOperator is true of a login that would only fail again, and might get this machine banned.
func needsOperator(err error) bool {
	return errors.Is(err, remote.ErrLogin) || errors.Is(err, remote.ErrSudo) || errors.Is(err, remote.ErrChangedKey) ||
		errors.As(err, new(*remote.UnknownKeyError)) || errors.As(err, new(*remote.SecretError))
}

func (w *Watch) likeliestInTrouble(cfg *config.Config) []config.Host {
	v := w.View()
	f := v.Facts
	isWell := func(h config.Host) bool {
		node, joined := f.Node(h.Name)
		m := f.Machines[h.Name]
		return m != nil && m.Problem == nil && joined && node.Ready() && !v.Late[h.Name]
	}
	hosts := slices.Concat(lists.Reject(cfg.Hosts, isWell), lists.Filter(cfg.Hosts, isWell))
	return hosts[:min(len(hosts), fewHosts)]
}

// awaitNextSurvey reports whether the operator has asked for it.
func (w *Watch) awaitNextSurvey(ctx context.Context, last *Facts) (asked bool) {
	period := whenQuiet
	isDown := func(m *Machine) bool { return m.Problem != nil || m.KubeletUnit && !m.KubeletActive }
	if last.ReadError() != nil || slices.ContainsFunc(last.Routes, Route.Fails) ||
		slices.ContainsFunc(slices.Collect(maps.Values(last.Machines)), isDown) {
		period = inTrouble
	}
	// A survey lists the nodes, so a larger cluster gets fewer.
	slower := time.Duration(1 + len(last.Nodes)/200)
	earliest, latest := time.After(slower*afterChange), time.After(slower*period)
	for due := (chan struct{})(nil); ; {
		select {
		case <-earliest:
			due = w.due
		case <-due:
			return false
		case <-latest:
			return false
		case <-w.asked:
			return true
		case <-ctx.Done():
			return false
		}
	}
}
