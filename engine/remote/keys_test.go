package remote

import (
	"crypto/ed25519"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"kwiz/engine/remote/internal/sshconfig"
)

func startAgent(t *testing.T, keys ...ed25519.PrivateKey) {
	t.Helper()
	held := agent.NewKeyring()
	for _, key := range keys {
		must(t, held.Add(agent.AddedKey{PrivateKey: key}))
	}
	serveAgent(t, func(conn net.Conn) { _ = agent.ServeAgent(held, conn) })
}

func serveAgent(t *testing.T, handle func(net.Conn)) {
	t.Helper()
	t.Chdir(t.TempDir()) // the whole path may be too long for a socket
	listener, err := net.Listen("unix", "agent")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	t.Setenv("SSH_AUTH_SOCK", "agent")
	go accept(listener, handle)
}

func TestKeys(t *testing.T) {
	usual := func(name string) string { return filepath.Join(os.Getenv("HOME"), ".ssh", name) }
	for name, c := range map[string]struct {
		arrange func(t *testing.T, s *server, target *Target)
		want    string // in an ErrLogin; empty for success
	}{
		"agent alone": {arrange: func(t *testing.T, s *server, target *Target) {
			target.Key = ""
			startAgent(t, newKey(t), s.userKey)
		}},
		"usual file after the agent": {arrange: func(t *testing.T, s *server, target *Target) {
			target.Key = ""
			startAgent(t, newKey(t))
			writeFile(t, usual("id_ed25519"), keyFile(t, s.userKey, ""))
		}},
		"agent after the configured key": {arrange: func(t *testing.T, s *server, target *Target) {
			writeFile(t, target.Key, keyFile(t, newKey(t), ""))
			startAgent(t, s.userKey)
		}},
		"agent gone": {arrange: func(t *testing.T, _ *server, _ *Target) {
			t.Setenv("SSH_AUTH_SOCK", filepath.Join(t.TempDir(), "gone"))
		}},
		"encrypted, in a crowded agent": {arrange: func(t *testing.T, s *server, target *Target) {
			writeFile(t, target.Key, keyFile(t, s.userKey, "secret"))
			startAgent(t, newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), s.userKey)
		}},
		"crowded agent alone": {want: "set ssh.key to the right key", arrange: func(t *testing.T, s *server, target *Target) {
			target.Key = ""
			startAgent(t, newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), newKey(t), s.userKey)
		}},
		"encrypted, not in the agent": {want: "ssh-add", arrange: func(t *testing.T, s *server, target *Target) {
			writeFile(t, target.Key, keyFile(t, s.userKey, "secret"))
			startAgent(t, newKey(t))
		}},
		"usual file encrypted": {want: "id_rsa is needed", arrange: func(t *testing.T, s *server, target *Target) {
			target.Key = ""
			writeFile(t, usual("id_rsa"), keyFile(t, s.userKey, "secret"))
		}},
		"public key": {want: "is a public key", arrange: func(t *testing.T, s *server, target *Target) {
			writeFile(t, target.Key, string(ssh.MarshalAuthorizedKey(signer(t, s.userKey).PublicKey())))
		}},
		"not a key": {want: "not a usable private key", arrange: func(t *testing.T, _ *server, target *Target) {
			writeFile(t, target.Key, "hello")
		}},
		"missing": {want: "key-gone cannot be read: no such file", arrange: func(_ *testing.T, _ *server, target *Target) {
			target.Key += "-gone"
		}},
		"none": {want: "no key is configured", arrange: func(_ *testing.T, _ *server, target *Target) {
			target.Key = ""
		}},
		"wrong user": {want: "no key was accepted (offered /", arrange: func(_ *testing.T, _ *server, target *Target) {
			target.User = "nobody"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t)
			target := s.target
			c.arrange(t, s, &target)
			if err := touch(t.Context(), open(t, target)); c.want == "" {
				must(t, err)
			} else {
				wantError(t, err, ErrLogin, c.want)
			}
		})
	}
}

func TestConfiguredKeyIsOfferedFirst(t *testing.T) {
	s := newServer(t)
	startAgent(t, newKey(t), newKey(t))
	must(t, touch(t.Context(), open(t, s.target)))
	s.mu.Lock()
	defer s.mu.Unlock()
	if !sameKey(s.offered[0], signer(t, s.userKey).PublicKey()) {
		t.Error("a key of the agent came first")
	}
}

func TestMuteAgentIsSkipped(t *testing.T) {
	s := newServer(t)
	serveAgent(t, stayMute)
	l := new(Client).newLogin(t.Context(), nil, hop{Host: sshconfig.Host{Agent: "agent"}, key: s.target.Key}, time.Millisecond)
	keys, err := openKeyring(t.Context(), l)
	must(t, err)
	if len(keys.signers) != 1 || len(keys.skipped) != 1 {
		t.Errorf("offers %q, skipped %q", keys.names, keys.skipped)
	}
}
