package host

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestWrite(t *testing.T) {
	s := newSandbox(t)
	dir := "/etc/" + awkward
	must(t, s.host.Write(t.Context(), dir+"/key", []byte("old"), 0o644))
	must(t, s.host.Write(t.Context(), dir+"/key", []byte(binary), 0o600))
	equal(t, "mode", s.mode(dir+"/key"), 0o600)

	s.dropInput = true
	failsWith(t, s.host.Write(t.Context(), dir+"/key", []byte("newer"), 0o600), "key arrived incomplete")
	equal(t, "content", s.content(dir+"/key"), binary)
	equal(t, "folder", s.list(dir), "key")
}

func TestADroppedConnectionLeavesNoDraft(t *testing.T) {
	s := newSandbox(t, "readlink")
	s.put("/etc/key", "old")
	s.dropInput, s.dropOutput = true, true
	failsWith(t, s.host.Write(t.Context(), "/etc/key", []byte("newer"), 0o600), "")
	failsWith(t, s.host.Place(t.Context(), "/etc/key", []byte("newer"), Access{"a:a:700", "a:a:600"}), "")
	equal(t, "folder", s.list("/etc"), "key")
}

// dash skips its EXIT trap when a signal ends it, and a dropped connection sends these two.
func TestAScriptThatCleansUpTrapsSignals(t *testing.T) {
	onExit, onSignals := regexp.MustCompile(`trap .* EXIT`), regexp.MustCompile(`trap .* (HUP PIPE|PIPE HUP)`)
	files, err := filepath.Glob("scripts/*.sh")
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(file)
		must(t, err)
		if onExit.Match(text) && !onSignals.Match(text) {
			t.Errorf("%s has a trap for EXIT, but none for HUP and PIPE", file)
		}
	}
}

func TestRead(t *testing.T) {
	s := newSandbox(t)
	odd := "/etc/" + strings.ReplaceAll(awkward, "\n", " ") // an answer has a file a line
	want := map[string]string{
		"/etc/pki/ca.crt":      strings.Repeat(binary, 100),
		"/etc/pki/etcd/ca.crt": "below",
		"/etc/empty":           "",
		odd:                    "odd",
	}
	for path, content := range want {
		s.put(path, content)
	}
	s.put("/etc/pki/ca.key", "not asked for")

	files, err := s.host.Read(t.Context(), "/etc/pki", "/etc/empty", "/etc/missing", "/etc/missing"+awkward, odd)
	must(t, err)
	if !maps.EqualFunc(files, want, func(got []byte, want string) bool { return got != nil && string(got) == want }) {
		t.Errorf("got %q, want %q", slices.Sorted(maps.Keys(files)), slices.Sorted(maps.Keys(want)))
	}
}

func TestAFileIsOnTheDiskBeforeItTakesItsName(t *testing.T) {
	for script, write := range map[string]func(*sandbox) error{
		"write": func(s *sandbox) error { return s.host.Write(t.Context(), "/etc/key", []byte("new"), 0o600) },
		"place": func(s *sandbox) error { return s.host.Place(t.Context(), "/etc/key", []byte("new"), nil) },
		"repoint": func(s *sandbox) error {
			return s.host.Repoint(t.Context(), []Reference{{Server: "old", File: "/etc/key"}}, "new")
		},
		"install": func(s *sandbox) error {
			s.put("/var/new", "new")
			return s.host.do(t.Context(), "install", nil, "/var/new", "/etc/key")
		},
	} {
		s := newSandbox(t, "readlink", "cp")
		s.put("/etc/key", "server: old")
		s.stub("/tools/getent", "")
		s.stub("/tools/chown", "")
		s.stub("/tools/sync", `[ "$1" = -d ] || exit; shift; { if [ -d "$1" ]; then echo folder; else grep -o new "$1"; fi; grep -Eo 'old|new' etc/key; } >>synced`)
		must(t, write(s))
		equal(t, script+" syncs, each beside the file's content then", s.content("/synced"), "new\nold\nfolder\nnew\n")
	}
}

func TestAFileThatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	s := newSandbox(t)
	s.put("/etc/ca.key", "key")
	s.stub("/tools/base64", "echo 'base64: read error: Input/output error' >&2; exit 1")
	_, err := s.host.Read(t.Context(), "/etc/ca.key", "/etc/missing")
	failsWith(t, err, "Input/output error")
}
