// Package etcd talks to etcd's members through tunnels, and holds the rules of quorum.
package etcd

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/release"
)

// Client reaches a cluster. It keeps no connection between calls: one that is
// made afresh fails at once and says why, where gRPC would back off in silence.
type Client struct {
	Endpoints []string // client URLs to ask for the membership, besides those of the members last seen
	TLS       *tls.Config
	Dial      func(ctx context.Context, address string) (net.Conn, error)
	Timeout   time.Duration // of one request

	mu      sync.Mutex
	cluster uint64 // the ID of the first cluster that answered; a member of any other is refused
	learned []string
	dead    []uint64
}

// Forget clears the cluster ID that the client expects. A restored cluster has a new one.
func (c *Client) Forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cluster = 0
}

// GiveUp counts a member as down without asking it, which would take a timeout each time.
func (c *Client) GiveUp(m Member) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dead = append(c.dead, m.ID)
}

func (c *Client) endpoints() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.Endpoints, c.learned))))
}

// learn records the members' URLs, so that the client still works when its first endpoints have been removed.
func (c *Client) learn(list *clientv3.MemberListResponse) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id := list.Header.GetClusterId(); c.cluster != 0 && c.cluster != id {
		return engine.NotYet("the member belongs to another etcd cluster, %x", id)
	}
	c.cluster, c.learned = list.Header.GetClusterId(), nil
	for _, m := range list.Members {
		if !m.IsLearner && len(m.ClientURLs) > 0 {
			c.learned = append(c.learned, m.ClientURLs[0])
		}
	}
	return nil
}

// Members lists the members, and asks each for its status.
func (c *Client) Members(ctx context.Context) (Members, error) { return c.MembersSince(ctx, nil) }

// MembersSince is Members, but it does not wait for those that were down before. They keep their Problem.
func (c *Client) MembersSince(ctx context.Context, before Members) (Members, error) {
	s := c.newSession(ctx, c.Timeout)
	defer s.hangUp()
	members, err := c.list(ctx, s)
	if err != nil {
		// Without quorum, a member can still give its own view of the membership.
		if members, err = c.list(ctx, s, clientv3.WithSerializable()); err != nil {
			return nil, err
		}
	}
	var asking sync.WaitGroup
	for i := range members {
		if earlier, _ := before.ByID(members[i].ID); !earlier.Healthy() {
			members[i].Problem = earlier.Problem
			continue
		}
		asking.Go(func() {
			if err := c.readStatus(ctx, s, &members[i]); err != nil {
				members[i].Problem = err.Error()
			}
		})
	}
	asking.Wait()
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.String(), b.String()) })
	return members, nil
}

// List lists the members as one of them knows them, and says nothing of their health.
func (c *Client) List(ctx context.Context, through Member) (members Members, err error) {
	err = c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		list, err := member.MemberList(ctx, clientv3.WithSerializable())
		if err == nil {
			members = lists.Map(list.Members, toMember)
		}
		return err
	})
	return members, err
}

func toMember(m *etcdserverpb.Member) Member {
	return Member{ID: m.ID, Name: m.Name, PeerURLs: m.PeerURLs, ClientURLs: m.ClientURLs, Learner: m.IsLearner}
}

// list asks every endpoint at once, so that one that hangs costs nothing.
func (c *Client) list(ctx context.Context, s *session, options ...clientv3.OpOption) (Members, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		list *clientv3.MemberListResponse
		err  error
	}
	endpoints := c.endpoints()
	replies := make(chan reply, len(endpoints))
	for _, endpoint := range endpoints {
		go func() {
			var r reply
			r.err = s.request(ctx, endpoint, func(ctx context.Context, member *clientv3.Client) (err error) {
				r.list, err = member.MemberList(ctx, options...)
				return err
			})
			replies <- r
		}()
	}
	err := errors.New("no endpoint is known")
	for range endpoints {
		r := <-replies
		if err = r.err; err == nil {
			err = c.learn(r.list)
		}
		if err == nil {
			return lists.Map(r.list.Members, toMember), nil
		}
	}
	return nil, fmt.Errorf("no etcd member answers: %w", err)
}

func (c *Client) readStatus(ctx context.Context, s *session, m *Member) error {
	c.mu.Lock()
	dead := slices.Contains(c.dead, m.ID)
	c.mu.Unlock()
	if dead {
		return errors.New("the member's host is down")
	}
	return s.ask(ctx, *m, func(ctx context.Context, member *clientv3.Client) error {
		if err := m.readStatus(ctx, member); err != nil || m.Learner {
			return err
		}
		// Only a read through the leader shows at once that the member is not cut off.
		_, err := member.Get(ctx, "health")
		m.Auth = errors.Is(err, rpctypes.ErrPermissionDenied) || errors.Is(err, rpctypes.ErrUserEmpty)
		if m.Auth {
			return nil
		}
		return err
	})
}

func (m *Member) readStatus(ctx context.Context, member *clientv3.Client) error {
	status, err := maintenance(member).Status(ctx, &etcdserverpb.StatusRequest{})
	switch {
	case err != nil:
		return err
	case status.Header.MemberId != m.ID:
		return errors.New("another member answers at this address")
	}
	m.Version, m.Leader = release.Reported(status.Version), status.Leader == m.ID
	m.DBSize, m.DBInUse, m.Revision = status.DbSize, status.DbSizeInUse, status.Header.Revision
	m.ClusterID, m.RaftIndex = status.Header.ClusterId, status.RaftIndex
	if status.Leader == 0 {
		return errors.New("the member has no leader")
	}
	m.Alarms = status.Errors
	return nil
}

// AuthEnabled tries to log in as an unknown user, because etcd 3.4 has no AuthStatus call.
func (c *Client) AuthEnabled(ctx context.Context, m Member) (enabled bool) {
	_ = c.ask(ctx, m, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Authenticate(ctx, "kwiz-nobody", "")
		enabled = errors.Is(err, rpctypes.ErrAuthFailed)
		return nil
	})
	return enabled
}
