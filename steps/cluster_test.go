package steps

import (
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/config"
	"kwiz/steps/internal/ops/drain"
	"kwiz/steps/op"
)

func TestClustersOfOneNameKeepTheirRunsApart(t *testing.T) {
	staging := Open(&config.Config{Name: "cluster", Path: "/staging/kwiz.yaml"}, Options{})
	for file, want := range map[string]bool{"/staging/kwiz.yaml": true, "/prod/kwiz.yaml": false} {
		if got := staging.Owns(journal.Summary{Header: event.Header{Cluster: "cluster", Config: file}}); got != want {
			t.Errorf("a run with %s is staging's: %t", file, got)
		}
	}
}

func TestAServedCommandSurvivesTwoShells(t *testing.T) {
	served := Open(&config.Config{}, Options{Served: true, Invocation: []string{"ssh", "jump"}})
	got := served.Command(drain.Drain.With(drain.Options{Selection: op.Selection{Names: []string{"w1"}}}).Like(op.Request{Ticket: "CHG w2"}))
	if want := `ssh jump drain w1 --ticket ''"'"'CHG w2'"'"'' --yes`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
