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
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxLoginTries is how often a server is tried that disconnects through no fault of the login: before it has
// shown its key, as sshd does beyond MaxStartups, or while the agent was busy.
const maxLoginTries = 5

// droppedError marks such a disconnect.
type droppedError struct{ error }

func (t droppedError) Unwrap() error { return t.error }

type dialFunc func(ctx context.Context, address string) (net.Conn, error)

// connect logs in to the last of the hops, by way of the others. The link lasts until it is lost or life ends.
func (c *Client) connect(life context.Context, a *attempt, hops []hop, timeout time.Duration) (*link, error) {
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
	newLogin := func() *login { return c.newLogin(life, a, h, timeout) }
	for tries, pause := 1, 100*time.Millisecond; ; tries, pause = tries+1, 2*pause {
		leave, err := c.gate.enter(life, h.firstServer(), timeout/4)
		if err != nil {
			return nil, err
		}
		l, err := c.logIn(newLogin, dial, hops)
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

// logIn tries kwiz's own client, then a connection that the operator's ssh shares, and then the system's ssh.
func (c *Client) logIn(newLogin func() *login, dial dialFunc, hops []hop) (*link, error) {
	key := fmt.Sprintf("%#v", hops)
	if _, known := c.needSSH.Load(key); known { // a login that is sure to fail would earn a penalty
		return newLogin().bySystemSSH(hops, true)
	}
	own := &ownLogin{login: newLogin()}
	l, err := own.run(func() (*link, error) { return own.try(dial) })
	_, dropped := errors.AsType[droppedError](err)
	if err == nil || dropped || errors.Is(err, ErrChangedKey) && !errors.Is(err, errUnreadableKey) {
		return l, err
	}
	if own.trusted.Load() && errors.Is(err, ErrLogin) { // ssh may have opened it without a look at the key
		if l, err := newLogin().bySharedMaster(); err == nil {
			return l, nil
		}
	}
	if !own.sshMayHelp && !own.NeedsSSH || !hasSystemSSH() {
		return nil, err
	}
	// ssh would ask for the same passphrase as kwiz does, but once for each host.
	mayAsk := !errors.As(err, new(*SecretError))
	l, sshErr := newLogin().bySystemSSH(hops, mayAsk)
	switch {
	case sshErr == nil:
		c.needSSH.Store(key, true)
		return l, nil
	case errors.Is(sshErr, ErrChangedKey) || isUnknownKey(sshErr):
		return nil, sshErr
	case !mayAsk:
		return nil, err
	case errors.Is(sshErr, ErrLogin) && !errors.Is(err, errUnreadableKey) || errors.Is(sshErr, ErrDenied):
		return nil, fmt.Errorf("%w; before that, with kwiz's built-in client: %s", sshErr, err.Error())
	}
	return nil, fmt.Errorf("%w; and with the system's ssh: %s", err, sshErr.Error())
}

// ownLogin is a login by kwiz's own client.
type ownLogin struct {
	*login
	shown, trusted atomic.Bool // the server's key was
	sshMayHelp     bool        // it failed for want of something that OpenSSH has
}

func (l *ownLogin) try(dial dialFunc) (*link, error) {
	hostKeys, err := l.knownHosts().lookUp(&l.client.hostFiles, l.keyName())
	if err != nil {
		return nil, err
	}
	signing, done := context.WithCancel(l.life)
	defer done()
	keys, err := openKeyring(signing, l.login)
	if err != nil {
		l.sshMayHelp = keys.foreign
		return nil, err
	}
	var proxy *proxy
	if l.ProxyCommand != "" {
		if proxy, err = startProxy(l.life, l.ProxyCommand); err != nil {
			return nil, l.unreachable(err)
		}
		dial = func(_ context.Context, address string) (net.Conn, error) {
			return newTunnel(l.life, proxy, address), nil
		}
	}
	wire, err := dial(l.life, l.Address())
	if errors.Is(err, ErrNoTunnel) {
		return nil, fmt.Errorf("bastion: %w", err)
	} else if err != nil {
		return nil, l.unreachable(err)
	}
	context.AfterFunc(l.life, func() { _ = wire.Close() })

	link, auth := newLink(l.life, l.end, l.timeout), &authenticator{login: l.login, keys: keys}
	link.user = l.User
	conn, channels, requests, err := ssh.NewClientConn(watchedConn{wire, link}, l.Address(), &ssh.ClientConfig{
		User:              l.User,
		AuthCallback:      auth.next,
		BannerCallback:    auth.noteBanner,
		HostKeyAlgorithms: hostKeys.algorithms(),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			err := l.checkHostKey(hostKeys, key)
			l.shown.Store(true)
			l.trusted.Store(err == nil)
			return err
		},
	})
	auth.stopWaiting()
	if err != nil {
		return nil, l.explain(err, auth, proxy)
	}
	link.start(ssh.NewClient(conn, channels, requests))
	return link, nil
}

// explain sorts the error of a handshake.
func (l *ownLogin) explain(err error, auth *authenticator, proxy *proxy) error {
	if l.shown.Load() {
		l.attempt.refusals++
	}
	cause := context.Cause(l.life)
	_, incompatible := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	_, silent := errors.AsType[silenceError](cause)
	dropped := isNetworkError(err) && !silent && !l.trusted.Load()
	switch {
	case isUnknownKey(err) || errors.Is(err, ErrChangedKey):
		l.sshMayHelp = errors.Is(err, errUnreadableKey)
		return errors.Unwrap(err) // without the library's preamble
	case incompatible:
		l.sshMayHelp = true
		return fmt.Errorf("%w at %s: %s", ErrLogin, l.Address(), reason(err))
	case errors.Is(cause, ErrLogin): // the operator was awaited in vain
		return cause
	case errors.Is(err, errHasMaster):
		return l.failed(ErrLogin, "the shared ssh connection (ControlMaster) cannot be used; close it with ssh -O exit")
	case auth.keys.agentWasSlow && errors.Is(cause, ErrLost):
		return droppedError{l.failed(ErrLogin, "the server stopped waiting while the SSH agent was busy")}
	case l.trusted.Load() && !isNetworkError(err):
		l.sshMayHelp = auth.sshHasMore()
		return auth.refusal(err)
	case auth.banner != "" && !silent: // as from pam_nologin while the host starts, so time may cure it
		err = l.unreachable(errors.New("the server disconnected after saying " + quoteMessage(auth.banner)))
		return fmt.Errorf("%w: %w", ErrDenied, err)
	case proxy != nil:
		err = l.unreachable(err)
		l.end(err)
		words := withoutSecrets(l.client.redactor, proxy.errorOutput())
		err = fmt.Errorf("%w; the proxy command said %s", err, quoteMessage(words))
		// ssh was itself dropped by the server.
		dropped = strings.Contains(words, "_exchange_identification") && !l.trusted.Load()
	default:
		err = l.unreachable(err)
	}
	if dropped {
		return droppedError{err}
	}
	return err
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
