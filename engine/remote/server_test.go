package remote

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	sshd "github.com/gliderlabs/ssh"
	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func TestMain(m *testing.M) {
	// No test reads this machine's own settings.
	systemDir = "/nonexistent"
	_ = os.Setenv("HOME", "/nonexistent")
	goleak.VerifyTestMain(m)
}

// server is an SSH server on loopback that runs commands in a real shell.
// Its id and sudo are stand-ins, so the tests pass with or without root.
type server struct {
	target  Target // reaches the server
	address string
	hostKey ssh.Signer
	userKey ed25519.PrivateKey

	bin        string // first on the commands' PATH
	loginFile  string // runs before each command
	noTunnels  bool
	extraKeys  []ssh.Signer
	connects   atomic.Int32
	refusals   atomic.Int32 // how many more sessions to refuse
	mu         sync.Mutex
	wires      []*wire
	offered    []ssh.PublicKey
	open, peak int // sessions
}

// newServer also gives the test a home of its own, and no agent.
func newServer(t *testing.T, options ...func(*server)) *server {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	listener := listen(t)
	s := &server{address: listener.Addr().String(), hostKey: signer(t, newKey(t)), userKey: newKey(t), bin: t.TempDir()}
	s.target = Target{
		Address:    "127.0.0.1",
		Port:       listener.Addr().(*net.TCPAddr).Port,
		User:       "ops",
		Key:        writeFile(t, filepath.Join(home, "key"), keyFile(t, s.userKey, "")),
		KnownHosts: writeFile(t, filepath.Join(home, "known_hosts"), s.knownAs(s.hostKey)),
		Timeout:    time.Minute,
	}
	s.program(t, "id", "echo 0")
	for _, option := range options {
		option(s)
	}

	user := signer(t, s.userKey).PublicKey()
	daemon := &sshd.Server{
		Handler: func(session sshd.Session) { s.exec(t.Context(), session) },
		PublicKeyHandler: func(ctx sshd.Context, key sshd.PublicKey) bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.offered = append(s.offered, key)
			return ctx.User() == s.target.User && sameKey(key, user)
		},
		ConnCallback: func(_ sshd.Context, conn net.Conn) net.Conn {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.connects.Add(1)
			s.wires = append(s.wires, &wire{Conn: conn})
			return s.wires[len(s.wires)-1]
		},
		LocalPortForwardingCallback: func(sshd.Context, string, uint32) bool { return !s.noTunnels },
		ChannelHandlers: map[string]sshd.ChannelHandler{
			"session": func(daemon *sshd.Server, conn *ssh.ServerConn, offer ssh.NewChannel, ctx sshd.Context) {
				if s.refusals.Add(-1) >= 0 {
					_ = offer.Reject(ssh.ConnectionFailed, "open failed")
					return
				}
				sshd.DefaultSessionHandler(daemon, conn, offer, ctx)
			},
			"direct-tcpip": sshd.DirectTCPIPHandler,
		},
	}
	for _, key := range append(s.extraKeys, s.hostKey) {
		daemon.AddHostKey(key)
	}
	go func() { _ = daemon.Serve(listener) }()
	t.Cleanup(s.disconnect)
	return s
}

func (s *server) exec(ctx context.Context, session sshd.Session) {
	s.count(1)
	cmd := exec.CommandContext(ctx, "/bin/sh", "-c", s.loginFile+"\n"+session.RawCommand())
	cmd.Dir = s.bin
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // like sshd, without the terminal that runs the tests
	cmd.Env = []string{"PATH=" + s.bin + ":/usr/bin:/bin", "LC_ALL=POSIX"}
	cmd.Stdout, cmd.Stderr = session, session.Stderr()
	stdin, _ := cmd.StdinPipe()
	go func() {
		_, _ = io.Copy(stdin, session)
		_ = stdin.Close()
	}()
	_ = cmd.Run()
	s.count(-1)
	_ = session.Exit(cmd.ProcessState.ExitCode())
}

func (s *server) count(sessions int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open += sessions
	s.peak = max(s.peak, s.open)
}

func (s *server) program(t *testing.T, name, script string) {
	t.Helper()
	// Written by a child: a file that this process had open during a fork could not be run.
	write := exec.Command("/bin/sh", "-c", `cat >"$0" && chmod +x "$0"`, filepath.Join(s.bin, name))
	write.Stdin = strings.NewReader("#!/bin/sh\n" + script + "\n")
	must(t, write.Run())
}

func (s *server) knownAs(key ssh.Signer) string {
	return knownhosts.Line([]string{s.address}, key.PublicKey()) + "\n"
}

// disconnect drops the present connections.
func (s *server) disconnect() { s.eachWire(func(w *wire) { _ = w.Close() }) }

// freeze silences the present connections, and leaves them open.
func (s *server) freeze() { s.eachWire(func(w *wire) { w.frozen.Store(true) }) }

func (s *server) eachWire(do func(*wire)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.wires {
		do(w)
	}
}

type wire struct {
	net.Conn
	frozen atomic.Bool
}

func (w *wire) Write(p []byte) (int, error) {
	if w.frozen.Load() {
		return len(p), nil
	}
	return w.Conn.Write(p)
}

func open(t *testing.T, target Target) Conn {
	conn := new(Client).Open(target)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// touch uses conn for a command that cannot fail by itself.
func touch(ctx context.Context, conn Conn) error {
	return conn.Run(ctx, Command{Name: "touch", Script: "true"})
}

// hang starts a command that does not end, and returns once it runs.
func hang(ctx context.Context, t *testing.T, conn Conn) <-chan error {
	t.Helper()
	running, result := make(chan struct{}, 1), make(chan error, 1)
	go func() {
		result <- conn.Run(ctx, Command{Script: "echo; exec sleep 600", Stdout: writerFunc(func(p []byte) (int, error) {
			running <- struct{}{}
			return len(p), nil
		})})
	}()
	select {
	case <-running:
	case err := <-result:
		t.Fatalf("the command ended: %v", err)
	}
	return result
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func capture(ctx context.Context, conn Conn, cmd Command) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &errOut
	err = conn.Run(ctx, cmd)
	return out.String(), errOut.String(), err
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

// serve hands each connection to handle, and returns the address.
func serve(t *testing.T, handle func(net.Conn)) *net.TCPAddr {
	t.Helper()
	listener := listen(t)
	go accept(listener, handle)
	return listener.Addr().(*net.TCPAddr)
}

func accept(listener net.Listener, handle func(net.Conn)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			handle(conn)
			_ = conn.Close()
		}()
	}
}

func stayMute(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }

// closedPort is on loopback, and refuses connections. It is the near end of an
// open connection, so that no other process can come to listen on it.
func closedPort(t *testing.T) *net.TCPAddr {
	t.Helper()
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	conn, err := dialer.Dial("tcp", serve(t, stayMute).String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn.LocalAddr().(*net.TCPAddr)
}

func newKey(t *testing.T) ed25519.PrivateKey {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	return key
}

func signer(t *testing.T, key any) ssh.Signer {
	t.Helper()
	s, err := ssh.NewSignerFromKey(key)
	must(t, err)
	return s
}

func keyFile(t *testing.T, key ed25519.PrivateKey, passphrase string) string {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	must(t, err)
	return string(pem.EncodeToMemory(block))
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, words ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q lacks %q", err, word)
		}
	}
}
