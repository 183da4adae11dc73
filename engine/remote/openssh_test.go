package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

func TestOpenSSHConfigLeadsTheWay(t *testing.T) {
	s := newSite(t)
	outer, inner, host := s.sshd("outer"), s.sshd("inner"), s.sshd("host")
	s.sh(`mv id_ed25519 'the key'`)
	writeFile(t, s.path("config"), "\ufeffInclude conf.d/*\r\nMatch exec false\r\n  Port 1\r\nMatch version 99\r\n  Port 1\r\n"+
		"Host *\r\n  HOSTNAME=127.0.0.1\r\n  IdentityFile \"~/.ssh/the key\"\r\n")
	writeFile(t, s.path("conf.d/hosts"), fmt.Sprintf(`Host outer
  Port %d
Host inner chained-inner
  Port %d
Host chained-inner
  ProxyJump outer
Host listed
  ProxyJump outer,inner
Host chained
  ProxyJump chained-inner
Host commanded
  ProxyCommand ssh -F none -i '%s' -o UserKnownHostsFile=%s -p %[1]d -W %%h:%%p 127.0.0.1
Host broken
  ProxyCommand echo no route to %%n >&2
Host loop
  ProxyJump loop
Host *
  Port %[5]d
`, outer.port, inner.port, s.path("the key"), s.path("known_hosts"), host.port))

	for name, c := range map[string]struct {
		target       Target
		outer, inner int // logins
	}{
		"an alias":           {Target{Address: "direct"}, 0, 0},
		"a list of jumps":    {Target{Address: "listed"}, 1, 1},
		"a jump's own jump":  {Target{Address: "chained"}, 1, 1},
		"a command":          {Target{Address: "commanded"}, 1, 0},
		"the target's first": {Target{Address: "broken", Bastion: "inner"}, 0, 1},
	} {
		c.target.Timeout = time.Minute
		before := [3]int{outer.logged("Accepted"), inner.logged("Accepted"), host.logged("Accepted")}
		must(t, touch(t.Context(), open(t, c.target)))
		got := [3]int{outer.logged("Accepted") - before[0], inner.logged("Accepted") - before[1], host.logged("Accepted") - before[2]}
		if got != [3]int{c.outer, c.inner, 1} {
			t.Errorf("%s: logins at outer, inner and host: %v", name, got)
		}
	}
	wantError(t, touch(t.Context(), open(t, Target{Address: "broken", Timeout: time.Minute})), ErrUnreachable, "no route to broken")
	wantError(t, touch(t.Context(), open(t, Target{Address: "loop", Timeout: time.Minute})), ErrLogin, "through itself")
}

func TestOpenSSHBastionIsNotStormed(t *testing.T) {
	const hosts = 30
	s := newSite(t)
	host := s.sshd("host")
	for name, way := range map[string]func(daemon, *Target){
		"jump": func(b daemon, t *Target) { t.Bastion = b.address() },
		"command": func(b daemon, t *Target) {
			t.ProxyCommand = fmt.Sprintf("ssh -F none -i %s -o UserKnownHostsFile=%s -p %d -W %%h:%%p 127.0.0.1", s.path("id_ed25519"), s.path("known_hosts"), b.port)
		},
	} {
		bastion, target, client := s.sshd(name, "MaxStartups 10"), host.target(), new(Client)
		way(bastion, &target)
		var group sync.WaitGroup
		for range hosts {
			conn := openBy(t, client, target)
			group.Go(func() {
				if err := touch(t.Context(), conn); err != nil {
					t.Errorf("%s: %v", name, err)
				}
			})
		}
		group.Wait()
		if logins := bastion.logged("Accepted"); name == "jump" && logins != 1 {
			t.Errorf("%d logins at the bastion", logins)
		}
	}
}

func TestOpenSSHThatTurnsUsAwayIsTriedAgain(t *testing.T) {
	d := newSite(t).sshd("host", "MaxStartups 1")
	loiterer, err := net.Dial("tcp", d.address())
	must(t, err)
	defer func() { _ = loiterer.Close() }()
	_, err = loiterer.Read(make([]byte, 1))
	must(t, err)

	// The way to it lets the loiterer go once sshd has turned a connection away.
	target := d.target()
	target.Port = serve(t, func(near net.Conn) {
		far, err := net.Dial("tcp", d.address())
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
		_ = loiterer.Close()
	}).Port
	d.sh(`echo "127.0.0.1 $(cat host.pub)" >known_hosts`) // which holds for any port
	must(t, touch(t.Context(), open(t, target)))
	if d.logged("drop connection") == 0 {
		t.Error("sshd turned nobody away")
	}
}

func TestOpenSSHEncryptedKey(t *testing.T) {
	for _, format := range []string{"-t ed25519", "-t rsa -b 2048", "-t ecdsa -m PEM"} {
		t.Run(format, func(t *testing.T) {
			s := newSite(t)
			s.sh(`ssh-keygen -q -p -a 1 -N other -f id_ed25519; ssh-keygen -q -a 1 $1 -N 'open sesame' -f id_rsa; mv id_rsa.pub authorized`, format)
			client, target := new(Client), s.sshd("host").target()
			conn := openBy(t, client, target)
			err := touch(t.Context(), conn)
			wantError(t, err, ErrLogin, "id_rsa is needed", "ssh-add") // and not of the key that is of no use
			wanted, _ := errors.AsType[*SecretError](err)
			if err := wanted.Give("open barley"); err == nil {
				t.Error("a wrong passphrase was taken")
			}
			must(t, wanted.Give("open sesame"))
			must(t, touch(t.Context(), conn))
			must(t, touch(t.Context(), openBy(t, client, target)))
		})
	}
}

func TestOpenSSHUserCertificates(t *testing.T) {
	s := newSite(t)
	s.sh(`ssh-keygen -q -t ecdsa -N '' -f ca; : >authorized`)
	target := s.sshd("host", "TrustedUserCAKeys ~/ca.pub").target()
	login := func() error { return touch(t.Context(), open(t, target)) }
	sign := func(validity string) {
		s.sh(`ssh-keygen -q -s ca -I me -n "$1" -V "$2" id_ed25519.pub`, s.user, validity)
	}

	sign("20200101Z:20200102Z")
	wantError(t, login(), ErrLogin, "id_ed25519-cert.pub, which expired on 2020-01-02")
	sign("-1h:+1h")
	must(t, login())

	s.sh(`mv id_ed25519-cert.pub elsewhere; echo 'CertificateFile %d/.ssh/elsewhere' >config`)
	must(t, login())

	s.sshAgent("false")
	t.Setenv("SSH_AUTH_SOCK", "")
	s.sh(`mv elsewhere id_ed25519-cert.pub; SSH_AUTH_SOCK=agent ssh-add -q ./id_ed25519; rm id_ed25519 id_ed25519-cert.pub
		printf 'IdentityAgent agent\nIdentitiesOnly yes\nIdentityFile ~/.ssh/id_ed25519.pub\n' >config`)
	must(t, login())
}

func TestOpenSSHHostCertificates(t *testing.T) {
	s := newSite(t)
	s.sh(`ssh-keygen -q -t ecdsa -N '' -f ca; ssh-keygen -q -t ed25519 -N '' -f other`)
	const authority = `echo "@cert-authority 127.0.0.* $(cat ca.pub)"`
	for name, c := range map[string]struct{ sign, known, want string }{
		"signed":                  {"-s ca -n 127.0.0.1", authority, ""},
		"signed, for any name":    {"-s ca -n 127.0.0.1", `echo "@cert-authority * $(cat ca.pub)"`, ""},
		"expired":                 {"-s ca -n 127.0.0.1 -V 20200101:20200102", authority, "expired"},
		"expired, of a known key": {"-s ca -n 127.0.0.1 -V 20200101:20200102", authority + `; echo "127.0.0.1 $(cat host.pub)"`, ""},
		"for a pattern":           {"-s ca -n 127.0.0.*", authority, ""},
		"expired, for a pattern":  {"-s ca -n 127.0.0.* -V 20200101:20200102", authority, "is refused"},
		"of another host":         {"-s ca -n elsewhere", authority, "principal"},
		"by another authority":    {"-s other -n 127.0.0.1", authority, "is not known"},
		"by a revoked authority":  {"-s ca -n 127.0.0.1", authority + `; echo "@revoked * $(cat ca.pub)"`, "revoked"},
		"of a revoked key":        {"-s ca -n 127.0.0.1", authority + `; echo "@revoked * $(cat host.pub)"`, "revoked"},
	} {
		s.sh(`[ -e host ] || ssh-keygen -q -t ed25519 -N '' -f host; ssh-keygen -q -h -I host $1 host.pub`, c.sign)
		target := s.sshd("host", "HostCertificate ~/host-cert.pub").target()
		s.sh("{ " + c.known + "; } >known_hosts")
		if err := touch(t.Context(), open(t, target)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestOpenSSHRevokedHostKeys(t *testing.T) {
	s := newSite(t)
	target := s.sshd("host").target()
	s.sh(`echo 'RevokedHostKeys ~/.ssh/revoked' >config`)
	for script, want := range map[string]string{
		"cp id_ed25519.pub revoked":              "",
		"cat id_ed25519.pub host.pub >revoked":   "is revoked in",
		"ssh-keygen -qkf revoked id_ed25519.pub": "",
		"ssh-keygen -qkf revoked host.pub":       "is revoked in",
		`printf 'SSHKRL\n\0damaged' >revoked`:    "RevokedHostKeys",
		"true":                                   "no such file",
	} {
		s.sh("rm -f revoked; " + script)
		if err := touch(t.Context(), open(t, target)); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}

func TestOpenSSHSharesItsKnownHosts(t *testing.T) {
	s := newSite(t)
	d := s.sshd("host")
	s.sh(`ssh-keygen -q -H -f known_hosts`)
	must(t, touch(t.Context(), open(t, d.target())))

	s.sh(`rm known_hosts; printf 'HashKnownHosts yes\nHostKeyAlias behind-nat\nUserKnownHostsFile /dev/null\nStrictHostKeyChecking no\n' >config`)
	conn := open(t, d.target())
	must(t, unknownKey(t, conn).Trust())
	must(t, touch(t.Context(), conn))
	if found := s.sh(`ssh-keygen -q -F behind-nat -f known_hosts`); !strings.HasPrefix(found, "|1|") {
		t.Errorf("ssh-keygen finds %q", found)
	}
}

func TestOpenSSHLoginShells(t *testing.T) {
	words := []string{"", "it's", `a\`, `\\'`, `\0101\c`, "!!", "!x", "two\nlines\n", "$HOME `id` $(id)", `"`, "é\xff", "%s", "~ * {a,b} #", strings.Repeat(`'\!`, 1000)}
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for shell, startup := range map[string]string{"tcsh": ".tcshrc", "fish": ".config/fish/config.fish", "zsh": ".zshenv", "dash": ".profile"} {
		t.Run(shell, func(t *testing.T) {
			s := newSite(t)
			writeFile(t, s.home+"/"+startup, "printf Welcome; sh -c 'echo no tty >&2'\n")
			conn := open(t, s.sshd("host", "ForceCommand exec "+installed(t, shell, shell)+` -c "$SSH_ORIGINAL_COMMAND"`).target())
			stdout, stderr, err := capture(t.Context(), conn, Command{Script: "printf '%s\\0' \"$@\" >&2\ncat", Args: words, Stdin: bytes.NewReader(data)})
			if err != nil || stdout != string(data) || stderr != strings.Join(words, "\x00")+"\x00" {
				t.Errorf("got %d bytes and %.300q: %v", len(stdout), stderr, err)
			}
		})
	}
}

func TestOpenSSHThatForbidsForwarding(t *testing.T) {
	s := newSite(t)
	d := s.sshd("host", "AllowTcpForwarding no", "MaxSessions 3")
	conn := open(t, d.target())
	echo := serve(t, func(c net.Conn) { _, _ = io.Copy(c, c) }).String()
	data := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)

	// More than one connection has sessions for, and commands still run.
	for range 7 {
		ctx, cancel := context.WithCancel(t.Context())
		relay, err := conn.Dial(ctx, echo)
		cancel()
		must(t, err)
		go func() { _, _ = relay.Write(data) }()
		got := make([]byte, len(data))
		if _, err := io.ReadFull(relay, got); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("the data did not come back: %v", err)
		}
	}
	must(t, touch(t.Context(), conn))

	t.Run("the far end closes", func(t *testing.T) {
		relay, err := conn.Dial(t.Context(), serve(t, func(c net.Conn) { _, _ = io.WriteString(c, "bye") }).String())
		must(t, err)
		if got, err := io.ReadAll(relay); err != nil || string(got) != "bye" {
			t.Errorf("got %q, %v", got, err)
		}
	})
	t.Run("the near end closes", func(t *testing.T) {
		ended := make(chan struct{})
		address := serve(t, func(c net.Conn) { stayMute(c); ended <- struct{}{} }).String()
		for range 3 * maxRelayLines { // so sessions must be given back
			relay, err := conn.Dial(t.Context(), address)
			must(t, err)
			must(t, relay.Close())
			<-ended
		}
	})
	t.Run("nothing listens", func(t *testing.T) {
		_, err := conn.Dial(t.Context(), closedPort(t).String())
		wantError(t, err, syscall.ECONNREFUSED)
	})
	t.Run("as a bastion", func(t *testing.T) {
		target := d.target()
		target.Bastion = d.address()
		wantError(t, touch(t.Context(), open(t, target)), ErrNoTunnel, "bastion")
	})
}
