package remote

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// askingSudo behaves as sudo does, by files in the server's directory. The lab has the real one.
const askingSudo = `how=$1 prompt=$3; shift 4
if [ -e requiretty ] && ! (: </dev/tty) 2>/dev/null; then echo "sudo: sorry, you must have a tty to run sudo" >&2; exit 1; fi
[ -e password ] || exec "$@"
[ "$how" = -S ] || { echo "sudo: a password is required" >&2; exit 1; }
while printf %s "$prompt" >&2; IFS= read -r answer; do
	[ "$answer" != "$(cat password)" ] || exec "$@"
	echo >>failures; echo "Sorry, try again." >&2
done
echo "sudo: no password was provided" >&2; exit 1`

func sudoServer(t *testing.T, name, password string) *server {
	s := newServer(t)
	s.target.Name = name
	s.program(t, "id", "echo 1000")
	s.program(t, "sudo", askingSudo)
	if password != "" {
		writeFile(t, filepath.Join(s.bin, "password"), password)
	}
	return s
}

func (s *server) failures() int {
	lines, _ := os.ReadFile(filepath.Join(s.bin, "failures"))
	return len(lines)
}

func wantSecret(t *testing.T, err error, name string, words ...string) *SecretError {
	t.Helper()
	wantError(t, err, ErrSudo, words...)
	wanted, ok := errors.AsType[*SecretError](err)
	if !ok || wanted.Name != name {
		t.Fatalf("got %#v, want a call for %s", err, name)
	}
	return wanted
}

// wantClean requires that a script gets its own input and no more, and that its streams and status stay apart.
func wantClean(t *testing.T, conn Conn) {
	t.Helper()
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for _, input := range [][]byte{nil, data} {
		stdout, stderr, err := capture(t.Context(), conn, Command{Script: `cat; echo "$1" >&2; exit 7`, Args: []string{"it's\\"}, Stdin: bytes.NewReader(input)})
		if exit, ok := errors.AsType[*ExitError](err); !ok || exit.Status != 7 || stdout != string(input) || stderr != "it's\\\n" {
			t.Fatalf("got %d bytes of %d, %q, %v", len(stdout), len(input), stderr, err)
		}
	}
}

func TestSudoGetsThePasswordOnlyWhenItAsks(t *testing.T) {
	s := sudoServer(t, "w1", " a secret ")
	conn := open(t, s.target)
	wanted := wantSecret(t, touch(t.Context(), conn), "the sudo password of ops", "ssh.sudoPasswordCommand")
	for _, bad := range []string{"", "two\nlines", strings.Repeat("x", maxPassword+1)} {
		if wanted.Give(bad) == nil {
			t.Errorf("%q was taken", bad)
		}
	}
	must(t, wanted.Give(" a secret "))
	wantClean(t, conn)
	must(t, os.Remove(filepath.Join(s.bin, "password"))) // as when sudo remembers
	wantClean(t, conn)
}

func TestSudoThatRequiresATerminal(t *testing.T) {
	installed(t, "script", "bsdutils")
	for _, password := range []string{"", "secret"} {
		s := sudoServer(t, "w1", password)
		s.target.SudoPasswordCommand = "echo secret"
		writeFile(t, filepath.Join(s.bin, "requiretty"), "")
		wantClean(t, open(t, s.target))
	}
}

func TestAWrongPasswordIsTriedOnce(t *testing.T) {
	client := new(Client)
	var servers []*server
	var conns []Conn
	for range 5 {
		s := sudoServer(t, "w1", "secret")
		s.target.SudoPasswordCommand = "echo wrong"
		servers, conns = append(servers, s), append(conns, openBy(t, client, s.target))
	}
	errs := make([]error, len(conns))
	var group sync.WaitGroup
	for i, conn := range conns {
		group.Go(func() {
			errs[i] = conn.Run(t.Context(), Command{Script: "cat", Stdin: strings.NewReader("not\nfor\nsudo\n")})
		})
	}
	group.Wait()
	failures := 0
	for i, s := range servers {
		_ = wantSecret(t, errs[i], "the sudo password of ops", "refused the password")
		failures += s.failures()
	}
	if failures != 1 {
		t.Errorf("%d failures", failures)
	}
}

func TestAHostWithAPasswordOfItsOwn(t *testing.T) {
	client, usual, odd := new(Client), sudoServer(t, "w1", "usual"), sudoServer(t, "w2", "odd")
	first, second := openBy(t, client, usual.target), openBy(t, client, odd.target)
	must(t, wantSecret(t, touch(t.Context(), first), "the sudo password of ops").Give("usual"))
	must(t, touch(t.Context(), first))
	_ = wantSecret(t, touch(t.Context(), second), "the sudo password of ops on w2", "other hosts accept")
	must(t, wantSecret(t, touch(t.Context(), second), "the sudo password of ops on w2").Give("odd"))
	must(t, touch(t.Context(), second))
	must(t, touch(t.Context(), first))
	if usual.failures() != 0 || odd.failures() != 1 {
		t.Errorf("%d and %d failures", usual.failures(), odd.failures())
	}
}

func TestPasswordCommand(t *testing.T) {
	for command, want := range map[string]string{
		`printf '\357\273\277secret\r\nuser: ops\n'`: "",
		`printf secret`:                        "",
		`true`:                                 "the password is empty",
		`echo secret; echo secret >&2; exit 3`: `exit status 3: "[redacted]"`,
		`yes x | tr -d '\n' | head -c 100000`:  "longer than 255 bytes",
	} {
		s := sudoServer(t, "w1", "secret")
		runs := filepath.Join(s.bin, "runs")
		s.target.SudoPasswordCommand = "echo >>" + runs + "; " + command
		conn := open(t, s.target)
		for range 2 {
			if err := touch(t.Context(), conn); want == "" {
				must(t, err)
			} else {
				wantError(t, err, ErrSudo, "ssh.sudoPasswordCommand failed", want)
			}
		}
		if got := readFile(t, runs); got != "\n" {
			t.Errorf("%s ran %d times", command, len(got))
		}
	}
}

func TestPasswordCommandIsLeftAloneWhereSudoWantsNone(t *testing.T) {
	s := sudoServer(t, "w1", "")
	ran := filepath.Join(s.bin, "ran")
	s.target.SudoPasswordCommand = "touch " + ran
	wantClean(t, open(t, s.target))
	if _, err := os.Stat(ran); err == nil {
		t.Error("it ran")
	}
}
