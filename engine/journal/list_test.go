package journal_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// journalDir holds a run in each state, oldest first, and files that are no journals.
func journalDir(t *testing.T) string {
	dir := t.TempDir()
	begun := func(run, second string) string {
		return strings.NewReplacer("r1", run, ":05Z", ":"+second+"Z").Replace(start) + "\n"
	}
	for name, text := range map[string]string{
		"c.jsonl":     begun("run-done", "01") + end,
		"b.jsonl":     begun("run-failed", "02") + `{"type":"run.end","result":"failed","text":"` + strings.Repeat("long ", 5000) + `"}`,
		"a.jsonl":     begun("run-died", "03") + logLine + "\n" + end[:20],
		"notes.jsonl": "{}",
		"notes.txt":   start,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if err := unix.Mkfifo(filepath.Join(dir, "pipe.jsonl"), 0o600); err != nil {
		t.Fatal(err)
	}
	live, err := journal.Create(filepath.Join(dir, "live.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	_, _ = live.Append(event.Event{Type: event.RunStart, Run: "run-live", Header: &event.Header{}, Plan: &event.Plan{}})
	t.Cleanup(func() { _, _ = live.Append(event.Event{Type: event.RunEnd}) })
	return dir
}

func TestListTellsEachState(t *testing.T) {
	runs, err := journal.List(journalDir(t))
	var got []string
	for _, run := range runs {
		got = append(got, run.Run+" "+run.State())
	}
	if want := []string{"run-done done", "run-failed failed", "run-died died", "run-live running"}; err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %q, %v", got, err)
	}
	if died := runs[2]; died.Ended.Second() != 6 {
		t.Errorf("a run that died ended at %v, not at its last whole event", died.Ended)
	}
}

func TestFind(t *testing.T) {
	dir := journalDir(t)
	for name, want := range map[string]string{"last": "run-live", "run-done": "run-done", "fail": "run-failed", "run-d": "matches 2 runs", "../a": "there is no run"} {
		run, err := journal.Find(dir, name)
		if run.Run != want && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %q, %v; want %s", name, run.Run, err, want)
		}
	}
	if _, err := journal.Find(filepath.Join(dir, "missing"), "last"); err == nil {
		t.Error("found a run in a directory that does not exist")
	}
}
