package sshd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"

	"github.com/gliderlabs/ssh"
	gossh "golang.org/x/crypto/ssh"

	"kwiz/tui"
)

// A frame is built in memory, so a client does not get to name any size.
const maxWidth, maxHeight = 500, 200

// channelContext ends with its session's channel. The library's own lasts as
// long as the connection, which a client may share between sessions.
type channelContext struct {
	ssh.Context
	channel context.Context
}

func (c channelContext) Done() <-chan struct{} { return c.channel.Done() }
func (c channelContext) Err() error            { return c.channel.Err() }

func (s *Server) openSession(server *ssh.Server, conn *gossh.ServerConn, channel gossh.NewChannel, ctx ssh.Context) {
	c := connectionOf(ctx)
	defer c.recoverPanic()
	if !c.sessions.take() {
		_ = channel.Reject(gossh.ResourceShortage, "too many sessions")
		return
	}
	defer c.sessions.free()
	open, closed := context.WithCancel(ctx)
	defer closed()
	ssh.DefaultSessionHandler(server, conn, channel, channelContext{ctx, open})
}

// recoverPanic keeps a panic in one client's session from ending everybody's runs.
func (c *connection) recoverPanic() {
	if bug := recover(); bug != nil {
		c.log.Error("a bug in kwiz", "panic", bug, "stack", string(debug.Stack()))
		c.hangUp("a bug")
	}
}

func (s *Server) runSession(session ssh.Session) {
	c := connectionOf(session.Context())
	defer c.recoverPanic()
	switch {
	case !c.stillGranted():
		c.hangUp("the key was changed or removed")
		return
	case !s.countSession():
		c.hangUp("the server is stopping")
		return
	}
	defer s.sessions.Done()
	ctx, cancel := context.WithCancel(session.Context())
	defer cancel()
	defer context.AfterFunc(c.sessionsCtx, cancel)()

	c.touch()
	log := c.log.With("key", c.grant.Name, "command", session.RawCommand())
	log.Info("session begins")
	status := s.handle(ctx, c, session)
	why, dismissed := errors.AsType[dismissal](context.Cause(c.sessionsCtx))
	if dismissed && session.Context().Err() == nil {
		log.Info("session disconnected", "why", why)
		_, _ = fmt.Fprintf(session.Stderr(), "kwiz: disconnecting: %s\r\n", why)
		status = 255 // as ssh exits when a connection is lost
	}
	log.Info("session ends", "status", status)
	_ = session.Exit(status)
}

func (s *Server) countSession() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing.Err() != nil {
		return false
	}
	s.sessions.Add(1)
	return true
}

func (s *Server) handle(ctx context.Context, c *connection, session ssh.Session) int {
	remote := &tui.Remote{Env: map[string]string{}, Active: c.touch}
	remote.Crowd = func() int { return int(s.terminals.Load()) }
	for _, variable := range session.Environ() {
		if name, value, _ := strings.Cut(variable, "="); name == "NO_COLOR" || name == "COLORTERM" {
			remote.Env[name] = value
		}
	}
	stream := &traffic{session: session, connection: c}
	var stderr io.Writer = session.Stderr()
	if pty, windows, has := session.Pty(); has {
		remote.Env["TERM"], remote.Sizes, stderr = pty.Term, latestSizes(windows), stream
		stream.redraws = true
		s.terminals.Add(1)
		defer s.terminals.Add(-1)
	}

	args, err := splitWords(session.RawCommand())
	if err != nil {
		_, _ = fmt.Fprintln(stderr, "kwiz: cannot read the command:", err)
		return 2
	}
	return s.options.Handle(ctx, Session{
		User: c.grant.User, Args: args, Stderr: stderr, Server: session.LocalAddr(),
		Terminal: tui.Terminal{In: stream, Out: stream, Remote: remote},
	})
}

// latestSizes keeps only the newest size, for the session stalls on one that nobody takes.
func latestSizes(windows <-chan ssh.Window) <-chan tui.Size {
	sizes := make(chan tui.Size, 1)
	go func() {
		for w := range windows {
			select {
			case <-sizes:
			default:
			}
			sizes <- tui.Size{Width: min(w.Width, maxWidth), Height: min(w.Height, maxHeight)}
		}
	}()
	return sizes
}

// traffic tells a connection that it is not idle. A screen redraws by itself,
// so what is written to a terminal does not count.
type traffic struct {
	session    ssh.Session
	connection *connection
	redraws    bool
}

func (t *traffic) Read(p []byte) (int, error) {
	defer t.connection.touch()
	return t.session.Read(p)
}

func (t *traffic) Write(p []byte) (int, error) {
	if !t.redraws {
		defer t.connection.touch()
	}
	return t.session.Write(p)
}
