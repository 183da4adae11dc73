package wizard_test

import (
	"slices"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/engine/remote"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

func earlierRun() journal.Summary {
	return journal.Summary{
		Run: "19991231-230000-abcd", Title: "upgrade v1.33.4 → v1.34.3", Header: event.Header{Operator: "bob@jump", Ticket: "T1234"},
		Started: tuitest.Epoch.Add(-time.Hour), Ended: tuitest.Epoch.Add(-41 * time.Minute),
	}
}

func TestAnUnfinishedRunIsOfferedFirst(t *testing.T) {
	c := newCluster()
	c.open = earlierRun()
	open(t, c, op.Request{}, func(v *session) {
		v.Golden("welcome-resume")
		v.Press("a")
		v.Shows("kwiz resume 19991231-230000-abcd --abort")
		v.Press("esc")
		v.Shows("Overview", "Unfinished: upgrade")
		v.Press("o", "enter", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz resume 19991231-230000-abcd --yes")
}

func TestARunThatCannotBeResumedSaysWhy(t *testing.T) {
	c := newCluster()
	c.open, c.planErr = earlierRun(), op.Usagef(`unknown operation "dance"`)
	c.open.Title, c.open.Header.Operator, c.open.Header.Ticket = tuitest.Hostile, tuitest.Hostile, tuitest.Hostile
	open(t, c, op.Request{}, func(v *session) {
		v.Sound()
		v.Press("enter")
		v.Shows("Cannot continue", "dance")
		v.ends("", "Nothing was changed")
	})
}

func TestALiveRunIsJoinedAndLeftRunning(t *testing.T) {
	c := newCluster()
	c.open, c.work = earlierRun(), failOnce()
	c.open.Live = true
	open(t, c, op.Request{}, func(v *session) {
		v.Golden("welcome-join")
	})
	c.open.Live, c.open.Run = false, ""
	open(t, c, op.Request{}, func(v *session) {
		plan, _ := c.Plan(v.t.Context(), drainW1)
		run, _ := c.Start(plan, drainW1, engine.Attended)
		starter, err := c.runs.Session(live.User{Name: "bob"}).Host(run)
		starter.Leave()
		c.open = journal.Summary{Run: run.ID(), Live: true}
		v.Press("r", "o", "enter")
		v.Shows("No operator has control", "port 10250 is in use")
		v.Press("d")
		v.ends("", "Waiting for an answer · drain w1", "kwiz attach "+run.ID())

		v.Settle()
		asked := slices.Collect(run.Journal().After(0))
		if run.Kill(); err != nil || slices.ContainsFunc(asked, func(e event.Event) bool { return e.Type == event.Answer }) {
			t.Errorf("leaving ended the run's question: %v, %v", asked, err)
		}
	})
}

func TestAViewerStartsNothing(t *testing.T) {
	c := newCluster()
	c.user.ViewOnly, c.open = true, earlierRun()
	open(t, c, op.Request{}, func(v *session) {
		v.Shows("Overview")
		v.Press("m", "p")
		v.Shows("a viewer can change nothing")
		v.Press("K")
		v.Shows("Every check has passed")
	})
	open(t, c, drainW1, func(v *session) {
		v.Press("enter")
		v.Shows("a viewer can change nothing")
	})
	wantStarted(t, c)
}

func TestASessionIsNeverAskedToTrustAHost(t *testing.T) {
	c := newCluster()
	c.served, c.findings = true, tuitest.Findings[2:]
	c.unknown = map[string]*remote.UnknownKeyError{"w1": {Trust: func() error { t.Error("a key was trusted"); return nil }}}
	open(t, c, drainW1, func(v *session) {
		v.Shows("Blocked")
		v.Press("y")
	})
}
