package etcd

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/url"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"kwiz/engine"
)

var errNeverStarted = engine.NotYet("the member has never started")

type memberCall func(context.Context, *clientv3.Client) error

func (c *Client) ask(ctx context.Context, m Member, call memberCall) error {
	s := c.newSession(ctx, c.Timeout)
	defer s.hangUp()
	return s.ask(ctx, m, call)
}

// askUntilDeadline is ask with the context's deadline, for work whose time grows with the database.
func (c *Client) askUntilDeadline(ctx context.Context, m Member, call memberCall) error {
	deadline, _ := ctx.Deadline()
	s := c.newSession(ctx, max(time.Until(deadline), c.Timeout))
	defer s.hangUp()
	return s.ask(ctx, m, call)
}

// session is for calls in quick succession. It connects once to each member, which takes four round trips and most
// of a call's work.
type session struct {
	client      *Client
	timeout     time.Duration // for one call
	open        context.Context
	hangUp      context.CancelFunc
	connections sync.Map // *connection, by endpoint
}

type connection struct {
	made   chan struct{}
	member *clientv3.Client
	err    error
}

func (c *Client) newSession(ctx context.Context, timeout time.Duration) *session {
	open, hangUp := context.WithCancel(ctx)
	return &session{client: c, timeout: timeout, open: open, hangUp: hangUp}
}

func (s *session) ask(ctx context.Context, m Member, call memberCall) error {
	if len(m.ClientURLs) == 0 {
		return errNeverStarted
	}
	return s.request(ctx, m.ClientURLs[0], call)
}

// request makes one call to one member. Its errors are retryable: etcd's own
// come from elections and from peers that have only just connected.
func (s *session) request(ctx context.Context, endpoint string, call memberCall) error {
	bounded, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	stored, exists := s.connections.LoadOrStore(endpoint, &connection{made: make(chan struct{})})
	to := stored.(*connection)
	if !exists {
		to.member, to.err = s.connect(endpoint)
		close(to.made)
	}
	if <-to.made; to.err != nil {
		return to.err
	}
	return s.classify(ctx, bounded, call(bounded, to.member))
}

func (s *session) connect(endpoint string) (*clientv3.Client, error) {
	connecting, giveUp := context.WithCancel(s.open) // a relay ends with this, so it has no deadline
	defer time.AfterFunc(s.timeout, giveUp).Stop()
	member, disconnect, err := s.client.connect(connecting, endpoint)
	if err == nil {
		context.AfterFunc(s.open, disconnect)
	}
	return member, s.classify(s.open, connecting, err)
}

func (s *session) classify(ctx, bounded context.Context, err error) error {
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("no answer in %v", s.timeout)
	}
	return engine.Retryable(err)
}

func (c *Client) connect(ctx context.Context, endpoint string) (member *clientv3.Client, disconnect func(), err error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return nil, nil, err
	}
	conn, err := c.Dial(ctx, u.Host)
	if err != nil {
		return nil, nil, err
	}
	if u.Scheme == "https" {
		config := cmp.Or(c.TLS, new(tls.Config)).Clone()
		config.ServerName, config.NextProtos = u.Hostname(), []string{"h2"}
		secure := tls.Client(conn, config)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = conn.Close()
			return nil, nil, err
		}
		conn = secure
	}
	dial := grpc.WithContextDialer(func(context.Context, string) (net.Conn, error) { return conn, nil })
	member, err = clientv3.New(clientv3.Config{
		Endpoints:   []string{"http://" + u.Host}, // TLS is done already
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{dial},
	})
	if err != nil {
		_ = conn.Close()
		return nil, nil, err
	}
	return member, func() { _ = member.Close(); _ = conn.Close() }, nil
}
