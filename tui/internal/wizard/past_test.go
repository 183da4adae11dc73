package wizard_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

// keep writes the journal of an upgrade that fails on a cluster.
func keep(t *testing.T, dir, cluster, run string) string {
	t.Helper()
	path := filepath.Join(dir, run+".jsonl")
	record, err := journal.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	story := tuitest.Upgrading().Finish(event.Failed)
	story.Events[0].Run, story.Events[0].Header.Cluster = run, cluster
	for _, e := range story.Events {
		if _, err := record.Append(e); err != nil {
			t.Fatal(err)
		}
	}
	return path
}

func TestPastRunsArePlayedFromTheMenu(t *testing.T) {
	c := newCluster()
	c.dir, c.user.ViewOnly = t.TempDir(), true
	open(t, c, op.Request{}, func(v *session) {
		v.Press("h")
		v.Shows("No runs yet")
		v.Press("enter")
		v.Shows("there is no run to play")

		keep(t, c.dir, "staging", "20000101-000000-away")
		var paths []string
		for i := range 30 {
			v.Press("up") // so that each starts later
			paths = append(paths, keep(t, c.dir, "prod", fmt.Sprintf("20000101-000000-%04d", i)))
		}
		v.Press("esc", "enter")
		v.Shows("20000101-000000-0029")
		v.Golden("past-runs")
		v.Press("end")
		v.Shows("20000101-000000-0000", "❯")
		v.Press("enter")
		v.Shows("REPLAY", "esc back")
		v.Press("enter")
		v.Shows("✗ Failed")
		v.Press("esc")
		v.Shows("Past runs", "20000101-000000-0000")

		if err := os.Remove(paths[0]); err != nil {
			t.Fatal(err)
		}
		v.Press("enter")
		v.Lacks("REPLAY")
		v.ends("", "Nothing was changed")
	})
}

func TestARunWithoutAFileIsPlayedToo(t *testing.T) {
	open(t, newCluster(), drainW1, func(v *session) {
		v.Press("enter", "enter", "h")
		v.Shows("drain w1", "✓ done")
		v.Press("enter")
		v.Shows("REPLAY")
		v.Press("esc", "esc")
		v.Shows("❯ h Replay a past run")
		v.ends(event.Done)
	})
}

func TestTheMenuFollowsItsCursorInTheSmallestWindow(t *testing.T) {
	open(t, newCluster(), op.Request{}, func(v *session) {
		v.Resize(60, 20)
		v.Press("m", "end")
		v.Shows("❯ h Replay a past run")
		v.Press("home")
		v.Shows("Nodes", "❯ a Add a node")
		v.ends("")
	})
}
