package steps

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/config"
	"kwiz/steps/internal/ops/drain"
	"kwiz/steps/op"
)

const day = 24 * time.Hour

// pastRuns are named for what should become of them when runs are kept for 30 days.
var pastRuns = []struct {
	run, cluster, resumes string
	age                   time.Duration
	result                event.Result
}{
	{"gone-done", "prod", "", 90 * day, event.Done},
	{"gone-refused", "prod", "", 90 * day, event.Refused},
	{"gone-failed", "prod", "", 90 * day, event.Failed},
	{"gone-finishing-it", "prod", "gone-failed", 89 * day, event.Done},
	{"kept-other-cluster", "test", "", 90 * day, event.Done},
	{"kept-interrupted", "prod", "", 90 * day, event.Interrupted},
	{"kept-failed", "prod", "", 90 * day, event.Failed},
	{"kept-dying-in-its-resume", "prod", "kept-failed", 89 * day, ""},
	{"kept-died", "prod", "", 90 * day, ""},
	{"kept-finishing-it-lately", "prod", "kept-died", 29 * day, event.Done},
}

// afterARun fills a state folder with the past runs, makes one more, and returns the folder.
func afterARun(t *testing.T, keep time.Duration, mode engine.Mode) string {
	state := t.TempDir()
	dir := filepath.Join(state, "runs")
	err := os.Mkdir(dir, 0o700)
	for _, past := range pastRuns {
		at, header := time.Now().Add(-past.age), event.Header{Cluster: past.cluster, Resumes: past.resumes}
		text, _ := json.Marshal(event.Event{Time: at, Type: event.RunStart, Run: past.run, Header: &header, Plan: &event.Plan{}})
		if end, _ := json.Marshal(event.Event{Time: at, Type: event.RunEnd, Result: past.result}); past.result != "" {
			text = slices.Concat(text, []byte("\n"), end)
		}
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, past.run+".jsonl"), text, 0o600))
	}

	c := Open(&config.Config{Name: "prod", History: config.History{Keep: keep}}, Options{JournalDir: dir, Operator: "ops"})
	defer c.Close()
	step := engine.Step{ID: "uncordon", Do: func(context.Context) error { return nil }, Timeout: time.Minute}
	plan := engine.Plan{Title: "uncordon w1", Stages: []engine.Stage{{ID: "uncordon", Lanes: []engine.Lane{engine.On("w1", step)}}}}
	if _, refusal := c.Start(plan, drain.Uncordon.With(op.Selection{Names: []string{"w1"}}), mode); err != nil || refusal != nil {
		t.Fatal(err, refusal)
	}
	return state
}

func TestRetention(t *testing.T) {
	for _, keep := range []time.Duration{30 * day, 0} {
		state := afterARun(t, keep, engine.Unattended)
		for _, past := range pastRuns {
			_, err := os.Stat(filepath.Join(state, "runs", past.run+".jsonl"))
			if kept := err == nil; kept != (keep == 0 || strings.HasPrefix(past.run, "kept")) {
				t.Errorf("keeping for %v, %s: %v", keep, past.run, err)
			}
		}
	}
}

func TestALiveRunAndWhatItResumesNeverExpire(t *testing.T) {
	runs := history{{Run: "a", Result: event.Failed}, {Run: "b", Live: true, Header: event.Header{Resumes: "a"}}, {Run: "c", Result: event.Done}}
	if got := runs.expired(time.Now()); !slices.EqualFunc(got, []string{"c"}, func(run journal.Summary, id string) bool { return run.Run == id }) {
		t.Errorf("expired: %+v", got)
	}
}

func TestOnlyARunThatActsIsInTheAdminLog(t *testing.T) {
	for mode, want := range map[engine.Mode]int{engine.Unattended: 2, engine.DryRun: 0, engine.Unconfirmed: 0} {
		text, _ := os.ReadFile(filepath.Join(afterARun(t, 0, mode), "admin.log"))
		if got := strings.Count(string(text), " - uncordon w1"); got != want {
			t.Errorf("in mode %d, %d lines: %s", mode, got, text)
		}
	}
}
