package sshd

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync/atomic"
	"time"

	"github.com/gliderlabs/ssh"
	gossh "golang.org/x/crypto/ssh"
)

// connection is one client, from its first byte on.
type connection struct {
	ctx      ssh.Context // ends with the connection
	server   *Server
	conn     net.Conn
	log      *slog.Logger
	sessions slots
	active   atomic.Pointer[time.Time] // when the client was last active

	sessionsCtx context.Context // ends all its sessions
	dismiss     context.CancelCauseFunc

	admitted    chan struct{} // closed once the two below are set
	fingerprint string
	grant       grant
}

// dismissal is why the server hangs up on a client.
type dismissal string

func (d dismissal) Error() string { return string(d) }

type connectionKey struct{}

func connectionOf(ctx ssh.Context) *connection { return ctx.Value(connectionKey{}).(*connection) }

func (s *Server) accept(ctx ssh.Context, conn net.Conn) net.Conn {
	if !s.handshakes.take() {
		return nil
	}
	c := &connection{
		ctx: ctx, server: s, conn: conn, log: s.options.Log.With("from", conn.RemoteAddr().String()),
		sessions: make(slots, maxSessions), admitted: make(chan struct{}),
	}
	c.sessionsCtx, c.dismiss = context.WithCancelCause(s.closing)
	ctx.SetValue(connectionKey{}, c)
	go c.supervise()
	return conn
}

func (c *connection) offered(key ssh.PublicKey) bool {
	_, known := c.server.lookUp(gossh.FingerprintSHA256(key))
	if !known {
		c.log.Info("unknown key", "key", gossh.FingerprintSHA256(key))
	}
	return known
}

// signed is called with the one key that the client has proved to hold.
func (c *connection) signed(
	_ gossh.ConnMetadata, key gossh.PublicKey, p *gossh.Permissions, _ string,
) (*gossh.Permissions, error) {
	fingerprint := gossh.FingerprintSHA256(key)
	g, known := c.server.lookUp(fingerprint)
	if !known {
		return nil, errors.New("the key was removed")
	}
	if !c.server.connections.take() {
		c.hangUp("too many connections")
		return nil, errors.New("too many connections")
	}
	context.AfterFunc(c.ctx, c.server.connections.free)
	c.fingerprint, c.grant = fingerprint, g
	c.touch()
	close(c.admitted)
	return p, nil
}

// stillGranted reports whether the key's line is as it was when the client came in.
func (c *connection) stillGranted() bool {
	g, known := c.server.lookUp(c.fingerprint)
	return known && g == c.grant
}

func (c *connection) touch() { c.active.Store(new(time.Now())) }

// supervise enforces the server's timeouts and key checks for as long as the connection lasts.
func (c *connection) supervise() {
	why := c.awaitKey()
	if why != "" {
		c.dismiss(nil)
	} else {
		why = c.watch()
		// Its sessions end first, so that they can restore their terminals.
		c.dismiss(dismissal(why))
		select {
		case <-c.ctx.Done():
		case <-time.After(c.server.timeouts.shutdown):
		}
	}
	if c.ctx.Err() == nil {
		c.hangUp(why)
	}
}

func (c *connection) awaitKey() (whyNot string) {
	defer c.server.handshakes.free()
	select {
	case <-c.admitted:
		return ""
	case <-c.ctx.Done():
		return "gone"
	case <-time.After(c.server.timeouts.handshake):
		return "login timed out"
	}
}

func (c *connection) watch() (whyEnded string) {
	idleTimeout := c.server.options.IdleTimeout
	for {
		select {
		case <-c.ctx.Done():
			return "gone"
		case <-time.After(min(c.server.timeouts.checkEvery, idleTimeout)):
		}
		switch {
		case !c.stillGranted():
			return "the key was changed or removed"
		case time.Since(*c.active.Load()) > idleTimeout:
			return "idle for " + idleTimeout.String()
		}
		if client, ready := c.ctx.Value(ssh.ContextKeyConn).(gossh.Conn); ready {
			silent := time.AfterFunc(c.server.timeouts.silence, func() { c.hangUp("no answer") })
			_, _, _ = client.SendRequest("keepalive@openssh.com", true, nil) // even a refusal is a sign of life
			silent.Stop()
		}
	}
}

func (c *connection) hangUp(why string) {
	c.log.Info("disconnecting", "why", why)
	_ = c.conn.Close()
}
