// Package members runs the practice cluster's etcd: real members, in this process, on loopback.
package members

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/etcdutl/v3/snapshot"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.uber.org/zap"
)

const startTimeout = time.Minute

// Cluster is safe for concurrent use.
type Cluster struct {
	dir       string
	versionOn func(host string) string

	mu      sync.Mutex
	members map[string]*member // by host
}

type member struct {
	peer, client port
	dir          string
	server       *embed.Etcd // nil while it is stopped
	drain        func()      // ends its requests
}

// New prepares a cluster whose data goes below dir. versionOn says which version, if any, a host's member reports.
func New(dir string, versionOn func(host string) string) *Cluster {
	return &Cluster{dir: dir, versionOn: versionOn, members: map[string]*member{}}
}

// Start starts the first members.
func (c *Cluster) Start(hosts ...string) error {
	var initial []string
	for _, host := range hosts {
		m, err := c.prepare(host)
		if err != nil {
			return err
		}
		initial = append(initial, host+"="+m.peer.url().String())
	}
	for _, host := range hosts {
		if err := c.start(host, strings.Join(initial, ","), embed.ClusterStateFlagNew); err != nil {
			return err
		}
	}
	for _, host := range hosts {
		if err := c.awaitReady(host); err != nil {
			return err
		}
	}
	return nil
}

// URLs are the peer and client URLs of a host's member.
func (c *Cluster) URLs(host string) (peer, client string) {
	m := c.member(host)
	if m == nil { // a dry run asks before there is a member
		return "https://" + host + ":2380", "https://" + host + ":2379"
	}
	return m.peer.url().String(), m.client.url().String()
}

// Dial connects to the member that has the address, and to nothing else.
func (c *Cluster) Dial(ctx context.Context, address string) (net.Conn, error) {
	c.mu.Lock()
	known := slices.ContainsFunc(slices.Collect(maps.Values(c.members)), func(m *member) bool {
		return m.client.url().Host == address || m.peer.url().Host == address
	})
	c.mu.Unlock()
	if !known {
		return nil, fmt.Errorf("no member is at %s", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// Serving reports whether the member at a URL is running, belongs to the cluster and has a leader.
func (c *Cluster) Serving(clientURL string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.server != nil && m.client.url().String() == clientURL {
			s := m.server.Server
			return s.Lead() != 0 && s.Cluster().Member(s.MemberID()) != nil
		}
	}
	return false
}

// Running reports whether the host's member has been started.
func (c *Cluster) Running(host string) bool { return c.server(host) != nil }

// Voters names the hosts that vote, as the leader knows them.
func (c *Cluster) Voters() []string {
	var hosts []string
	if leader := c.leader(); leader != nil {
		for _, m := range leader.Cluster().Members() {
			if !m.IsLearner {
				hosts = append(hosts, m.Name)
			}
		}
	}
	return hosts
}

// Join adds a host as kubeadm does: as a learner, which is promoted once it has caught up.
func (c *Cluster) Join(ctx context.Context, host string) error {
	m, err := c.prepare(host)
	if err != nil {
		return err
	}
	leader := c.leader()
	if leader == nil {
		return errors.New("etcdserver: no leader")
	}
	// etcd derives an ID from the URL and the current second, and refuses one that was used before.
	// A practice host can be back within a second, so the ID gets a random part.
	learner := membership.NewMemberAsLearner("", []url.URL{*m.peer.url()}, rand.Text(), nil)
	all, err := leader.AddMember(ctx, *learner)
	if err != nil {
		return err
	}
	var initial []string
	for _, other := range all {
		name := other.Name
		if other.ID == learner.ID {
			name = host
		}
		initial = append(initial, name+"="+other.PeerURLs[0])
	}
	// The new member checks its list against that of any one peer, so all must have heard of it.
	err = poll(ctx, func() error {
		for _, other := range all {
			if s := c.server(other.Name); s != nil && s.Cluster().Member(learner.ID) == nil {
				return fmt.Errorf("%s has not heard of the learner", other.Name)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	if err := c.start(host, strings.Join(initial, ","), embed.ClusterStateFlagExisting); err != nil {
		return err
	}
	if err := c.awaitReady(host); err != nil {
		return err
	}
	return poll(ctx, func() error { _, err := leader.PromoteMember(ctx, uint64(learner.ID)); return err })
}

// Stop stops a host's member, if it runs one.
func (c *Cluster) Stop(host string) {
	var was member
	c.mu.Lock()
	if m := c.members[host]; m != nil {
		was, m.server = *m, nil
	}
	c.mu.Unlock()
	if was.server != nil {
		was.drain()
		was.server.Server.HardStop() // a graceful stop would first look for a successor, for seconds
		was.server.Close()
	}
}

// Restart starts a host's member again on its data. It does not wait: the quorum may be yet to come.
func (c *Cluster) Restart(host string) error {
	c.Stop(host)
	peer, _ := c.URLs(host)
	return c.start(host, host+"="+peer, embed.ClusterStateFlagExisting)
}

// Close stops every member.
func (c *Cluster) Close() {
	var stopping sync.WaitGroup
	for host, m := range c.members {
		stopping.Go(func() { c.Stop(host); m.peer.release(); m.client.release() })
	}
	stopping.Wait()
}

// prepare gives a host an empty data directory, and its ports if it has none yet.
func (c *Cluster) prepare(host string) (m *member, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m = c.members[host]; m == nil {
		m = new(member)
		if m.peer, err = reserve(); err != nil {
			return nil, err
		}
		if m.client, err = reserve(); err != nil {
			m.peer.release()
			return nil, err
		}
		c.members[host] = m
	}
	m.dir, err = os.MkdirTemp(c.dir, "etcd-")
	return m, err
}

func (c *Cluster) member(host string) *member {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.members[host]
}

func (c *Cluster) server(host string) *etcdserver.EtcdServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.members[host]; m != nil && m.server != nil {
		return m.server.Server
	}
	return nil
}

func (c *Cluster) leader() *etcdserver.EtcdServer {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, m := range c.members {
		if m.server != nil && m.server.Server.Leader() == m.server.Server.MemberID() {
			return m.server.Server
		}
	}
	return nil
}

func poll(ctx context.Context, try func() error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		if err := try(); err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Unpack makes new data for a host's member from a snapshot. After swapIn, the member starts on that.
func (c *Cluster) Unpack(host string, database []byte, peers, token string, bump uint64) (swapIn func(), _ error) {
	dir, err := os.MkdirTemp(c.dir, "etcd-")
	if err != nil {
		return nil, err
	}
	file, data := filepath.Join(dir, "snapshot.db"), filepath.Join(dir, "data")
	if err := os.WriteFile(file, database, 0o600); err != nil {
		return nil, err
	}
	peer, _ := c.URLs(host)
	err = snapshot.NewV3(zap.NewNop()).Restore(snapshot.RestoreConfig{
		SnapshotPath: file, OutputDataDir: data, Name: host, PeerURLs: []string{peer},
		InitialCluster: peers, InitialClusterToken: token, RevisionBump: bump, MarkCompacted: true,
	})
	return func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.members[host].dir = data
	}, err
}
