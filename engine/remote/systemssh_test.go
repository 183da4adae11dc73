package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// foreignKex is a key exchange that OpenSSH has, and Go lacks.
const foreignKex = "KexAlgorithms sntrup761x25519-sha512@openssh.com"

// systemSite is a site whose configuration would let ssh take any host key, and do more than log in.
// It is named in each target, since ssh does not go by $HOME.
func systemSite(t *testing.T) site {
	s := newSite(t)
	installed(t, "ssh", "openssh-client")
	writeFile(t, s.path("config"), strings.ReplaceAll(`StrictHostKeyChecking no
NoHostAuthenticationForLocalhost yes
LogLevel QUIET
RemoteCommand false
RequestTTY force
PermitLocalCommand yes
LocalCommand touch ~/ran
IdentityFile ~/id_ed25519
`, "~", s.path("")))
	return s
}

func (d daemon) configured() Target {
	target := d.target()
	target.Config = d.path("config")
	return target
}

// carriesEverything uses a connection in every way that kwiz does.
func carriesEverything(t *testing.T, conn Conn) {
	t.Helper()
	data := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	stdout, stderr, err := capture(t.Context(), conn, Command{
		Script: `cat; printf %s "$1" >&2; exit 255`, Args: []string{"it's"}, Stdin: bytes.NewReader(data),
	})
	if exit, _ := errors.AsType[*ExitError](err); exit == nil || exit.Status != 255 || stdout != string(data) || stderr != "it's" {
		t.Fatalf("got %d bytes and %q: %v", len(stdout), stderr, err)
	}
	_, err = conn.Dial(t.Context(), closedPort(t).String())
	wantError(t, err, syscall.ECONNREFUSED)
	tunnel, err := conn.Dial(t.Context(), serve(t, func(c net.Conn) { _, _ = io.Copy(c, c) }).String())
	must(t, err)
	go func() { _, _ = tunnel.Write(data) }()
	got := make([]byte, len(data))
	if _, err := io.ReadFull(tunnel, got); err != nil || !bytes.Equal(got, data) {
		t.Fatalf("the data did not come back: %v", err)
	}
	must(t, tunnel.Close())
	l, err := conn.(*sshConn).link(t.Context())
	must(t, err)
	l.ping()
	must(t, context.Cause(l.life))
	for range 3 * maxSessions {
		must(t, touch(t.Context(), conn))
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func TestSystemSSHCarriesTheConnection(t *testing.T) {
	s := systemSite(t)
	temporary, err := os.MkdirTemp("", "a %h") // short enough for a socket
	must(t, err)
	defer func() { _ = os.RemoveAll(temporary) }()
	t.Setenv("TMPDIR", temporary)
	d := s.sshd("host", foreignKex, "LogLevel VERBOSE")
	conn := open(t, d.configured())
	carriesEverything(t, conn)
	if logins := d.logged("Accepted publickey"); logins != 1 {
		t.Errorf("%d logins", logins)
	}
	if _, err := os.Stat(s.path("ran")); err == nil {
		t.Error("the LocalCommand ran")
	}
	must(t, conn.Close())
	eventually(t, "ssh to log out and its files to go", func() bool {
		left, _ := filepath.Glob(filepath.Join(temporary, "kwiz-ssh-*"))
		return left == nil && d.logged("Disconnected from user")+d.logged("Closing connection")+d.logged("Read error") > 0
	})
}

func TestSystemSSHNoticesASilentHost(t *testing.T) {
	d := systemSite(t).sshd("host", foreignKex)
	var latest atomic.Pointer[wire]
	target := d.configured()
	target.Timeout = 3 * time.Second
	target.Port = serve(t, func(near net.Conn) {
		far, err := net.Dial("tcp", d.address())
		if err != nil {
			return
		}
		w := &wire{Conn: near}
		latest.Store(w)
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(w, far)
	}).Port
	d.sh(`echo "127.0.0.1 $(cat host.pub)" >known_hosts`)
	conn := open(t, target)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	must(t, touch(ctx, conn))
	latest.Load().frozen.Store(true)
	wantError(t, touch(ctx, conn), ErrLost, "no answer for 3s")
	must(t, touch(ctx, conn))
	if got := d.logged("Unable to negotiate"); got != 1 {
		t.Errorf("kwiz's own client was tried %d times", got)
	}
}

func TestSystemSSHChecksHostKeys(t *testing.T) {
	s := systemSite(t)
	d := s.sshd("host", foreignKex)
	name := fmt.Sprintf("[127.0.0.1]:%d", d.port)
	for what, lines := range map[string]string{
		"changed":    `echo "$1 $(cat id_ed25519.pub)"`,
		"revoked":    `echo "@revoked * $(cat host.pub)"; echo "$1 $(cat host.pub)"`,
		"unreadable": `echo "$1 ssh-ed25519 AAAA"`,
	} {
		s.sh("{ "+lines+"; } >known_hosts", name)
		if err := touch(t.Context(), openBy(t, &Client{AcceptUnknownKeys: true}, d.configured())); !errors.Is(err, ErrChangedKey) {
			t.Errorf("%s: got %v", what, err)
		}
	}
	s.sh(`: >known_hosts`)
	conn := open(t, d.configured())
	unknown := unknownKey(t, conn)
	if d.logged("Accepted") > 0 {
		t.Error("ssh logged in")
	}
	if want := strings.Fields(s.sh(`ssh-keygen -lf host.pub`))[1]; unknown.Address != name || unknown.Fingerprint != "ssh-ed25519 "+want {
		t.Errorf("got %v, want %s", unknown, want)
	}
	must(t, touch(t.Context(), openBy(t, &Client{AcceptUnknownKeys: true}, d.configured())))
	if got := readFile(t, s.path("known_hosts")); got != "" {
		t.Errorf("recorded unasked: %q", got)
	}
	must(t, unknown.Trust())
	must(t, touch(t.Context(), conn))
}

func TestSystemSSHIsNoWayRoundAChangedKey(t *testing.T) {
	s := systemSite(t)
	d := s.sshd("host")
	s.sh(`echo "KnownHostsCommand /bin/cat $PWD/vouched" >>config; mv known_hosts vouched`)
	must(t, touch(t.Context(), open(t, d.configured())))
	s.sh(`echo "[127.0.0.1]:$1 $(cat id_ed25519.pub)" >known_hosts`, fmt.Sprint(d.port))
	wantError(t, touch(t.Context(), open(t, d.configured())), ErrChangedKey)
	s.sh(`mv known_hosts vouched`)
	wantError(t, touch(t.Context(), open(t, d.configured())), ErrChangedKey)
	if logins := d.logged("Accepted"); logins != 1 {
		t.Errorf("%d logins", logins)
	}
}

func TestSystemSSHBehindAndAsABastion(t *testing.T) {
	s := systemSite(t)
	usual, foreign := s.sshd("usual"), s.sshd("foreign", foreignKex)
	gate := s.sshd("gate", foreignKex, "MaxSessions 0")
	for _, way := range [][]daemon{{usual, foreign}, {gate, usual}, {usual, gate, foreign}} {
		target := way[len(way)-1].configured()
		var jumps []string
		for _, d := range way[:len(way)-1] {
			jumps = append(jumps, d.address())
		}
		target.Bastion = strings.Join(jumps, ",")
		before := way[0].logged("Accepted")
		must(t, touch(t.Context(), open(t, target)))
		if way[0].logged("Accepted") == before {
			t.Errorf("%s was passed by", way[0].name)
		}
	}
}

func TestSystemSSHAsksThroughKwiz(t *testing.T) {
	s := systemSite(t)
	target := s.sshd("host", foreignKex).configured()
	s.sh(`ssh-keygen -q -p -a 1 -N 'open  $esame' -f id_ed25519`)
	conn := open(t, target)
	wantError(t, question(t, conn), ErrLogin, "Enter passphrase", "without --yes")
	must(t, question(t, conn).Give("open barley"))
	must(t, question(t, conn).Give("open  $esame"))
	must(t, touch(t.Context(), conn))
}

func TestSystemSSHIsNotTriedWhereItHasNoMore(t *testing.T) {
	s := systemSite(t)
	usual, foreign := s.sshd("usual"), s.sshd("foreign", foreignKex)
	s.sh(`: >authorized`)
	if err := touch(t.Context(), open(t, usual.configured())); !errors.Is(err, ErrDenied) || strings.Contains(err.Error(), "ssh says") {
		t.Errorf("got %v", err)
	}
	wantError(t, touch(t.Context(), open(t, foreign.configured())), ErrDenied, "Permission denied")
	t.Setenv("PATH", "/nonexistent")
	wantError(t, touch(t.Context(), open(t, foreign.configured())), ErrLogin, "no common algorithm")
}

func TestTheOperatorsControlMasterIsShared(t *testing.T) {
	s := systemSite(t)
	d := s.sshd("host")
	t.Chdir(s.path("")) // the whole path may be too long for a socket
	writeFile(t, s.path("config"), "ControlPath %C\nUserKnownHostsFile "+s.path("known_hosts")+"\n")
	s.sh(`mv id_ed25519 hidden`)
	ssh := func(args ...string) *exec.Cmd {
		return exec.Command("ssh", append([]string{"-F", "config", "-p", fmt.Sprint(d.port), "127.0.0.1"}, args...)...)
	}
	master := ssh("-MN", "-i", "hidden", "-o", "BatchMode=yes")
	must(t, master.Start())
	defer func() { _ = master.Process.Kill(); _ = master.Wait() }()
	eventually(t, "the master", func() bool { return ssh("-O", "check").Run() == nil })

	conn := open(t, d.configured())
	carriesEverything(t, conn)
	target := s.sshd("behind", "AuthorizedKeysFile ~/other.pub").configured()
	s.sh(`ssh-keygen -q -t ed25519 -N '' -f other`)
	target.Key, target.Bastion = s.path("other"), d.address()
	behind := open(t, target)
	must(t, touch(t.Context(), behind))
	must(t, errors.Join(conn.Close(), behind.Close()))
	for range 5 {
		if out, err := ssh("-o", "ProxyCommand=false", "true").CombinedOutput(); err != nil {
			t.Fatalf("the master has not outlived kwiz: %s", out)
		}
	}

	s.sh(`echo "[127.0.0.1]:$1 $(cat id_ed25519.pub)" >known_hosts`, fmt.Sprint(d.port))
	wantError(t, touch(t.Context(), open(t, d.configured())), ErrChangedKey)
}
