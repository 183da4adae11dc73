package remote

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"golang.org/x/crypto/ssh/agent"
)

// The system's ssh logs in where kwiz's own client cannot. It only carries the connection: it runs as a
// ControlMaster, and kwiz speaks SSH's channels through its socket. So a link is the same either way.

func hasSystemSSH() bool {
	_, err := exec.LookPath("ssh")
	return err == nil
}

// tethered takes a directory and a command. When its input ends, as it does however kwiz exits,
// it deletes the directory and ends the command's process group.
const tethered = `dir=$1; shift; exec 3<&0
{ read -r _ <&3; rm -rf "$dir"; kill 0; } >/dev/null 2>&1 &
exec "$@" </dev/null 3<&-`

// strictOptions outrank the operator's configuration: ssh takes only a key that is on record, changes
// no record, and does nothing but log in.
var strictOptions = []string{
	"StrictHostKeyChecking=yes", "NoHostAuthenticationForLocalhost=no", "VerifyHostKeyDNS=no", "UpdateHostKeys=no",
	"CheckHostIP=no", "GlobalKnownHostsFile=/dev/null", "PasswordAuthentication=no", "ControlPersist=no",
	"ClearAllForwardings=yes", "RemoteCommand=none", "PermitLocalCommand=no", "Tunnel=no", "LogLevel=INFO",
}

// systemLogin is a login by the system's ssh.
type systemLogin struct {
	*login
	hops   []hop  // that end with the login's
	dir    string // private, for the socket and the like
	mayAsk bool
}

func (l *login) bySystemSSH(hops []hop, mayAsk bool) (*link, error) {
	return l.run(func() (*link, error) {
		dir, err := os.MkdirTemp("", "kwiz-ssh-")
		if err != nil {
			return nil, l.failed(ErrLogin, err.Error())
		}
		context.AfterFunc(l.life, func() { _ = os.RemoveAll(dir) })
		s := systemLogin{l, hops, dir, mayAsk}
		link, err := s.try()
		if errors.Is(err, errNotOnRecord) {
			if err = s.judgeHostKey(); err == nil {
				return s.try()
			}
		}
		return link, err
	})
}

var errNotOnRecord = errors.New("ssh does not know the host key")

func (s systemLogin) try() (*link, error) {
	defer s.pause()()
	// A hardware key serves one process at a time, and fails the others.
	release := func() {}
	takeKey := func() (err error) {
		if s.hasHardwareKey() {
			release, err = s.client.hardwareKey.take(s.life, 1)
		}
		return err
	}
	if err := takeKey(); err != nil {
		return nil, s.unreachable(err)
	}
	defer func() { release() }()

	askpass, err := newAskpass(s.life, s.dir)
	if err != nil {
		return nil, s.failed(ErrLogin, err.Error())
	}
	defer askpass.close()
	socket := filepath.Join(s.dir, "socket")
	options := []string{"ControlMaster=yes", "ControlPath=" + literalPath(socket)}
	if !s.mayAsk {
		options = append(options, "BatchMode=yes")
	}
	ssh, err := s.start(askpass.environment(), options...)
	if err != nil {
		return nil, s.failed(ErrLogin, err.Error())
	}
	what := "ssh to log in; ssh may need a confirmation, or a touch of the hardware key"
	over := s.await(what)
	defer func() { over() }()
	for {
		select {
		case <-time.After(10 * time.Millisecond): // ssh listens once it has logged in
			if _, err := os.Stat(socket); err == nil {
				return s.attach(socket)
			}
		case prompt := <-askpass.prompts:
			over()
			release() // or the other hosts' logins would hold up the question
			answer, err := s.ask(prompt, "")
			if err != nil {
				return nil, err
			}
			if err := errors.Join(takeKey(), askpass.reply(answer)); err != nil {
				return nil, s.unreachable(err)
			}
			over = s.await(what)
		case <-ssh.exited:
			return nil, s.explain(ssh.stderr.preamble())
		case <-s.life.Done():
			return nil, s.unreachable(context.Cause(s.life))
		}
	}
}

// sshProcess is an ssh that ends with its login's life.
type sshProcess struct {
	stderr *output
	exited chan struct{}
}

// start runs ssh without a session. These options outrank all others.
func (s systemLogin) start(environment []string, options ...string) (sshProcess, error) {
	p := sshProcess{stderr: newOutput(nil, newMarks().start, nil), exited: make(chan struct{})}
	tether, near, err := os.Pipe()
	if err != nil {
		return p, err
	}
	defer func() { _ = tether.Close() }()
	context.AfterFunc(s.life, func() { _ = near.Close() })
	cmd := localCommand(context.Background(), tethered)
	cmd.Args = slices.Concat(cmd.Args, []string{"sh", s.dir}, s.command(s.hops, []string{"-N"}, options))
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), environment...), tether, p.stderr
	if err := cmd.Start(); err != nil {
		return p, err
	}
	go func() {
		_ = cmd.Wait() // its standard error says more than its status
		close(p.exited)
	}()
	return p, nil
}

// command is ssh's command line for the last of the hops. Each bastion gets a
// command of its own, since ssh would pass none of these options on to a ProxyJump.
func (s systemLogin) command(hops []hop, flags, options []string) []string {
	h, before := hops[len(hops)-1], hops[:len(hops)-1]
	files := []string{literalPath(s.acceptedKeys())}
	for _, file := range h.knownHosts().files {
		files = append(files, literalPath(file))
	}
	options = slices.Concat(options, strictOptions, []string{
		"UserKnownHostsFile=" + strings.Join(files, " "),
		"ConnectTimeout=" + strconv.Itoa(max(1, int(s.timeout.Seconds()))),
	})
	if h.isBastion {
		every := strconv.Itoa(max(1, int(s.timeout.Seconds()/4)))
		options = append(options, "ServerAliveInterval="+every, "ServerAliveCountMax=3")
	}
	if h.key != "" {
		options = append(options, "IdentityFile="+literalPath(h.key))
	}
	proxy := h.ProxyCommand
	if len(before) > 0 {
		proxy = shellescape.QuoteCommand(s.command(before, []string{"-W", h.Address()}, []string{"ControlMaster=no"}))
	}
	if proxy != "" {
		proxy = shellescape.QuoteCommand([]string{"/bin/sh", "-c", proxy})
		options = append(options, "ProxyCommand="+strings.ReplaceAll(proxy, "%", "%%"))
	}
	words := append([]string{"ssh"}, flags...)
	for _, option := range options {
		words = append(words, "-o", option)
	}
	return append(words, h.destination()...)
}

// destination is the end of ssh's command line: what kwiz's configuration says of the hop.
func (h hop) destination() (words []string) {
	user, port := h.User, h.Port
	if h.NeedsSSH { // so ssh may read its configuration otherwise
		user, port = cmp.Or(h.query.User, h.query.FallbackUser), h.query.Port
	}
	if h.config != "" {
		words = append(words, "-F", h.config)
	}
	if user != "" {
		words = append(words, "-l", user)
	}
	if port != 0 {
		words = append(words, "-p", strconv.Itoa(port))
	}
	return append(words, "--", h.Alias)
}

// literalPath writes a path as the value of one of ssh's options.
func literalPath(path string) string {
	return `"` + strings.NewReplacer(`%`, `%%`, `\`, `\\`, `"`, `\"`).Replace(path) + `"`
}

// acceptedKeys is a known-hosts file that lasts for this login only.
func (s systemLogin) acceptedKeys() string { return filepath.Join(s.dir, "known_hosts") }

// explain sorts a failure by ssh's own words.
func (s systemLogin) explain(stderr string) error {
	says := func(part string) bool { return strings.Contains(stderr, part) }
	words := quoteMessage(withoutSecrets(s.client.redactor, strings.ReplaceAll(stderr, "@@", "")))
	switch {
	case says("HOST IDENTIFICATION HAS CHANGED") || says("REVOKED HOST KEY") || says("revoked by file"):
		s.attempt.refusals++
		return fmt.Errorf("%w: ssh says about %s: %s", ErrChangedKey, s.server(), words)
	case says("Host key verification failed"):
		return errNotOnRecord
	case says("Permission denied (") || says("Too many authentication failures"):
		s.attempt.refusals++
		return s.failed(ErrDenied, "ssh says "+words)
	case says("Unable to negotiate") || says("Bad configuration option"):
		return s.failed(ErrLogin, "ssh says "+words)
	}
	return s.unreachable(errors.New("ssh says " + words))
}

// judgeHostKey has ssh fetch the key that it does not know, without logging in, and gives kwiz's verdict on it.
func (s systemLogin) judgeHostKey() error {
	defer s.await("ssh to fetch the host key of " + s.server())()
	ssh, err := s.start(nil, "StrictHostKeyChecking=accept-new", "HashKnownHosts=no", "BatchMode=yes",
		"PreferredAuthentications=none", "ControlPath=none")
	if err != nil {
		return s.failed(ErrLogin, err.Error())
	}
	// A server that accepts "none" leaves ssh running.
	var line []byte
	for ended := false; !ended && !strings.HasSuffix(string(line), "\n"); {
		select {
		case <-ssh.exited:
			ended = true
		case <-time.After(10 * time.Millisecond):
		}
		line, _ = os.ReadFile(s.acceptedKeys())
	}
	name, key, found := parseAnyKey(string(line))
	if !found {
		return s.failed(ErrLogin, "ssh says "+quoteMessage(ssh.stderr.preamble()))
	}
	if _, _, noPort := net.SplitHostPort(name); noPort != nil || !strings.HasPrefix(name, "[") {
		name = net.JoinHostPort(name, "22")
	}
	known, err := s.knownHosts().lookUp(&s.client.hostFiles, name)
	if err != nil {
		return err
	}
	return s.checkHostKey(known, key)
}

// parseAnyKey reads a line that ssh wrote to a known-hosts file. The key may be of a type that Go lacks.
func parseAnyKey(line string) (name string, key *agent.Key, found bool) {
	words := strings.Fields(line)
	if len(words) != 3 {
		return "", nil, false
	}
	blob, err := base64.StdEncoding.DecodeString(words[2])
	return words[0], &agent.Key{Format: words[1], Blob: blob}, err == nil
}
