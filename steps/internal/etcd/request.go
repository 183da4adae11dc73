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
	if len(m.ClientURLs) == 0 {
		return errNeverStarted
	}
	return c.request(ctx, m.ClientURLs[0], c.Timeout, call)
}

// askUntilDeadline is ask with the context's deadline, for work whose time grows with the database.
func (c *Client) askUntilDeadline(ctx context.Context, m Member, call memberCall) error {
	deadline, _ := ctx.Deadline()
	return c.request(ctx, m.ClientURLs[0], max(time.Until(deadline), c.Timeout), call)
}

// request makes one call to one member. Its errors are retryable: etcd's own
// come from elections and from peers that have only just connected.
func (c *Client) request(ctx context.Context, endpoint string, timeout time.Duration, call memberCall) error {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	member, disconnect, err := c.connect(bounded, endpoint)
	if err == nil {
		defer disconnect()
		err = call(bounded, member)
	}
	return requestError(ctx, bounded, timeout, err)
}

func requestError(ctx, bounded context.Context, timeout time.Duration, err error) error {
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("no answer in %v", timeout)
	}
	return engine.Retryable(err)
}

type requester func(ctx context.Context, endpoint string, call memberCall) error

// shareConnections is request for calls in quick succession. It connects once to each member, which takes four round
// trips and most of a call's work.
func (c *Client) shareConnections(ctx context.Context) (_ requester, hangUp func()) {
	shared, hangUp := context.WithCancel(ctx)
	type connection struct {
		made   chan struct{}
		member *clientv3.Client
		err    error
	}
	connect := func(to *connection, endpoint string) {
		defer close(to.made)
		connecting, giveUp := context.WithCancel(shared) // a relay ends with this, so it has no deadline
		defer time.AfterFunc(c.Timeout, giveUp).Stop()
		member, disconnect, err := c.connect(connecting, endpoint)
		if err == nil {
			context.AfterFunc(shared, disconnect)
		}
		to.member, to.err = member, requestError(ctx, connecting, c.Timeout, err)
	}
	var connections sync.Map
	return func(ctx context.Context, endpoint string, call memberCall) error {
		bounded, cancel := context.WithTimeout(ctx, c.Timeout)
		defer cancel()
		stored, exists := connections.LoadOrStore(endpoint, &connection{made: make(chan struct{})})
		to := stored.(*connection)
		if !exists {
			connect(to, endpoint)
		}
		if <-to.made; to.err != nil {
			return to.err
		}
		return requestError(ctx, bounded, c.Timeout, call(bounded, to.member))
	}, hangUp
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
