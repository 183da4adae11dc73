package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"kwiz/engine/event"
	"kwiz/steps"
)

// served is kwiz demo serve, with OpenSSH as its client. It knows the keys of
// alice and bob, who are operators, and of vera, a viewer; but not eve's.
type served struct {
	desk
	process *exec.Cmd
	log     func() string
	port    string
}

func newServed(t *testing.T, flags string) *served {
	for _, program := range []string{"ssh", "ssh-keygen"} {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("this test needs OpenSSH's client: %v", err)
		} else if err != nil {
			t.Skipf("this test needs OpenSSH's client, and fails without it where CI is set: %v", err)
		}
	}
	s := &served{desk: newDesk(t)}
	for _, name := range []string{"alice", "bob", "vera", "eve"} {
		s.exits(0, s.command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", name, "-f", name))
	}
	s.authorize(s.key("alice") + s.key("bob") + "viewer " + s.key("vera"))
	s.serve(flags)
	return s
}

func (s *served) serve(flags string) {
	s.process = s.kwiz("demo serve --listen :0 --authorized-keys keys " + flags)
	s.log = s.start(s.process)
	listening := regexp.MustCompile(`address=127\.0\.0\.1:(\d+) `)
	eventually(s.t, "the server to listen on loopback", func() bool { return listening.MatchString(s.log()) })
	s.port = listening.FindStringSubmatch(s.log())[1]
}

func (s *served) key(name string) string {
	text, err := os.ReadFile(filepath.Join(s.dir, name+".pub"))
	must(s.t, err)
	return string(text)
}

func (s *served) authorize(keys string) {
	must(s.t, os.WriteFile(filepath.Join(s.dir, "keys"), []byte(keys), 0o600))
}

// holder is how the record names somebody's key.
func (s *served) holder(name string) string {
	return name + " (" + strings.Fields(s.exits(0, s.command("ssh-keygen", "-lf", name+".pub")))[1] + ")"
}

// ssh takes its own options first, then a command.
func (s *served) ssh(name, line string) *exec.Cmd {
	args := []string{"-F", "none", "-i", name, "-p", s.port}
	for _, option := range []string{
		"IdentitiesOnly=yes", "BatchMode=yes", "HostKeyAlias=kwiz", "UserKnownHostsFile=known_hosts", "StrictHostKeyChecking=accept-new",
	} {
		args = append(args, "-o", option)
	}
	return s.command("ssh", slices.Concat(args, []string{"127.0.0.1"}, strings.Fields(line))...)
}

func TestAnUpgradeOutlivesItsSession(t *testing.T) {
	s := newServed(t, "--pace 0")
	// That is too little for any drain. With a canary, one node is out at a time.
	first := onTerminal(t, s.ssh("alice", "-t upgrade 1.34.3 --timeout 1ns --canary 1s"))
	first.answer("Review", "\r")
	start := s.await(1, event.RunStart)
	must(t, first.process.Process.Kill())
	s.await(1, event.Driver)
	s.await(1, event.Prompt)

	vera := onTerminal(t, s.ssh("vera", "-o SetEnv=NO_COLOR=1"))
	vera.answer("A run is in progress", "\r")
	vera.fills(120, 40)
	vera.answer("waits for an operator's answer", "a")
	vera.answer("a viewer can change nothing", "")

	bob := onTerminal(t, s.ssh("bob", ""))
	bob.answer("A run is in progress", "\r")
	bob.answer("r retry", "r")
	s.await(2, event.Prompt)
	vera.answer("bob has control", "")

	alice := onTerminal(t, s.ssh("alice", "-t attach"))
	alice.answer("bob has control", "")
	alice.answer("waits for an operator's answer", "p")
	alice.answer("bob has control of this run", "")
	bob.answer("You have control", "h")
	alice.answer("No operator has control", "")
	alice.answer("r retry", "a")
	for _, w := range []*window{alice, bob, vera} {
		w.answer("Report", "q")
		w.leaves(1, "Failed · upgrade")
	}

	record := []string{start.Header.Operator}
	for _, answer := range s.recorded(event.Answer) {
		record = append(record, string(answer.Choice)+" by "+answer.By)
	}
	if want := []string{s.holder("alice"), "retry by " + s.holder("bob"), "abort by " + s.holder("alice")}; !slices.Equal(record, want) {
		t.Errorf("the record has %q, want %q", record, want)
	}
	if unwanted, wanted := colour.Find(vera.raw.Bytes()), colour.Find(bob.raw.Bytes()); unwanted != nil || wanted == nil {
		t.Errorf("the session with NO_COLOR got the colour %q, and the one without got %q", unwanted, wanted)
	}
	s.exits(0, s.ssh("bob", "upgrade 1.34.3 --yes"), "Done · upgrade")
}

func TestSessionsRunCommands(t *testing.T) {
	s := newServed(t, "--pace 0")
	s.exits(2, s.ssh("alice", "drain w1"), "add --yes")
	s.exits(2, s.ssh("alice", "drain w9 --yes"), `no node "w9"`)
	s.exits(3, s.ssh("alice", "upgrade 1.37.0 --yes"), "version-skew")
	s.exits(1, s.ssh("alice", "drain w2 --yes --timeout 1ns"), "Failed", "ssh -t -p "+s.port)
	s.exits(0, s.ssh("alice", "drain w1 --yes --ticket 'T 1;$HOME'"), "Done · drain w1", "T 1;$HOME")
	s.exits(0, s.ssh("bob", "node add w4 --address 10.77.0.24 --yes"), "Done · node add w4")
	s.exits(0, s.ssh("vera", "hosts --json"), `"name":"w4"`)
	s.exits(0, s.ssh("vera", "attach last"), "Done · node add w4")
	s.exits(0, s.ssh("vera", "history --result failed"), "drain w2", "alice")
	s.exits(0, s.ssh("vera", "replay last"), "Done · node add w4")
	s.exits(2, s.ssh("vera", "uncordon w1 --yes"), "a viewer can change nothing")
	s.exits(2, s.ssh("vera", ""), "needs a terminal")
}

func TestASessionLosesNoWord(t *testing.T) {
	s := newServed(t, "--pace 0")
	s.exits(0, s.ssh("alice", "node remove w3 --yes --ticket '' --dry-run"), "Dry run")
	s.exits(0, s.ssh("alice", "node remove w3 --yes --ticket #12 --dry-run"), "Dry run")
	s.exits(2, s.ssh("alice", "node remove w3 --yes --ticket --dry-run"), "--ticket needs a value")
	s.exits(2, s.ssh("alice", "upgrade 1.34.3 --nodes '' --yes"), "--nodes is empty")
	s.exits(0, s.ssh("alice", "hosts"), "w3")

	// The command that kwiz suggests passes through the operator's shell, and then through ssh.
	const ticket = `-T 'a' "b" \ #c $HOME`
	served := steps.Open(nil, steps.Options{Served: true, Invocation: s.ssh("alice", "").Args})
	r := request(t, "drain", "w1")
	r.Ticket = ticket
	line := served.Command(r)
	s.exits(0, s.command("sh", "-c", line), "Done · drain w1")
	if got := s.await(1, event.RunStart).Header.Ticket; got != ticket {
		t.Errorf("the ticket is %q, want %q", got, ticket)
	}
}

func TestSessionsGetNothingButKwiz(t *testing.T) {
	s := newServed(t, "")
	for line, refusal := range map[string]string{
		"sh -c id":                      `unknown command "sh"`,
		"version; id":                   "unknown command",
		"hosts -c keys":                 "--config is not available over SSH",
		"-- --state-dir=. hosts":        "--state-dir is not available over SSH",
		"status --accept-new-host-keys": "--accept-new-host-keys is not available over SSH",
		"serve --authorized-keys keys":  "serve is not available over SSH",
		"demo hosts":                    "demo is not available over SSH",
		"__complete hosts":              "not available over SSH",
		"replay ./keys":                 "not available over SSH",
		"export last -o report":         "--output is not available over SSH",
		"resume --run id":               "--run is not available over SSH",
		"hosts 'unclosed":               "cannot read the command",
	} {
		s.exits(2, s.ssh("alice", line), refusal)
	}
	s.exits(255, s.ssh("alice", "-s sftp"), "subsystem request failed")
	s.exits(255, s.ssh("alice", "-W 127.0.0.1:"+s.port), "forwarding failed")
	s.exits(255, s.ssh("alice", "-N -o ExitOnForwardFailure=yes -R 127.0.0.1:0:127.0.0.1:"+s.port), "forwarding failed")
}

func TestSessionsKeepToTheSnapshotDirectory(t *testing.T) {
	s := newServed(t, "--pace 0")
	s.exits(2, s.ssh("vera", "etcd snapshot monday.db"), "a viewer can change nothing")
	s.exits(0, s.ssh("alice", "etcd snapshot monday.db"), "Done · etcd snapshot monday.db")
	s.exits(2, s.ssh("vera", "etcd restore monday.db --yes"), "a viewer can change nothing")
	s.exits(0, s.ssh("bob", "etcd restore monday.db --dry-run"), "Dry run · etcd restore monday.db")

	outside := filepath.Join(s.dir, "outside.db")
	for _, command := range []string{"snapshot", "restore"} {
		for _, file := range []string{outside, "../outside.db", "a/../../outside.db"} {
			s.exits(2, s.ssh("alice", "etcd "+command+" "+file+" --yes"), "not the name of a snapshot in the server's snapshot directory")
		}
	}
	if strays, _ := filepath.Glob(filepath.Join(s.dir, "*.db")); strays != nil {
		t.Errorf("outside the snapshot directory: %q", strays)
	}
}

// The server stands in for a host: it gets as far as the login.
func TestADryRunRecordsNoHostKey(t *testing.T) {
	s := newServed(t, "")
	adopt := "init --from 127.0.0.1:" + s.port + " --key eve --known-hosts recorded --accept-new-host-keys"
	s.exits(3, s.kwiz(adopt+" --dry-run"), "login-failed")
	if exists(filepath.Join(s.dir, "recorded")) {
		t.Error("the dry run recorded the key")
	}
	if s.exits(3, s.kwiz(adopt+" --yes"), "login-failed"); !exists(filepath.Join(s.dir, "recorded")) {
		t.Error("the key was not recorded")
	}
}

func TestOnlyListedKeysEnter(t *testing.T) {
	s := newServed(t, "")
	s.exits(255, s.ssh("eve", "hosts"), "Permission denied (publickey)")
	s.exits(0, s.ssh("alice", "hosts"), "cp1")
	s.authorize(s.key("eve"))
	s.exits(0, s.ssh("eve", "hosts"), "cp1")
	s.exits(255, s.ssh("alice", "hosts"), "Permission denied (publickey)")
}

func TestSIGTERMBringsRunsToASafePoint(t *testing.T) {
	s := newServed(t, "--size 1") // a drain never ends: the pods have nowhere to go
	typed := onTerminal(t, s.ssh("alice", "-t drain w1 --allow budget-stuck --yes"))
	typed.answer("waiting", "\x03")
	typed.leaves(130, "Interrupted")

	drain := s.ssh("alice", "drain w1 --allow budget-stuck --yes")
	output := s.start(drain)
	eventually(t, "the drain to wait", func() bool { return strings.Contains(output(), "waiting") })
	must(t, s.process.Process.Signal(syscall.SIGTERM))
	s.ends(130, drain, output, "Interrupted", "Uncordon w1")
	s.ends(0, s.process, s.log)

	s.serve("")
	s.exits(0, s.ssh("alice", "hosts"), "cp1") // the client would refuse another host key
}
