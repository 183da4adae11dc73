package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/crypto/ssh"
)

// sshAgent starts a real agent. It runs the script to have a use of a key confirmed.
func (s site) sshAgent(confirm string) {
	s.Chdir(s.path("")) // the whole path may be too long for a socket
	s.sh(`printf '#!/bin/sh\n%s\n' "$1" >confirm; chmod +x confirm`, confirm)
	cmd := exec.Command("ssh-agent", "-D", "-a", "agent")
	cmd.Env = append(os.Environ(), "SSH_ASKPASS="+s.path("confirm"), "SSH_ASKPASS_REQUIRE=force")
	ready, err := cmd.StdoutPipe()
	must(s.T, err)
	must(s.T, cmd.Start())
	s.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	_, err = ready.Read(make([]byte, 1))
	must(s.T, err)
	s.Setenv("SSH_AUTH_SOCK", "agent")
}

func TestOpenSSHAgentThatConfirmsEachUse(t *testing.T) {
	const hosts, timeout = 6, 3 * time.Second
	s := newSite(t)
	target := s.sshd("host").target()
	target.Timeout = timeout
	// The operator comes to the first confirmation later than any timeout, and is quick with the rest.
	s.sshAgent(`[ -e ` + s.path("confirmed") + ` ] || sleep 4; echo >>` + s.path("confirmed"))
	s.sh(`ssh-add -qc ./id_ed25519; rm id_ed25519`)

	asked := make(chan string, hosts)
	client := &Client{Waiting: func(_ context.Context, what string) { asked <- what }}
	var group sync.WaitGroup
	for i := range hosts {
		if i == 1 { // so that the others find the agent busy when they list its keys
			if what := <-asked; !strings.Contains(what, "the SSH agent to sign") {
				t.Errorf("waits for %s", what)
			}
		}
		conn := openBy(t, client, target)
		group.Go(func() {
			if err := conn.Connect(t.Context()); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := len(readFile(t, s.path("confirmed"))); got != hosts {
		t.Errorf("%d confirmations for %d hosts", got, hosts)
	}
}

func TestOpenSSHAgentThatIsToldNo(t *testing.T) {
	s := newSite(t)
	target := s.sshd("host").target()
	s.sshAgent("exit 1")
	s.sh(`ssh-add -qc ./id_ed25519; rm id_ed25519`)
	wantError(t, touch(t.Context(), open(t, target)), ErrLogin, "the agent did not sign")
}

// gatekeeper is a server that only decides on logins, and then takes any channel. It returns the way to it.
func gatekeeper(t *testing.T, config *ssh.ServerConfig) Target {
	s := newServer(t)
	config.AddHostKey(s.hostKey)
	at := serve(t, func(conn net.Conn) {
		if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
			go ssh.DiscardRequests(requests)
			for offer := range channels {
				_, requests, _ := offer.Accept()
				go ssh.DiscardRequests(requests)
			}
		}
	})
	s.address, s.target.Port = at.String(), at.Port
	writeFile(t, s.target.KnownHosts, s.knownAs(s.hostKey))
	return s.target
}

// keyAndCode wants any key, and then the answer "code N" to its Nth challenge.
func keyAndCode() *ssh.ServerConfig {
	var mu sync.Mutex
	challenges := 0
	ask := func(_ ssh.ConnMetadata, client ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
		mu.Lock()
		challenges++
		want := fmt.Sprint("code ", challenges)
		mu.Unlock()
		if answers, err := client("", "", []string{"Verification code: "}, []bool{false}); err != nil || answers[0] != want {
			return nil, errors.New("wrong")
		}
		return new(ssh.Permissions), nil
	}
	return &ssh.ServerConfig{PublicKeyCallback: func(ssh.ConnMetadata, ssh.PublicKey) (*ssh.Permissions, error) {
		return nil, &ssh.PartialSuccessError{Next: ssh.ServerAuthCallbacks{KeyboardInteractiveCallback: ask}}
	}}
}

func question(t *testing.T, conn Conn) *SecretError {
	t.Helper()
	err := conn.Connect(t.Context())
	wanted, ok := errors.AsType[*SecretError](err)
	if !ok {
		t.Fatalf("got %v, want a question", err)
	}
	return wanted
}

func TestKeyAndOneTimeCode(t *testing.T) {
	client, target := new(Client), gatekeeper(t, keyAndCode())
	conn := openBy(t, client, target)
	wantError(t, question(t, conn), ErrLogin, `"Verification code:" is needed`, "without --yes")
	must(t, question(t, conn).Give("code 7"))
	again := question(t, conn)
	wantError(t, again, ErrLogin, "refused the last answer")
	must(t, again.Give("code 2")) // so asking twice made no second challenge
	must(t, conn.Connect(t.Context()))

	conn = openBy(t, client, target)
	for range maxAnswers {
		must(t, question(t, conn).Give("code 2"))
	}
	wantError(t, conn.Connect(t.Context()), ErrLogin, "the answer was refused")
}

func TestOpenSSHThatWantsAPassword(t *testing.T) {
	s := newSite(t)
	for name, settings := range map[string]string{
		"alone":  "PubkeyAuthentication no",
		"second": "AuthenticationMethods publickey,password",
	} {
		target := s.sshd(name, settings, "PasswordAuthentication yes").target()
		wantError(t, question(t, open(t, target)), ErrLogin, `"Password:" is needed`)
	}
	s.sh(`: >authorized`)
	wantError(t, touch(t.Context(), open(t, s.sshd("either", "PasswordAuthentication yes").target())), ErrDenied, "no key was accepted")
}

func TestOpenSSHThatWantsTwoKeys(t *testing.T) {
	s := newSite(t)
	target := s.sshd("host", "AuthenticationMethods publickey,publickey").target()
	wantError(t, touch(t.Context(), open(t, target)), ErrLogin, "a key was accepted, but")
	s.sh(`ssh-keygen -q -t ecdsa -N '' -f id_ecdsa; cat id_ecdsa.pub >>authorized`)
	must(t, touch(t.Context(), open(t, target)))
}

// Tailscale SSH accepts the method "none", and may first hold the login until its banner's link was visited.
func TestServerThatNeedsNoKey(t *testing.T) {
	const link = "https://login.tailscale.example/a/l1a2b3c4d5e6"
	visited := make(chan struct{})
	var banner func(string) error
	target := gatekeeper(t, &ssh.ServerConfig{
		NoClientAuth:        true,
		PreAuthConnCallback: func(conn ssh.ServerPreAuthConn) { banner = conn.SendAuthBanner },
		NoClientAuthCallback: func(conn ssh.ConnMetadata) (*ssh.Permissions, error) {
			if conn.User() != "ops" {
				return nil, errors.Join(banner("tailnet policy does not permit you\n"), errors.New("denied"))
			}
			err := banner("# Tailscale SSH requires an additional check.\n# To authenticate, visit: " + link + "\n")
			<-visited
			return nil, err
		},
	})
	target.Key = ""
	client := &Client{Waiting: func(_ context.Context, what string) {
		if !strings.Contains(what, link) {
			t.Errorf("waits for %s", what)
		}
		close(visited)
	}}
	must(t, openBy(t, client, target).Connect(t.Context()))
	target.User = "nobody"
	wantError(t, openBy(t, client, target).Connect(t.Context()), ErrLogin, "policy does not permit")
}

func TestTheClockOfALoginStopsForTheOperator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := new(Client).newLogin(t.Context(), nil, hop{}, time.Second)
		over := l.await("a touch")
		time.Sleep(personTimeout - time.Second)
		must(t, context.Cause(l.life))
		over()
		<-l.life.Done()
		wantError(t, l.unreachable(io.EOF), ErrUnreachable, "no answer for 1s")

		l = new(Client).newLogin(t.Context(), nil, hop{}, time.Second)
		l.await("a touch")
		<-l.life.Done()
		wantError(t, l.unreachable(io.EOF), ErrLogin, "waited 2m0s for a touch")
	})
}

func TestPollingARefusalEarnsNoBan(t *testing.T) {
	for _, loginsPerAttempt := range []int{1, 2} {
		synctest.Test(t, func(t *testing.T) {
			const penalty, ban = 5 * time.Second, 15 * time.Second // sshd's defaults
			expiry, keyComes := time.Now(), time.Now().Add(time.Minute)
			c := &line{life: t.Context(), connect: func(a *attempt) (*link, error) {
				if time.Now().After(keyComes) {
					return &link{life: t.Context()}, nil
				}
				a.refusals = loginsPerAttempt
				expiry = time.Now().Add(max(0, time.Until(expiry)) + time.Duration(a.refusals)*penalty)
				if time.Until(expiry) >= ban {
					t.Errorf("a penalty of %s", time.Until(expiry))
				}
				return nil, ErrDenied
			}}
			for _, err := c.link(t.Context()); err != nil; _, err = c.link(t.Context()) {
				wantError(t, err, ErrDenied)
				time.Sleep(250 * time.Millisecond)
			}
			if late := time.Since(keyComes); late > time.Duration(loginsPerAttempt)*refusalEvery+time.Second {
				t.Errorf("logged in %s after the key came", late)
			}
		})
	}
}

func TestOpenSSHSeesFewOfTheRefusedLogins(t *testing.T) {
	s := newSite(t)
	d := s.sshd("host")
	s.sh(`: >authorized`)
	conn, began := open(t, d.target()), time.Now()
	for range 50 {
		wantError(t, touch(t.Context(), conn), ErrDenied)
	}
	if got, most := d.logged("[preauth]"), refusalsAtOnce+int(time.Since(began)/refusalEvery); got > most {
		t.Errorf("%d refused logins, of at most %d", got, most)
	}
}
