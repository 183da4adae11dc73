package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"
)

// link is one SSH connection, from its handshake to its loss.
type link struct {
	client  *ssh.Client
	life    context.Context // its cause says why the link ended
	end     context.CancelCauseFunc
	timeout time.Duration
	user    string

	keepalive    func() error // nil if the link has no way to send one
	watched      atomic.Bool  // silence ends the link
	sharedMaster string       // the socket, if the link goes through the operator's own ControlMaster

	sessions   chan struct{}     // holds a token per open session
	abandoned  atomic.Int32      // open sessions that nobody waits for
	spare      chan *ssh.Session // see openSpare
	opensSpare atomic.Bool
}

func newLink(life context.Context, end context.CancelCauseFunc, timeout time.Duration) *link {
	return &link{
		life: life, end: end, timeout: timeout,
		sessions: make(chan struct{}, maxSessions), spare: make(chan *ssh.Session),
	}
}

const keepaliveRequest = "keepalive@openssh.com"

func (l *link) start(client *ssh.Client) {
	l.startWith(client, func() error {
		_, _, err := client.SendRequest(keepaliveRequest, true, nil)
		return err
	})
}

func (l *link) startWith(client *ssh.Client, keepalive func() error) {
	l.client, l.keepalive = client, keepalive
	go func() { _ = l.lose(client.Wait()) }()
	if keepalive != nil {
		l.watched.Store(true)
		go l.keepAlive()
	}
}

// lose ends the link, and returns the first reason that it was given.
func (l *link) lose(err error) error {
	l.end(fmt.Errorf("%w: %s", ErrLost, reason(err)))
	return context.Cause(l.life)
}

// keepAlive makes a healthy server say something well within every timeout.
func (l *link) keepAlive() {
	for {
		select {
		case <-time.After(l.timeout / 4):
			l.ping()
		case <-l.life.Done():
			return
		}
	}
}

// ping returns when the server has answered, with anything, or the link has ended.
func (l *link) ping() {
	if l.keepalive == nil {
		return
	}
	if err := l.keepalive(); err != nil {
		_ = l.lose(err)
	}
}

// watchedConn ends its link when nothing arrives for too long. Any byte counts
// as a sign of life, since a keepalive's answer may queue behind a transfer.
type watchedConn struct {
	net.Conn
	link *link
}

func (c watchedConn) Read(p []byte) (n int, err error) {
	for {
		_ = c.SetReadDeadline(time.Now().Add(c.link.timeout)) // fails only where Read will
		n, err = c.Conn.Read(p)
		if c.link.watched.Load() || !errors.Is(err, os.ErrDeadlineExceeded) { // a login has a clock of its own
			break
		}
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = silenceError(c.link.timeout)
	}
	if err != nil {
		// Before the library closes the channels, so that their users find the reason.
		_ = c.link.lose(err)
	}
	return n, err
}

type silenceError time.Duration

func (e silenceError) Error() string { return "no answer for " + time.Duration(e).String() }
