package sshd

import (
	"context"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"kwiz/tui"
)

// testTimeout bounds only a test that has failed.
const testTimeout = time.Minute

// rig is a server on loopback with one key, whose sessions last until their clients go.
type rig struct {
	t        *testing.T
	server   *Server
	address  string
	key      ssh.Signer
	sessions chan Session
}

func newRig(t *testing.T, adjust func(*Server)) *rig {
	t.Parallel()
	key, line := newKey(t)
	r := &rig{t: t, key: key, sessions: make(chan Session, 100)}
	var err error
	r.server, err = New(Options{
		AuthorizedKeys: keysFile(t, line), HostKey: filepath.Join(t.TempDir(), "host"), IdleTimeout: time.Hour, Log: slog.New(slog.DiscardHandler),
		Handle: func(ctx context.Context, s Session) int { r.sessions <- s; <-ctx.Done(); return 0 },
	})
	must(t, err)
	r.server.timeouts.shutdown = 100 * time.Millisecond
	adjust(r.server)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	r.address = listener.Addr().String()
	serving := make(chan struct{})
	go func() { _ = r.server.Serve(t.Context(), &eager{listener, sync.OnceFunc(func() { close(serving) })}) }()
	<-serving // the library cannot be closed while it starts
	t.Cleanup(r.server.Close)
	return r
}

// eager is a listener that tells when it is asked for a connection.
type eager struct {
	net.Listener
	asked func()
}

func (l eager) Accept() (net.Conn, error) {
	l.asked()
	return l.Listener.Accept()
}

func (r *rig) dial() net.Conn {
	conn, err := net.Dial("tcp", r.address)
	must(r.t, err)
	must(r.t, conn.SetDeadline(time.Now().Add(testTimeout)))
	r.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func (r *rig) handshake() (ssh.Conn, <-chan ssh.NewChannel, <-chan *ssh.Request, error) {
	hostKey := ssh.FixedHostKey(r.server.ssh.HostSigners[0].PublicKey())
	return ssh.NewClientConn(r.dial(), r.address, &ssh.ClientConfig{Auth: []ssh.AuthMethod{ssh.PublicKeys(r.key)}, HostKeyCallback: hostKey})
}

func (r *rig) enter() *ssh.Client {
	conn, channels, requests, err := r.handshake()
	must(r.t, err)
	return ssh.NewClient(conn, channels, requests)
}

// hungUp wants an error that is the server's doing, not the test's deadline.
func hungUp(t *testing.T, err error) {
	t.Helper()
	if os.IsTimeout(err) {
		t.Fatal("the server did not hang up")
	}
}

func TestHandshakesAreBoundedInTime(t *testing.T) {
	r := newRig(t, func(s *Server) { s.timeouts.handshake = 10 * time.Millisecond })
	_, err := io.ReadAll(r.dial())
	hungUp(t, err)
}

func TestHandshakesAreBoundedInNumber(t *testing.T) {
	r := newRig(t, func(s *Server) { s.timeouts.handshake = time.Hour })
	for range maxHandshakes {
		_, err := r.dial().Read(make([]byte, 1))
		must(t, err)
	}
	if greeting, err := io.ReadAll(r.dial()); len(greeting) > 0 || err != nil {
		t.Errorf("one too many got %q, %v", greeting, err)
	}
}

func TestConnectionsAndSessionsAreBounded(t *testing.T) {
	r := newRig(t, func(s *Server) { s.connections = make(slots, 1) })
	first := r.enter()
	for range maxSessions {
		_, err := first.NewSession()
		must(t, err)
	}
	if _, err := first.NewSession(); err == nil || !strings.Contains(err.Error(), "too many sessions") {
		t.Errorf("one session too many got %v", err)
	}
	if _, _, _, err := r.handshake(); err == nil {
		t.Error("one connection too many got in")
	}
}

func TestIdleClientsAreDropped(t *testing.T) {
	r := newRig(t, func(s *Server) { s.options.IdleTimeout = 100 * time.Millisecond })
	hungUp(t, r.enter().Wait())
}

func TestSilentClientsAreDropped(t *testing.T) {
	r := newRig(t, func(s *Server) { s.timeouts.checkEvery, s.timeouts.silence = 100*time.Millisecond, 10*time.Millisecond })
	conn, _, _, err := r.handshake() // and nobody answers its requests
	must(t, err)
	hungUp(t, conn.Wait())
}

func TestAWithdrawnKeyLosesItsSessionAndIsToldWhy(t *testing.T) {
	r := newRig(t, func(s *Server) { s.timeouts.checkEvery, s.timeouts.shutdown = 10*time.Millisecond, testTimeout })
	client := r.enter()
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	must(t, err)
	var told strings.Builder
	session.Stderr = &told
	must(t, session.Shell())
	<-r.sessions
	must(t, os.Remove(r.server.options.AuthorizedKeys))
	if err := session.Wait(); err == nil || !strings.Contains(told.String(), "changed or removed") {
		t.Errorf("the session ended with %v, and was told %q", err, told.String())
	}
}

func TestASessionTellsOnlyOfItsTerminal(t *testing.T) {
	r := newRig(t, func(*Server) {})
	session, err := r.enter().NewSession()
	must(t, err)
	must(t, session.Setenv("NO_COLOR", "1"))
	must(t, session.Setenv("KWIZ_CONFIG", "other.yaml"))
	must(t, session.RequestPty("vt100", 1<<30, 1<<30, nil))
	must(t, session.Start(`drain "w 1" $HOME`))

	s := <-r.sessions
	env, size := s.Terminal.Remote.Env, <-s.Terminal.Remote.Sizes
	if len(env) != 2 || env["NO_COLOR"] != "1" || env["TERM"] != "vt100" || size != (tui.Size{Width: maxWidth, Height: maxHeight}) {
		t.Errorf("the terminal has %v and %v", env, size)
	}
	if got := strings.Join(s.Args, "|"); got != "drain|w 1|$HOME" {
		t.Errorf("the arguments are %s", got)
	}
}

func TestTheHostKeyIsPrivate(t *testing.T) {
	r := newRig(t, func(*Server) {})
	if info, err := os.Stat(r.server.options.HostKey); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}
