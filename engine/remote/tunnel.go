package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
)

func (l *link) dial(ctx context.Context, address string) (net.Conn, error) {
	if l.sharedMaster != "" {
		return l.dialThroughMaster(ctx, address)
	}
	channel, err := l.client.DialContext(ctx, "tcp", address)
	if err == nil {
		return newTunnel(l.life, channel, address), nil
	}
	refusal, refused := errors.AsType[*ssh.OpenChannelError](err)
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !refused:
		// The address is malformed, or the link is going down.
		l.ping()
		if l.life.Err() != nil {
			return nil, context.Cause(l.life)
		}
	case refusal.Reason == ssh.Prohibited || refusal.Reason == ssh.UnknownChannelType:
		return nil, fmt.Errorf("%w: sshd allows no tunnel to %s; "+
			"check AllowTcpForwarding and PermitOpen in sshd_config", ErrNoTunnel, address)
	case strings.HasSuffix(strings.ToLower(refusal.Message), syscall.ECONNREFUSED.Error()):
		err = syscall.ECONNREFUSED
	default:
		err = errors.New(quoteMessage(refusal.Message))
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: tunnelAddr(address), Err: err}
}

// tunnel is an SSH channel, or the streams of a command, behind an in-memory pipe. The pipe gives what a
// channel lacks: deadlines, and a Close that needs no answer from the server.
type tunnel struct {
	net.Conn
	life    context.Context // the link's
	address tunnelAddr
}

func newTunnel(life context.Context, channel io.ReadWriteCloser, address string) net.Conn {
	near, far := net.Pipe()
	stop := context.AfterFunc(life, func() { _ = far.Close() })
	go func() {
		_, _ = io.Copy(far, channel)
		_ = far.Close()
		stop()
	}()
	go func() {
		_, _ = io.Copy(channel, far)
		_ = channel.Close()
		// The peer's last bytes may still be unread. A writer must not block before it reads them.
		_, _ = io.Copy(io.Discard, far)
	}()
	return &tunnel{Conn: near, life: life, address: tunnelAddr(address)}
}

func (t *tunnel) Read(p []byte) (int, error) {
	n, err := t.Conn.Read(p)
	return n, t.explain(err)
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	return n, t.explain(err)
}

func (t *tunnel) RemoteAddr() net.Addr { return t.address }

// explain reports a lost link as such, and not as the end of the data.
func (t *tunnel) explain(err error) error {
	switch {
	case err != nil && t.life.Err() != nil:
		return context.Cause(t.life)
	case errors.Is(err, io.ErrClosedPipe):
		return net.ErrClosed
	default:
		return err
	}
}

// tunnelAddr is an address as the host resolves it.
type tunnelAddr string

func (tunnelAddr) Network() string  { return "tcp" }
func (a tunnelAddr) String() string { return string(a) }

// relayScript takes the nonce, a host and a port, and joins its streams to a connection
// until either side ends. It runs in bash, which hosts have more surely than nc or socat.
const relayScript = `printf "%s:login\n" "$1" >&2; exec 3<>"/dev/tcp/$2/$3" || exit; printf "%s:start\n" "$1"; ` +
	`cat <&0 >&3 & cat <&3 & wait -n; kill $(jobs -p)`

// maxRelayLines bounds the further connections that a host gets for its relays. Each relay
// holds a session for long, so on the first connection they would leave none for commands.
const maxRelayLines = 8

var errNoSession = errors.New("no session is free")

// relay replaces a tunnel that sshd has refused with a command that runs as the login user.
func (c *sshConn) relay(ctx context.Context, address string, refusal error) (net.Conn, error) {
	for i := range c.relays {
		l, err := c.relays[i].link(ctx)
		if err != nil {
			return nil, err
		}
		if conn, err := l.relay(ctx, address, refusal); !errors.Is(err, errNoSession) {
			return conn, err
		}
	}
	return nil, fmt.Errorf("%w; and %d connections have no session left for a relay", refusal, maxRelayLines)
}

func (l *link) relay(ctx context.Context, address string, refusal error) (net.Conn, error) {
	select {
	case l.sessions <- struct{}{}:
	default:
		return nil, errNoSession
	}
	marks := newMarks()
	host, port, _ := net.SplitHostPort(address) // sshd would not have been asked for a malformed one
	// The relay outlives ctx, and ends when its near end is closed.
	life, end := context.WithCancel(l.life)
	near, far := net.Pipe()
	opened, ended := make(chan struct{}), make(chan error, 1)
	stdout, stderr := newOutput(far, marks.start, func(error) { end() }), newOutput(nil, marks.start, nil)
	stdout.watch = func(_ []byte, marked bool) {
		if marked {
			close(opened)
		}
	}
	context.AfterFunc(life, func() { _ = far.Close() })
	go func() {
		defer end()
		defer func() { <-l.sessions }()
		session, err := l.client.NewSession()
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); refused {
			ended <- errNoSession
			return
		} else if err != nil {
			ended <- l.lose(err)
			return
		}
		line := forAnyShell("env", "LC_ALL=C", "bash", "-c", relayScript, "relay", marks.nonce, host, port)
		ended <- l.runSession(life, session, line, func(w io.Writer) {
			_, _ = io.Copy(w, far)
			_, _ = io.Copy(io.Discard, far) // as in a tunnel, a writer must not hang
		}, stdout, stderr)
	}()

	var err error
	select {
	case <-opened:
	case err = <-ended:
	case <-ctx.Done():
		end()
		return nil, context.Cause(ctx)
	}
	if closed(opened) {
		return &tunnel{Conn: near, life: l.life, address: tunnelAddr(address)}, nil
	}
	if _, exited := errors.AsType[*ExitError](err); err != nil && !exited {
		return nil, err
	}
	_, words, ran := strings.Cut(stderr.preamble(), marks.login)
	switch {
	case !ran:
		return nil, fmt.Errorf(
			"%w; and the fallback relay in bash did not start: %s", refusal, quoteMessage(stderr.preamble()))
	case strings.Contains(strings.ToLower(words), syscall.ECONNREFUSED.Error()):
		err = syscall.ECONNREFUSED
	default:
		err = errors.New(quoteMessage(words))
	}
	return nil, &net.OpError{Op: "dial", Net: "tcp", Addr: tunnelAddr(address), Err: err}
}
