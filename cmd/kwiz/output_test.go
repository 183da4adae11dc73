package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"kwiz/engine/event"
)

// loses runs a command whose output cannot be written, and wants a status and texts on its standard error.
func (d desk) loses(stdout *os.File, status int, line string, texts ...string) {
	d.t.Helper()
	var stderr strings.Builder
	cmd := d.kwiz(line)
	cmd.Stdout, cmd.Stderr = stdout, &stderr
	if got := exitStatus(d.t, cmd.Run()); got != status {
		d.t.Errorf("%s: the exit status is %d, want %d:\n%s", line, got, status, &stderr)
	}
	for _, text := range append(texts, "kwiz: cannot write the output") {
		if !strings.Contains(stderr.String(), text) {
			d.t.Errorf("%s: %q is not in its errors:\n%s", line, text, &stderr)
		}
	}
}

func TestOutputToAFullDiskIsAnError(t *testing.T) {
	d := newDesk(t)
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	must(t, err)
	defer func() { _ = full.Close() }()

	d.loses(full, 1, "demo --pace 0 drain w1 --yes --json", "no space left", `result is "done"`,
		filepath.Join(d.dir, "runs"))
	d.loses(full, 1, "demo --pace 0 drain w1 --dry-run", `result is "planned"`)
	d.loses(full, 2, "demo --pace 0 drain w1", `result is "unconfirmed"`)
	d.loses(full, 3, "demo --pace 0 upgrade v1.30.0 --yes", `result is "refused"`)
	for _, line := range []string{
		"demo status", "demo hosts --json", "history", "replay last", "replay last --json", "export last",
		"export last --format asciicast", "attach last", "attach last --json", "version", "--version", "--help",
		"help drain", "completion bash", "completion zsh", "completion fish", "__complete dr",
	} {
		d.loses(full, 1, line)
	}
}

func TestARunOutlivesItsReaderAndSaysSo(t *testing.T) {
	d := newDesk(t)
	reader, writer, err := os.Pipe()
	must(t, err)
	must(t, reader.Close())
	defer func() { _ = writer.Close() }()
	d.loses(writer, 1, "demo --pace 0 drain w1 --yes", "broken pipe", `result is "done"`)
	if d.await(1, event.RunEnd).Result != event.Done {
		t.Error("the run did not get to its end")
	}
}

func TestAnExportIsWholeOrAbsent(t *testing.T) {
	d := newDesk(t)
	d.recording("upgrade")
	d.exits(1, d.command("sh", "-c", "ulimit -f 1; exec kwiz export lab.jsonl -o run.cast"), "cannot write run.cast")
	if left, _ := filepath.Glob(filepath.Join(d.dir, "*[.-]c*")); left != nil {
		t.Errorf("it left %q", left)
	}

	dir := t.TempDir()
	path := filepath.Join(dir, "report.md")
	err := saveExport(path, func(*os.File) error { return os.WriteFile(path, []byte("another's"), 0o600) })
	files, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(path); !errors.As(err, new(failure)) || string(text) != "another's" || len(files) != 1 {
		t.Errorf("a file that appeared meanwhile holds %q, among %v: %v", text, files, err)
	}
}

func TestAnAdminLogThatFailsIsReported(t *testing.T) {
	d := newDesk(t)
	must(t, os.Symlink("/dev/full", filepath.Join(d.dir, "admin.log")))
	d.exits(0, d.kwiz("demo --pace 0 drain w1 --yes --json"), "kwiz: the admin log cannot be written")
}
