// Package sshd lets the holders of certain keys use kwiz with any SSH client.
// It knows sessions and nothing else of SSH: no shell, no subsystem, no forwarding.
package sshd

import (
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gliderlabs/ssh"
	"github.com/google/renameio/v2"
	gossh "golang.org/x/crypto/ssh"

	"kwiz/engine/live"
	"kwiz/tui"
)

const (
	maxHandshakes  = 64  // connections that have yet to prove a key
	maxConnections = 256 // those that have
	maxSessions    = 10  // on one connection
)

// timeouts is how long a server gives its clients.
type timeouts struct {
	handshake  time.Duration
	checkEvery time.Duration // between two checks of a connection
	silence    time.Duration // for a client to answer a keepalive
	shutdown   time.Duration // for sessions to print their reports
}

// Options are the circumstances of a server.
type Options struct {
	AuthorizedKeys string // a file, read at every use
	HostKey        string // a file, made if it is missing
	IdleTimeout    time.Duration
	Log            *slog.Logger

	// Handle serves a session and returns its exit status. Its context ends when
	// the client goes away; it may carry on for as long as it has to.
	Handle func(context.Context, Session) int
}

// Session is one command, or one use of the wizard.
type Session struct {
	User     live.User // the key that signed, by its comment and fingerprint
	Args     []string
	Terminal tui.Terminal
	Stderr   io.Writer
	Server   net.Addr // where the client came in
}

// Server is an SSH server.
type Server struct {
	options  Options
	ssh      *ssh.Server
	timeouts timeouts

	handshakes, connections slots
	terminals               atomic.Int32 // sessions that have one
	closing                 context.Context
	closeSessions           context.CancelFunc

	mu          sync.Mutex // orders the start of a session and the wait for all
	sessions    sync.WaitGroup
	keysProblem string // the problem with the keys file that was last logged
}

// New reads the keys. It wants at least one that may enter, and no faulty line.
func New(o Options) (*Server, error) {
	if grants, err := readKeys(o.AuthorizedKeys); err != nil {
		return nil, fmt.Errorf("the authorized keys: %w", err)
	} else if len(grants) == 0 {
		return nil, fmt.Errorf("%s has no keys", o.AuthorizedKeys)
	}
	signer, err := hostKey(o.HostKey)
	if err != nil {
		return nil, err
	}
	s := &Server{options: o, handshakes: make(slots, maxHandshakes), connections: make(slots, maxConnections)}
	s.timeouts = timeouts{
		handshake: 30 * time.Second, checkEvery: 10 * time.Second,
		silence: 30 * time.Second, shutdown: 3 * time.Second,
	}
	s.closing, s.closeSessions = context.WithCancel(context.Background())
	s.ssh = &ssh.Server{
		Version: "kwiz", HostSigners: []ssh.Signer{signer},
		ConnCallback: s.accept,
		// This is asked of keys that are merely offered, so it must conclude nothing.
		PublicKeyHandler: func(ctx ssh.Context, key ssh.PublicKey) bool { return connectionOf(ctx).offered(key) },
		ServerConfigCallback: func(ctx ssh.Context) *gossh.ServerConfig {
			return &gossh.ServerConfig{VerifiedPublicKeyCallback: connectionOf(ctx).signed}
		},
		PtyCallback:     func(ctx ssh.Context, _ ssh.Pty) bool { return !connectionOf(ctx).grant.noTerminal },
		ChannelHandlers: map[string]ssh.ChannelHandler{"session": s.openSession},
		RequestHandlers: map[string]ssh.RequestHandler{}, SubsystemHandlers: map[string]ssh.SubsystemHandler{},
		Handler: s.runSession,
	}
	return s, nil
}

// Serve lets clients in until ctx ends. Those who are in stay until Close.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	fingerprint := gossh.FingerprintSHA256(s.ssh.HostSigners[0].PublicKey())
	s.options.Log.Info("listening", "address", listener.Addr().String(), "hostKey", fingerprint)
	defer context.AfterFunc(ctx, func() { _ = listener.Close() })()
	if err := s.ssh.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// Close ends the context of every session, and returns when their handlers have.
func (s *Server) Close() {
	s.mu.Lock()
	s.closeSessions()
	s.mu.Unlock()
	shutdown, cancel := context.WithTimeout(context.Background(), s.timeouts.shutdown)
	defer cancel()
	_ = s.ssh.Shutdown(shutdown) // clients hang up once they have their exit status
	_ = s.ssh.Close()
	s.sessions.Wait()
}

// lookUp finds what the file gives to a key now.
func (s *Server) lookUp(fingerprint string) (grant, bool) {
	grants, err := readKeys(s.options.AuthorizedKeys)
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		s.keysProblem = ""
	} else if s.keysProblem != err.Error() {
		s.keysProblem = err.Error()
		s.options.Log.Error("keys are rejected", "why", s.keysProblem)
	}
	g, found := grants[fingerprint]
	return g, found
}

// slots bounds how many there are of something.
type slots chan struct{}

func (s slots) take() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s slots) free() { <-s }

// hostKey reads the server's key, and makes one the first time.
func hostKey(path string) (gossh.Signer, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		text, err = newHostKey(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the host key: %w", err)
	}
	signer, err := gossh.ParsePrivateKey(text)
	if err != nil {
		return nil, fmt.Errorf("the host key %s: %w", path, err)
	}
	return signer, nil
}

func newHostKey(path string) ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := gossh.MarshalPrivateKey(key, "kwiz serve")
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	text := pem.EncodeToMemory(block)
	return text, renameio.WriteFile(path, text, 0o600)
}
