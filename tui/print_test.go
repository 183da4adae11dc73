package tui_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui"
	"kwiz/tui/internal/tuitest"
)

func record(t *testing.T, j *journal.Journal, events []event.Event) {
	t.Helper()
	for _, e := range events {
		if _, err := j.Append(e); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTables(t *testing.T) {
	controlPlane, worker := []config.Role{config.ControlPlane}, []config.Role{config.Worker}
	status := steps.Status{
		Cluster: "prod", Practice: true, Version: "v1.34.3", Endpoint: "192.0.2.10:6443", Findings: tuitest.Findings[:1],
		Gauges: []event.Gauge{{Name: "etcd", Healthy: 1, Total: 2}},
		Nodes: []steps.NodeStatus{
			{Name: "cp1", Address: "192.0.2.11", Roles: controlPlane, Joined: true, Configured: true, Reachable: true, Ready: true, Kubelet: "v1.33.4", APIServer: "v1.34.3"},
			{Name: "w1", Address: "192.0.2.21", Roles: worker, Joined: true, Cordoned: true, Kubelet: tuitest.Hostile},
			{Name: "w4", Address: "192.0.2.24", Roles: worker, Configured: true},
		},
		Etcd: []steps.MemberStatus{
			{Name: "cp1", Version: "3.5.21", Healthy: true, Leader: true, DBSize: 5 << 20},
			{PeerURL: "https://192.0.2.14:2380", Learner: true},
		},
		Certificates: []steps.Certificate{
			{Host: "cp2", Name: "front-proxy-client", Expires: tuitest.Epoch.Add(-time.Hour)},
			{Host: "cp1", Name: "apiserver", Expires: tuitest.Epoch.AddDate(0, 0, 200)},
			{Host: "cp1", Name: "ca", Expires: tuitest.Epoch.AddDate(10, 0, 0)},
		},
	}
	alone := steps.Status{
		Cluster: "store", Gauges: status.Gauges, Etcd: []steps.MemberStatus{{Name: "e1", Version: "3.5.21", Healthy: true}, {Name: "e2"}},
		Nodes: []steps.NodeStatus{
			{Name: "e1", Address: "192.0.2.31", Roles: []config.Role{config.Etcd}, Joined: true, Configured: true, Reachable: true, Ready: true},
			{Name: "e2", Address: "192.0.2.32", Roles: []config.Role{config.Etcd}, Joined: true, Configured: true},
		},
	}
	hosts := []config.Host{
		{Name: "cp1", Address: "192.0.2.11", Roles: controlPlane},
		{Name: "w1", Address: "192.0.2.21", Roles: worker, Labels: map[string]string{"pool": "a", "note": tuitest.Hostile}},
	}
	ago := func(minutes time.Duration) time.Time { return tuitest.Epoch.Add(-minutes * time.Minute) }
	header := event.Header{Cluster: "prod", Operator: "ops@jump"}
	runs := []journal.Summary{
		{Run: "19991231-230000-abcd", Title: "drain w1", Started: ago(60), Ended: ago(58), Header: event.Header{Cluster: "demo", Practice: true, Ticket: tuitest.Hostile}},
		{Run: "19991231-233000-efgh", Title: "drain" + strings.Repeat(" w1", 50), Started: ago(30), Ended: ago(20), Header: header, Result: event.Interrupted},
		{Run: "19991231-235500-ijkl", Title: "node add w4", Started: ago(5), Live: true, Header: event.Header{Cluster: "prod", Operator: "ann (SHA256:abc)", Resumes: "earlier"}},
	}
	for name, show := range map[string]func(tui.Terminal) error{
		"status":      func(t tui.Terminal) error { return t.Status(status) },
		"status-etcd": func(t tui.Terminal) error { return t.Status(alone) },
		"hosts":       func(t tui.Terminal) error { return t.Hosts(hosts) },
		"history":     func(t tui.Terminal) error { return t.History(runs) },
		"findings":    func(t tui.Terminal) error { return errors.Join(t.Findings(tuitest.Findings), t.Findings(nil)) },
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			if err := show(tui.Terminal{Out: &out}); err != nil {
				t.Fatal(err)
			}
			tuitest.Golden(t, "print-"+name, out.String())
		})
	}
}

func TestFollowIsNeverSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var j journal.Journal
		record(t, &j, tuitest.Downloading().Wait("fetch/w1/download", "the mirror", "").Events)
		ctx, cancel := context.WithTimeout(t.Context(), 25*time.Second)
		defer cancel()

		var out strings.Builder
		if err := (tui.Terminal{Out: &out}).Follow(ctx, &j); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
		if beats := strings.Count(out.String(), "still waiting for the mirror"); beats != 2 {
			t.Errorf("%d heartbeats in 25s, want 2:\n%s", beats, &out)
		}
	})
}

func TestFollowJSONPrintsTheJournal(t *testing.T) {
	j, err := journal.Create(filepath.Join(t.TempDir(), "run.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	record(t, j, tuitest.Draining().Finish(event.Interrupted).Events)

	var out strings.Builder
	if err := (tui.Terminal{Out: &out}).FollowJSON(t.Context(), j); err != nil {
		t.Fatal(err)
	}
	if file, err := os.ReadFile(j.Path()); err != nil || out.String() != string(file) {
		t.Errorf("printed:\n%s\nthe file (%v):\n%s", &out, err, file)
	}
}

func TestJSONCarriesNoEscapes(t *testing.T) {
	var out strings.Builder
	if err := (tui.Terminal{Out: &out}).JSON(tuitest.Hostile); err != nil {
		t.Fatal(err)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != tuitest.Hostile {
		t.Errorf("read back %q, %v", back, err)
	}
	if line := strings.TrimSuffix(out.String(), "\n"); line != event.Plain(line) {
		t.Errorf("not safe for a terminal: %q", line)
	}
}

func TestAReplayPrintsWhatTheRunDid(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, err := journal.Create(filepath.Join(t.TempDir(), "run.jsonl"))
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			for _, e := range tuitest.Draining().After(25).Fail("kubelets/w1/drain", "Drain").Finish(event.Failed).Events {
				time.Sleep(time.Until(e.Time))
				_, _ = j.Append(e)
			}
		}()
		var live, replayed strings.Builder
		if err := (tui.Terminal{Out: &live}).Follow(t.Context(), j); err != nil {
			t.Fatal(err)
		}
		if j, err = journal.Load(j.Path()); err == nil {
			err = tui.Terminal{Out: &replayed}.Follow(t.Context(), j)
		}
		if err != nil || replayed.String() != live.String() || strings.Count(live.String(), "still running") != 5 {
			t.Errorf("live:\n%s\nreplayed (%v):\n%s", &live, err, &replayed)
		}
	})
}
