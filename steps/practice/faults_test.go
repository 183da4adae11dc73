package practice

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// fault is something that happens to a host, until it is ended.
type fault struct {
	name   string
	strike func(s *storm, m *machine) (end func())
}

var faults = []fault{
	{"power cut", (*storm).cutPower},
	{"partition", (*storm).partition},
	{"frozen sshd", func(s *storm, m *machine) func() { return s.afflict(m, affliction{frozen: true}) }},
	{"lost replies", func(s *storm, m *machine) func() { return s.afflict(m, affliction{mute: true}) }},
	{"full disk", func(s *storm, m *machine) func() {
		return s.afflict(m, affliction{scripts: []string{"write", "download", "install", "place", "promise", "recertify"}, says: "cat: write error: No space left on device"})
	}},
	{"truncating mirror", func(s *storm, m *machine) func() {
		return s.afflict(m, affliction{scripts: []string{"download"}, says: "kubelet has the wrong checksum"})
	}},
	{"API server down", (*storm).crashAPIServer},
	{"leader change", (*storm).unseatLeader},
}

// affliction is what is wrong with the way to a host, or with its commands.
type affliction struct {
	cut     bool // nothing gets through
	frozen  bool // nothing is answered, until the keepalives give up
	mute    bool // commands run, and the connection drops before their status
	scripts []string
	says    string // as those scripts fail
}

// storm is the faults on a world.
type storm struct {
	*rig
	mu        sync.Mutex
	afflicted map[string]affliction // by address
}

func (s *storm) afflict(m *machine, a affliction) (end func()) {
	set := func(a affliction) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.afflicted[m.address] = a
	}
	set(a)
	return func() { set(affliction{}) }
}

func (s *storm) on(address string) affliction {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.afflicted[address]
}

// partition leaves the host's programs running, but of no use to the cluster.
func (s *storm) partition(m *machine) (end func()) {
	reconnect, voted := s.afflict(m, affliction{cut: true}), s.etcd.Running(m.nodeName())
	s.model().isolate(m.nodeName(), voted)
	return func() { s.model().isolate(m.nodeName(), false); reconnect() }
}

func (s *storm) cutPower(m *machine) (end func()) {
	var ran release.Version
	s.locked(func() { ran, m.kubelet = m.kubelet, noKubelet })
	m.report()
	rejoin, restart := s.partition(m), s.crashAPIServer(m)
	return func() {
		s.locked(func() {
			if !ran.IsZero() && m.kubelet.IsZero() && m.files[pkiDir+"ca.crt"] != nil {
				m.kubelet = ran
			}
		})
		rejoin()
		restart()
		m.report()
	}
}

func (s *storm) crashAPIServer(m *machine) (end func()) {
	var served bool
	s.locked(func() { served = m.server != nil })
	m.stopAPIServer()
	return func() {
		s.locked(func() { served = served && m.server == nil && m.files[host.ManifestOf(kubeadm.APIServer)] != nil })
		if served {
			s.locked(func() { m.readings.started[kubeadm.APIServer] = m.readings.changes })
			m.startAPIServer()
		}
	}
}

func (s *storm) unseatLeader(m *machine) (end func()) {
	s.model().on(m.nodeName(), func(member *modelMember) {
		if member.answers() && !member.learner && member.model.leader != 0 {
			member.model.leader = member.id
		}
	})
	return func() {}
}

// weathered is a connection in a storm.
type weathered struct {
	remote.Conn
	*storm
	address string
}

// keepalives is how long kwiz's SSH bears with a silent host.
const keepalives = 10 * time.Second

func (c weathered) reach(ctx context.Context) error {
	a := c.on(c.address)
	if a.frozen {
		select {
		case <-time.After(keepalives):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	if a.cut || a.frozen {
		return fmt.Errorf("%w to %s: no answer", remote.ErrUnreachable, c.address)
	}
	return nil
}

func (c weathered) Run(ctx context.Context, cmd remote.Command) error {
	if err := c.reach(ctx); err != nil {
		return err
	}
	if a := c.on(c.address); slices.Contains(a.scripts, cmd.Name) {
		return failWith(1, a.says)(cmd, nil)
	}
	err := c.Conn.Run(ctx, cmd)
	if a := c.on(c.address); a.cut || a.frozen || a.mute {
		return fmt.Errorf("%w to %s", remote.ErrLost, c.address)
	}
	return err
}

func (c weathered) Dial(ctx context.Context, address string) (net.Conn, error) {
	if err := c.reach(ctx); err != nil {
		return nil, err
	}
	tunnel, err := c.Conn.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return weatheredTunnel{tunnel, c}, nil
}

func (c weathered) Close() error { return c.Conn.Close() }

type weatheredTunnel struct {
	net.Conn
	through weathered
}

func (t weatheredTunnel) Write(p []byte) (int, error) {
	if a := t.through.on(t.through.address); a.cut || a.frozen {
		_ = t.Close()
		return 0, remote.ErrLost
	}
	return t.Conn.Write(p)
}
