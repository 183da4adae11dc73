package wizard_test

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

var drainW1 = request("drain w1")

func wantStarted(t *testing.T, c *cluster, commands ...string) {
	t.Helper()
	if !slices.Equal(c.started, commands) {
		t.Errorf("started %q, want %q", c.started, commands)
	}
}

func TestFromOverviewToReport(t *testing.T) {
	c := newCluster()
	c.findings, c.work = tuitest.Findings[:1], failOnce()
	open(t, c, op.Request{Ticket: "T1234"}, func(v *session) {
		v.Golden("overview")
		v.Resize(160, 24)
		v.Golden("overview-wide")
		v.Press("m")
		v.Golden("operations")
		v.Press("enter", "down", "down")
		v.Golden("details-add")
		v.Press("enter")
		v.Golden("review")
		v.Press("enter")
		v.Shows("port 10250 is in use", "PRACTICE")
		v.Press("r")
		v.Golden("report-done")
		v.Press("l")
		v.Shows("ops chose to retry")
		v.Press("esc", "enter")
		v.Shows("Overview")
		if v.Press("q"); !v.Closed {
			t.Error("q did not leave")
		}
		v.ends(event.Done, "✓ Done · node add cp4")
	})
	wantStarted(t, c, "kwiz node add cp4 --address 192.0.2.34 --role control-plane --ticket T1234 --yes")
}

func TestAbortAndTryAgain(t *testing.T) {
	c := newCluster()
	c.work = failOnce()
	open(t, c, drainW1, func(v *session) {
		v.Press("enter", "a")
		v.Golden("report-failed")
		v.Press("r", "enter")
		v.ends(event.Done, "✗ Failed", "Stop what listens there", "continue   kwiz drain w1 --yes", "✓ Done")
	})
}

func TestTryingAgainResumesARunThatIsOnRecord(t *testing.T) {
	c := newCluster()
	c.work, c.dir, c.resumed = failOnce(), t.TempDir(), drainW1
	open(t, c, drainW1, func(v *session) {
		v.Press("enter", "a", "r", "enter")
		v.Shows("Done")
	})
	if o, resumes := steps.Resume.OptionsOf(c.request); !resumes || o.Run == "" {
		t.Errorf("the second try is %q", c.request.Args())
	}
}

var toType = regexp.MustCompile(`Type (\S+) to `)

func TestFormsMakeRequests(t *testing.T) {
	for name, test := range map[string]struct {
		keys []string
		want string
	}{
		"a spare by name":             {[]string{"a", "w4"}, "node add w4 --address 192.0.2.24"},
		"enter leads to the gap":      {[]string{"a", "q9", "enter", "192.0.2.99", "tab", "left", "left"}, "node add q9 --address 192.0.2.99 --role control-plane --role worker"},
		"a member of etcd":            {[]string{"a", "e4", "tab", "192.0.2.44", "tab", "left"}, "node add e4 --address 192.0.2.44 --role etcd"},
		"a dead node":                 {[]string{"x", "cp1", " ", "tab", " ", "tab", "api.example"}, "node remove cp1 --dead --endpoint api.example"},
		"a spare takes the old roles": {[]string{"p", "w1", " ", "tab", "cp4"}, "node replace w1 cp4 --address 192.0.2.34"},
		"a dead node is replaced":     {[]string{"p", "cp1", " ", "enter", "cp9", "enter", "192.0.2.99", "tab", " ", "tab", "api:443"}, "node replace cp1 cp9 --dead --endpoint api:443 --address 192.0.2.99"},
		"a snapshot":                  {[]string{"s", "/var/q.db"}, "etcd snapshot /var/q.db"},
		"a restore":                   {[]string{"R", "q.db"}, "etcd restore q.db"},
		"a snapshot of kwiz's own":    {[]string{"R", "down", "down"}, "etcd restore /state/auto-prod-0a1b2c3d/19991230-090000.000.db"},
		"an upgrade of etcd":          {[]string{"E", "3.6.5"}, "etcd upgrade 3.6.5"},
		"a version on offer":          {[]string{"U", "down", "down", "tab", "pool=a", "tab", "20%", "tab", "5m"}, "upgrade v1.34.3 --max-unavailable 20% --canary 5m0s --selector pool=a"},
		"a reboot":                    {[]string{"b", "w1", " ", "tab", "patch", "tab", "2"}, "node reboot w1 --run patch --max-unavailable 2"},
		"a defragmentation":           {[]string{"D"}, "etcd defrag"},
		"a renewal":                   {[]string{"C"}, "certs renew"},
		"more names":                  {[]string{"A", "a.example, 192.0.2.9"}, "certs add-san a.example 192.0.2.9"},
		"a new cluster":               {[]string{"N"}, "create"},
		"w1 is not w10":               {[]string{"x", "w1", " "}, "node remove w1"},
		"several nodes":               {[]string{"d", "w2", " ", "cp", "down", " "}, "drain w2 cp2"},
		"arrows stay in the list":     {[]string{"d", "pgdown", "down", "down", " "}, "drain cp3"},
		"the cordoned come first":     {[]string{"u", " "}, "uncordon w2"},
		"drain options and tickets":   {[]string{"U", "1.34.3", "tab", "tab", "tab", "tab", " ", "tab", "tab", "tab", "tab", "tab", "app=web", "tab", "0", "tab", "90s", "tab", "tab", "T 1"}, "upgrade 1.34.3 --force --grace-period 0 --pod-selector app=web --timeout 1m30s --ticket T 1"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster()
			open(t, c, op.Request{}, func(v *session) {
				v.Press("end", "m")
				v.Press(test.keys...)
				v.Press("enter", "esc", "enter") // going back loses nothing
				if asked := toType.FindStringSubmatch(v.Text()); asked != nil {
					v.Press(asked[1])
				}
				v.Press("enter")
				v.ends(event.Done)
			})
			wantStarted(t, c, "kwiz "+test.want+" --yes")
		})
	}
}

func TestDetailsAreJudgedAsTyped(t *testing.T) {
	c := newCluster()
	open(t, c, request("drain"), func(v *session) {
		v.Golden("details-drain")
		v.Press(" ", "shift+tab", "shift+tab", "soon")
		v.Shows("the timeout is a duration")
		v.Press("enter")
		v.Lacks("Review")
		v.Press("esc", "a", "w9", "tab", "192.0.2.11")
		v.Shows("192.0.2.11 is already the address of cp1")
		v.ends(event.Interrupted, "Nothing was changed")
	})
}

func TestAUsageErrorGoesBackToItsSource(t *testing.T) {
	c := newCluster()
	c.planErr = op.Usagef(`there is no node "dance"`)
	open(t, c, request("drain"), func(v *session) {
		v.Press(" ", "enter")
		v.Shows("Details", `there is no node "dance"`)
		v.Press("down", " ")
		v.Lacks("dance")
	})
	open(t, c, drainW1, func(v *session) {
		if _, _, err := v.close(); !v.Closed || !errors.As(err, new(op.UsageError)) {
			t.Errorf("closed: %v, with %v", v.Closed, err)
		}
	})
}

func TestAFindingIsOverriddenOnlyByItsID(t *testing.T) {
	c := newCluster()
	c.findings = append(slices.Clone(tuitest.Findings[:2]), event.Finding{ID: "quiet-hours", Severity: event.Block, Object: "w1", Message: "It is night."})
	open(t, c, drainW1, func(v *session) {
		v.Press("bare")
		v.Golden("review-blocked")
		v.Press("enter")
		v.Shows("type bare-pod to override it")
		v.Press("-pod", "enter", "enter")
		wantStarted(t, c)
		v.Press("quiet-hours", "enter")
		v.Shows("overridden: quiet-hours")
		v.Press("enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz drain w1 --allow bare-pod,quiet-hours --yes")
}

func TestAFinalFindingIsNeverOverridden(t *testing.T) {
	c := newCluster()
	c.findings = tuitest.Findings
	r := drainW1
	r.Allow = []string{"quorum", "bare-pod"}
	open(t, c, r, func(v *session) {
		v.Press("enter")
		v.Shows("does not let you override quorum")
		v.ends(event.Refused, "Repair cp3 first")
	})
	wantStarted(t, c)
}

func TestNothingStartsBeforeThePlanShows(t *testing.T) {
	c := newCluster()
	c.planTime = 5 * time.Second
	open(t, c, drainW1, func(v *session) {
		v.Press("enter")
		v.Shows("the plan is not ready yet")
		v.Lacks("Review")
		v.Press("esc")
		time.Sleep(c.planTime)
		v.Settle()
		v.Shows("Details")
		v.ends(event.Interrupted)
	})
	wantStarted(t, c)
}

func TestResultsWithoutARun(t *testing.T) {
	c := newCluster()
	open(t, c, op.Request{}, func(v *session) { v.ends("", "nodes 5/6", "Nothing was changed") })
	open(t, c, drainW1, func(v *session) { v.ends(event.Interrupted, "Not started: kwiz drain w1 --yes") })

	c.work = nil
	open(t, c, drainW1, func(v *session) {
		v.Shows("Nothing to do")
		v.ends(event.Already, "Nothing to do")
	})

	c.findings = tuitest.Findings[:2]
	open(t, c, drainW1, func(v *session) {
		if v.Press("q"); !v.Closed {
			t.Error("q did not leave")
		}
		v.ends(event.Refused, "--allow bare-pod")
	})
	open(t, c, op.Request{}, func(v *session) {
		v.Press("m", "d", " ", "enter")
		v.ends("", "--allow bare-pod")
	})

	c.planErr = errors.New("no API server answers")
	open(t, c, drainW1, func(v *session) {
		v.Shows("no API server answers")
		if _, _, err := v.close(); !errors.Is(err, c.planErr) {
			t.Errorf("got %v", err)
		}
	})
}

func TestLosingTheWindowStopsAtASafePoint(t *testing.T) {
	c, finished := newCluster(), false
	c.work = func(context.Context) error {
		time.Sleep(time.Minute)
		finished = true
		return nil
	}
	open(t, c, drainW1, func(v *session) {
		v.Press("enter")
		v.ends(event.Done, "Stopping at the next safe point")
		if !finished {
			t.Error("the step under way was not waited for")
		}
	})
}

func TestUnknownKeysAreTrustedOnlyByAYes(t *testing.T) {
	c := newCluster()
	c.unknown = map[string]*remote.UnknownKeyError{"w1": {
		Address: "192.0.2.15:22", Fingerprint: "ssh-ed25519 SHA256:47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU",
		Trust: func() error { c.unknown, c.findings = nil, nil; return nil },
	}}
	c.findings = tuitest.Findings[2:]
	open(t, c, drainW1, func(v *session) {
		v.Golden("trust")
		v.Press("enter", "n")
		v.Shows("Blocked")
		v.Press("r", "y")
		v.Shows("Ready to start")
	})
}

func TestEscapesNeverReachTheScreen(t *testing.T) {
	const evil = tuitest.Hostile
	c := newCluster()
	c.config.Name = evil
	c.findings = []event.Finding{{ID: "odd", Severity: event.Warning, Object: evil, Message: evil, Fix: evil}}
	c.status = steps.Status{
		Cluster: evil, Version: evil, Endpoint: evil, Findings: c.findings, Gauges: []event.Gauge{{Name: evil}},
		Nodes:        []steps.NodeStatus{{Name: "w1", Address: evil, Kubelet: evil, APIServer: evil}, {Name: evil}},
		Etcd:         []steps.MemberStatus{{Name: evil, Version: evil}},
		Certificates: []steps.Certificate{{Host: evil, Name: evil}},
	}
	c.unknown = map[string]*remote.UnknownKeyError{evil: {Address: evil, Fingerprint: evil}}
	c.work = func(context.Context) error { return errors.New(evil) }
	open(t, c, op.Request{Ticket: evil}, func(v *session) {
		for _, key := range []string{"n", "enter", "esc", "m", "K", "n", "esc", "d", "w1", " ", "shift+tab"} {
			v.Sound()
			v.Press(key)
		}
		v.Paste(evil)
		for _, key := range []string{"enter", "n", "enter", "a"} {
			v.Sound()
			v.Press(key)
		}
		v.Sound()
		v.ends(event.Failed, "evil")
	})
}
