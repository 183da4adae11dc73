package remote

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

func unknownKey(t *testing.T, conn Conn) *UnknownKeyError {
	t.Helper()
	err := touch(t.Context(), conn)
	unknown, ok := errors.AsType[*UnknownKeyError](err)
	if !ok {
		t.Fatalf("got %v, want an unknown key", err)
	}
	return unknown
}

func ecdsaSigner(t *testing.T) ssh.Signer {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return signer(t, key)
}

func TestTrustCreatesTheUsualFile(t *testing.T) {
	s := newServer(t, func(s *server) { s.target.KnownHosts = "" })
	conn := open(t, s.target)
	unknown := unknownKey(t, conn)
	if want := "ssh-ed25519 " + ssh.FingerprintSHA256(s.hostKey.PublicKey()); unknown.Fingerprint != want {
		t.Errorf("got %q, want %q", unknown.Fingerprint, want)
	}
	must(t, unknown.Trust())
	if got := readFile(t, filepath.Join(os.Getenv("HOME"), ".ssh", "known_hosts")); got != s.knownAs(s.hostKey) {
		t.Errorf("got %q", got)
	}
	must(t, touch(t.Context(), conn))
}

func TestConcurrentTrustAddsOneWholeLine(t *testing.T) {
	s := newServer(t)
	writeFile(t, s.target.KnownHosts, "# no final newline")
	unknown := unknownKey(t, open(t, s.target))
	var group sync.WaitGroup
	for range 10 {
		group.Go(func() {
			if err := unknown.Trust(); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := readFile(t, s.target.KnownHosts); got != "# no final newline\n"+s.knownAs(s.hostKey) {
		t.Errorf("got %q", got)
	}
}

func TestTrustYieldsToAKeyRecordedMeanwhile(t *testing.T) {
	s := newServer(t)
	writeFile(t, s.target.KnownHosts, "")
	unknown := unknownKey(t, open(t, s.target))
	writeFile(t, s.target.KnownHosts, s.knownAs(signer(t, newKey(t))))
	wantError(t, unknown.Trust(), ErrChangedKey)
}

func TestChangedKeyIsRefusedBeforeLoggingIn(t *testing.T) {
	s := newServer(t)
	for name, lines := range map[string]string{
		"another key":  s.knownAs(signer(t, newKey(t))),
		"another type": s.knownAs(ecdsaSigner(t)),
		"revoked":      "@revoked " + s.knownAs(s.hostKey) + s.knownAs(s.hostKey),
	} {
		t.Run(name, func(t *testing.T) {
			writeFile(t, s.target.KnownHosts, "# first line\n"+lines)
			wantError(t, touch(t.Context(), open(t, s.target)), ErrChangedKey, s.target.KnownHosts+":2")
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.offered) > 0 {
		t.Error("a key was offered")
	}
}

func TestAnyOneKnownKeyIsEnough(t *testing.T) {
	rsaKey, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	s := newServer(t, func(s *server) { s.extraKeys = []ssh.Signer{ecdsaSigner(t), signer(t, rsaKey)} })
	for _, key := range append(s.extraKeys, s.hostKey) {
		host, rest, _ := strings.Cut(s.knownAs(key), " ")
		writeFile(t, s.target.KnownHosts, knownhosts.HashHostname(host)+" "+rest)
		if err := touch(t.Context(), open(t, s.target)); err != nil {
			t.Errorf("%s: %v", key.PublicKey().Type(), err)
		}
	}
}

func TestAuthorityDoesNotMakeAPlainKeyChanged(t *testing.T) {
	s := newServer(t)
	writeFile(t, s.target.KnownHosts, "@cert-authority "+s.knownAs(signer(t, newKey(t))))
	conn := open(t, s.target)
	must(t, unknownKey(t, conn).Trust())
	must(t, touch(t.Context(), conn))
}

// unreadableLines gives, for a name, lines that hold no key that Go can read.
func unreadableLines(name string, key ssh.PublicKey) map[string]string {
	whole := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key)))
	future := base64.StdEncoding.EncodeToString(ssh.Marshal(struct{ Type, Key string }{"ssh-mldsa44-ed25519", "key"}))
	return map[string]string{
		"torn":          name + " " + whole[:30],
		"a name alone":  name,
		"SSH-1":         name + " 1024 35 1234567890123456789",
		"a newer type":  name + " ssh-mldsa44-ed25519 " + future,
		"a wrong type":  name + " " + strings.Replace(whole, "ssh-ed25519", "ssh-rsa", 1),
		"hashed, torn":  knownhosts.HashHostname(name) + " " + whole[:30],
		"too long":      name + " ssh-ed25519 " + strings.Repeat("A", 100_000),
		"after a crash": "\x00\x00\x00" + name + " " + whole[:30],
	}
}

func TestUnreadableLinesAreSkipped(t *testing.T) {
	s := newServer(t)
	lines := []string{"|1|torn", "|2|a|b ssh-ed25519", "@", "@revoked * ssh-ed25519 AAAA", "@other * x y", "[torn x y", "!", "<<<<<<< HEAD"}
	for _, name := range []string{"other.example", knownhosts.Normalize(s.address)} {
		lines = slices.AppendSeq(lines, maps.Values(unreadableLines(name, s.hostKey.PublicKey())))
	}
	junk := strings.Join(lines, "\n") + "\n"
	writeFile(t, s.target.KnownHosts, junk+strings.TrimSpace(s.knownAs(s.hostKey))+" a comment of many words\n")
	must(t, touch(t.Context(), open(t, s.target)))

	writeFile(t, s.target.KnownHosts, junk+s.knownAs(signer(t, newKey(t))))
	wantError(t, touch(t.Context(), open(t, s.target)), ErrChangedKey, fmt.Sprint("differs from ", s.target.KnownHosts, ":", len(lines)+1))

	writeFile(t, s.target.KnownHosts, "other.example ssh-ed25519 AAAA")
	conn := open(t, s.target)
	must(t, unknownKey(t, conn).Trust())
	must(t, touch(t.Context(), conn))
}

func TestAHostWithOnlyAnUnreadableLineIsNotNew(t *testing.T) {
	s := newServer(t)
	for name, line := range unreadableLines(knownhosts.Normalize(s.address), s.hostKey.PublicKey()) {
		t.Run(name, func(t *testing.T) {
			writeFile(t, s.target.KnownHosts, "# first line\n"+line+"\n")
			err := touch(t.Context(), openBy(t, &Client{AcceptUnknownKeys: true}, s.target))
			wantError(t, err, ErrChangedKey, s.target.KnownHosts+":2")
		})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.offered) > 0 {
		t.Error("a key was offered")
	}
}
