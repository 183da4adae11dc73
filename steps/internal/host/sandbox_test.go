package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"kwiz/engine/remote"
)

// awkward would run a command, or fall apart, if a script ever took it for anything but text.
const awkward = "a b'c\"d $(touch pwned) `touch pwned` * \\c\n-e"

// sandbox is a host whose root is a temporary folder. It runs the real scripts with
// the local sh, their absolute paths made relative, and only the tools that it was given.
// Tests that use one are not parallel: a fork elsewhere would find a fresh stub busy.
type sandbox struct {
	remote.Conn // Close is never called

	host Host
	t    *testing.T
	root string
	// dropInput loses the end of standard input, as a dropped connection does.
	dropInput bool
	// dropOutput gives a script a pipe that nobody reads, as a dropped connection does.
	dropOutput bool
	// streams passes output on as it comes, with the sandbox's paths in it.
	streams bool
	// searched holds the directories of the script's PATH.
	searched []string
}

// harmlessTools are those of this machine's that a sandbox may be given: they touch only what their arguments name.
// Whatever controls users, services, processes, packages or the kernel must be a stub.
var harmlessTools = strings.Fields(`sh awk base64 cat chmod cmp cp curl cut date dd find flock grep gzip head ln ls mkdir
	mktemp mv openssl readlink rm rmdir sed seq setsid sha256sum sleep sort stat sync tail tar touch tr true truncate uname wc
	wget xargs`)

func newSandbox(t *testing.T, tools ...string) *sandbox {
	t.Helper()
	s := &sandbox{t: t, root: t.TempDir(), searched: []string{"/tools"}}
	s.host = Host{Name: "w1", Conn: s}
	s.mkdir("/tools")
	s.give(strings.Fields("sh awk base64 cat chmod cut date dd grep head mkdir mktemp mv rm rmdir sed sleep sync tail touch tr wc true")...)
	s.give(tools...)
	t.Cleanup(func() {
		if s.exists("/pwned") {
			t.Error("a script ran its argument as a command")
		}
	})
	return s
}

func (s *sandbox) give(tools ...string) {
	s.t.Helper()
	for _, tool := range tools {
		if !slices.Contains(harmlessTools, tool) {
			s.t.Fatalf("%s could change this machine: use a stub", tool)
		}
		path, err := exec.LookPath(tool)
		if err != nil && os.Getenv("CI") == "" {
			s.t.Skipf("this test needs %s", tool)
		}
		must(s.t, err)
		must(s.t, os.Symlink(path, s.path("/tools/"+tool)))
	}
}

// stub stands in for a program, and notes its calls in /calls.
func (s *sandbox) stub(path, body string) {
	s.t.Helper()
	s.quietStub(path, noteCall+"\n"+body)
}

const noteCall = `printf '%s\n' "${0##*/} $*" >>calls`

// quietStub is a stub that does not note its calls.
func (s *sandbox) quietStub(path, body string) {
	s.t.Helper()
	s.put(path, "#!/bin/sh\n"+body+"\n")
	must(s.t, os.Chmod(s.path(path), 0o755))
}

var (
	systemPath   = regexp.MustCompile(`(\W)/(boot|etc|var|run|proc|sys/class|lib|opt|sys/fs|sys/module|usr/lib|usr/libexec)\b`)
	absolutePath = regexp.MustCompile(`(?:[\s=<>]"?|PATH:)(/[a-z][\w/*.-]*)`)
	// The last four are no files: two patterns, an object on D-Bus, and what bash takes for a socket, behind a stub.
	harmless = []string{"/dev/null", "/usr/sbin/nologin", "/usr/bin/*", "/bin/*", "/org/freedesktop/login1", "/dev/"}
)

// confinedKill replaces the shell's own kill, which no stub on the PATH could. Only a process that runs in the sandbox
// gets the signal. For one in the sandbox's /proc the call is noted, and /on-signal, if there is one, acts it out.
const confinedKill = `kill() (
	for pid; do :; done
	if [ -d "proc/$pid" ]; then
		[ "$1" != -0 ] || exit 0
		echo "kill $*" >>calls
		[ ! -e on-signal ] || ./on-signal "$pid"
	else
		[ "/proc/$pid/cwd" -ef . ] && command kill "$@"
	fi
)
`

func (s *sandbox) Run(ctx context.Context, c remote.Command) error {
	script := systemPath.ReplaceAllString(c.Script, "$1./$2")
	script = strings.ReplaceAll(script, " /usr/local ", " ./usr/local ")
	// These two walk down from the root, a directory at a time.
	walks := c.Name == "access" || c.Name == "place"
	if walks {
		if strings.Count(script, " path=\n") != 1 {
			return fmt.Errorf("%s would start its walk outside the sandbox", c.Name)
		}
		script = strings.Replace(script, " path=\n", " path=.\n", 1)
	}
	for _, found := range absolutePath.FindAllStringSubmatch(script, -1) {
		if !slices.Contains(harmless, found[1]) {
			return fmt.Errorf("%s names %s, which is outside the sandbox", c.Name, found[1])
		}
	}
	args := []string{"-c", confinedKill + script, c.Name}
	for i, arg := range c.Args {
		if strings.Contains(arg, "hunter2") {
			s.t.Errorf("%s gets a password as an argument", c.Name)
		}
		switch {
		case walks || !strings.HasPrefix(arg, "/"):
		case c.Name == "link" && i == 0: // a relative target would be read from the link's directory
			arg = s.path(arg)
		default:
			arg = "." + arg
		}
		args = append(args, arg)
	}
	stdin, _ := io.ReadAll(c.Stdin)
	if s.dropInput {
		stdin = stdin[:len(stdin)/2]
	}
	var searched []string
	for _, dir := range s.searched {
		searched = append(searched, s.path(dir))
	}
	var stdout bytes.Buffer
	cmd := exec.CommandContext(ctx, s.path("/tools/sh"), args...)
	cmd.Dir, cmd.Env = s.root, []string{"PATH=" + strings.Join(searched, ":"), "HOME=" + s.root, "LC_ALL=C"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, c.Stderr
	if s.streams {
		cmd.Stdout = c.Stdout
	}
	if s.dropOutput {
		unread, pipe, err := os.Pipe()
		must(s.t, errors.Join(err, unread.Close()))
		defer func() { _ = pipe.Close() }()
		cmd.Stdout, cmd.Stderr = pipe, pipe
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	err := cmd.Run()
	_, _ = io.WriteString(c.Stdout, strings.NewReplacer(" ./", " /", s.root, "").Replace(stdout.String()))

	var exit *exec.ExitError
	switch {
	case ctx.Err() != nil:
		return remote.ErrLost
	case errors.As(err, &exit):
		return &remote.ExitError{Status: exit.ExitCode()}
	}
	return err
}

// Dial opens no socket. It succeeds once a stub has been told to listen on the address.
func (s *sandbox) Dial(_ context.Context, address string) (net.Conn, error) {
	if !strings.Contains(s.content("/calls"), "--listen="+address+" ") {
		return nil, syscall.ECONNREFUSED
	}
	near, far := net.Pipe()
	return near, far.Close()
}

// process adds one to the sandbox's /proc. It is on the host's own network, and started an hour ago.
func (s *sandbox) process(id, parent int, command ...string) {
	s.t.Helper()
	dir, name := fmt.Sprint("/proc/", id), fmt.Sprintf("%.15s", command[0])
	s.put("/proc/uptime", "3600.00 0.00\n")
	s.put(dir+"/comm", name+"\n")
	s.put(dir+"/cmdline", strings.Join(command, "\x00")+"\x00")
	s.put(dir+"/stat", fmt.Sprintf("%d (%s) S %d%s\n", id, name, parent, strings.Repeat(" 0", 19)))
	s.link("net:[host]", dir+"/ns/net")
	s.link("net:[host]", "/proc/self/ns/net")
}

// link makes or replaces a symbolic link.
func (s *sandbox) link(target, path string) {
	s.t.Helper()
	s.mkdir(filepath.Dir(path))
	_ = os.Remove(s.path(path))
	must(s.t, os.Symlink(target, s.path(path)))
}

func (s *sandbox) path(path string) string { return filepath.Join(s.root, path) }

func (s *sandbox) mkdir(path string) {
	s.t.Helper()
	must(s.t, os.MkdirAll(s.path(path), 0o755))
}

func (s *sandbox) put(path, content string) {
	s.t.Helper()
	s.mkdir(filepath.Dir(path))
	// A tool that was given is a link to this machine's own, which a write would follow.
	if _, err := os.Readlink(s.path(path)); err == nil {
		must(s.t, os.Remove(s.path(path)))
	}
	must(s.t, os.WriteFile(s.path(path), []byte(content), 0o644))
}

func (s *sandbox) exists(path string) bool {
	_, err := os.Lstat(s.path(path))
	return err == nil
}

// content is empty for a missing file.
func (s *sandbox) content(path string) string {
	content, _ := os.ReadFile(s.path(path))
	return string(content)
}

func (s *sandbox) mode(path string) fs.FileMode {
	s.t.Helper()
	info, err := os.Stat(s.path(path))
	must(s.t, err)
	return info.Mode().Perm()
}

func (s *sandbox) list(dir string) string {
	entries, _ := os.ReadDir(s.path(dir))
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

// await waits for a file to appear. Its deadline only keeps a broken test from hanging.
func (s *sandbox) await(path string) {
	s.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !s.exists(path); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s never appeared", path)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func failsWith(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %v, want one with %q", err, words)
	}
}

// age makes a file look as if it was last changed some time ago.
func (s *sandbox) age(path string, by time.Duration) {
	s.t.Helper()
	must(s.t, os.Chtimes(s.path(path), time.Time{}, time.Now().Add(-by)))
}
