package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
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
	remote.Conn // only Run is used

	host Host
	t    *testing.T
	root string
	// dropInput loses the end of standard input, as a dropped connection does.
	dropInput bool
}

func newSandbox(t *testing.T, tools ...string) *sandbox {
	t.Helper()
	s := &sandbox{t: t, root: t.TempDir()}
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
	s.put(path, "#!/bin/sh\nprintf '%s\\n' \"${0##*/} $*\" >>calls\n"+body+"\n")
	must(s.t, os.Chmod(s.path(path), 0o755))
}

var (
	systemPath   = regexp.MustCompile(`(\W)/(etc|var|run|proc|sys/class|lib|opt/cni|usr/lib|usr/libexec)\b`)
	absolutePath = regexp.MustCompile(`[\s=<>](/[a-z][\w/*.-]*)`)
	harmless     = []string{"/dev/null", "/usr/sbin/nologin", "/usr/bin/*", "/bin/*"} // the last two are only patterns
)

func (s *sandbox) Run(ctx context.Context, c remote.Command) error {
	script := systemPath.ReplaceAllString(c.Script, "$1./$2")
	for _, found := range absolutePath.FindAllStringSubmatch(script, -1) {
		if !slices.Contains(harmless, found[1]) {
			return fmt.Errorf("%s names %s, which is outside the sandbox", c.Name, found[1])
		}
	}
	args := []string{"-c", script, c.Name}
	for _, arg := range c.Args {
		if strings.Contains(arg, "hunter2") {
			s.t.Errorf("%s gets a password as an argument", c.Name)
		}
		if strings.HasPrefix(arg, "/") {
			arg = "." + arg
		}
		args = append(args, arg)
	}
	stdin, _ := io.ReadAll(c.Stdin)
	if s.dropInput {
		stdin = stdin[:len(stdin)/2]
	}
	var stdout bytes.Buffer
	cmd := exec.CommandContext(ctx, s.path("/tools/sh"), args...)
	cmd.Dir, cmd.Env = s.root, []string{"PATH=" + s.path("/tools"), "HOME=" + s.root, "LC_ALL=C"}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(stdin), &stdout, c.Stderr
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
