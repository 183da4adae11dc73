package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/time/rate"
)

// maxLoginTries is how often a server is tried that disconnects before it has shown its key,
// as sshd does when more than MaxStartups are logging in.
const maxLoginTries = 5

// droppedError marks such a disconnect.
type droppedError struct{ error }

func (t droppedError) Unwrap() error { return t.error }

type dialFunc func(ctx context.Context, address string) (net.Conn, error)

// connect logs in to the last of the hops, by way of the others. The link lasts until it is lost or life ends.
func (c *Client) connect(life context.Context, hops []hop, timeout time.Duration) (*link, error) {
	h, before := hops[len(hops)-1], hops[:len(hops)-1]
	dial := func(ctx context.Context, address string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}
	if len(before) > 0 {
		via, err := c.bastion(life, before, timeout).link(life)
		if err != nil {
			return nil, fmt.Errorf("bastion: %w", err)
		}
		dial = via.dial
	}
	for tries, pause := 1, 100*time.Millisecond; ; tries, pause = tries+1, 2*pause {
		leave, err := c.gate.enter(life, h.firstServer(), timeout/4)
		if err != nil {
			return nil, err
		}
		l, err := c.login(life, dial, h, timeout)
		leave()
		if _, again := errors.AsType[droppedError](err); !again || tries == maxLoginTries {
			return l, err
		}
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-life.Done():
			return nil, context.Cause(life)
		}
	}
}

func (c *Client) login(life context.Context, dial dialFunc, h hop, timeout time.Duration) (_ *link, err error) {
	life, end := context.WithCancelCause(life)
	defer func() {
		if err != nil {
			end(err)
		}
	}()
	ctx, cancel := context.WithTimeout(life, timeout)
	defer cancel()
	// A loss while connecting is not ErrLost, since nothing ran; so the cause is not wrapped.
	unreachable := func(err error) error {
		// By the clock, since a dial can time out just before ctx does.
		if deadline, _ := ctx.Deadline(); !time.Now().Before(deadline) {
			err = silenceError(timeout)
		}
		return fmt.Errorf("%w to %s: %s", ErrUnreachable, h.Address(), reason(err))
	}

	hostKeys, err := h.knownHosts().lookUp(&c.hostFiles, h.keyName())
	if err != nil {
		return nil, err
	}
	keys, err := openKeyring(ctx, h, &c.keyCache, timeout/2)
	if err != nil {
		return nil, err
	}
	var proxy *proxy
	if h.ProxyCommand != "" {
		if proxy, err = startProxy(life, h.ProxyCommand); err != nil {
			return nil, unreachable(err)
		}
		dial = func(_ context.Context, address string) (net.Conn, error) { return newTunnel(life, proxy, address), nil }
	}
	wire, err := dial(ctx, h.Address())
	if errors.Is(err, ErrNoTunnel) {
		return nil, fmt.Errorf("bastion: %w", err)
	} else if err != nil {
		return nil, unreachable(err)
	}
	disconnect := func() { _ = wire.Close() }
	context.AfterFunc(life, disconnect)
	spare := context.AfterFunc(ctx, disconnect)

	var trusted atomic.Bool
	l := newLink(life, end, timeout)
	l.user = h.User
	conn, channels, requests, err := ssh.NewClientConn(watchedConn{wire, l}, h.Address(), &ssh.ClientConfig{
		User:              h.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(keys.signers...)},
		HostKeyAlgorithms: hostKeys.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := hostKeys.check(key)
			if isUnknownKey(err) && c.AcceptUnknownKeys {
				err = nil
			}
			trusted.Store(err == nil)
			return err
		},
	})
	if err == nil {
		l.start(ssh.NewClient(conn, channels, requests))
		if !spare() {
			return nil, unreachable(context.Cause(ctx))
		}
		return l, nil
	}
	_, incompatible := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	deadline, _ := ctx.Deadline()
	dropped := isNetworkError(err) && time.Now().Before(deadline)
	switch {
	case isUnknownKey(err) || errors.Is(err, ErrChangedKey):
		return nil, errors.Unwrap(err) // without the library's preamble
	case incompatible:
		return nil, fmt.Errorf("%w at %s: %s", ErrLogin, h.Address(), reason(err))
	case trusted.Load() && !isNetworkError(err):
		return nil, keys.refused(h, err)
	case proxy != nil:
		err = unreachable(err)
		end(err)
		words := withoutSecrets(c.redactor, proxy.errorOutput())
		err = fmt.Errorf("%w; the proxy command said %s", err, quoteMessage(words))
		dropped = strings.Contains(words, "_exchange_identification") // ssh was itself dropped by the server
	default:
		err = unreachable(err)
	}
	if dropped && !trusted.Load() {
		return nil, droppedError{err}
	}
	return nil, err
}

// isNetworkError tells a failure of the network from a refusal by the server.
func isNetworkError(err error) bool {
	_, network := errors.AsType[net.Error](err)
	_, silent := errors.AsType[silenceError](err)
	return network || silent || isDisconnect(err) || errors.Is(err, ErrLost)
}

func isDisconnect(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe)
}

// reason gives the part of a network error that a person needs.
func reason(err error) string {
	if isDisconnect(err) {
		return "closed by the other side"
	}
	if call, ok := errors.AsType[*os.SyscallError](err); ok {
		return call.Err.Error()
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err.Error()
	}
	return strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
}

// How fast connections are opened.
const (
	opensAtOnce = 20                   // after a quiet spell
	openEvery   = 4 * time.Millisecond // from then on: a thousand hosts in four seconds
	maxStartups = 8                    // logins under way at one server; sshd's default allows 10
)

// gate bounds the opening of connections.
type gate struct {
	mu       sync.Mutex
	limiter  *rate.Limiter
	startups map[string]chan struct{} // by first server, a token per login
}

// enter waits for a turn to log in. A turn lasts until leave is called, but
// for maxHold at most, so that hosts that are off do not hold up the others.
func (g *gate) enter(ctx context.Context, firstServer string, maxHold time.Duration) (leave func(), err error) {
	startups := g.startupsAt(firstServer)
	select {
	case startups <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	free := sync.OnceFunc(func() { <-startups })
	select {
	case <-time.After(g.limiter.Reserve().Delay()):
	case <-ctx.Done():
		free()
		return nil, context.Cause(ctx)
	}
	timer := time.AfterFunc(maxHold, free)
	return func() { timer.Stop(); free() }, nil
}

func (g *gate) startupsAt(firstServer string) chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.startups == nil {
		g.startups, g.limiter = map[string]chan struct{}{}, rate.NewLimiter(rate.Every(openEvery), opensAtOnce)
	}
	if g.startups[firstServer] == nil {
		g.startups[firstServer] = make(chan struct{}, maxStartups)
	}
	return g.startups[firstServer]
}
