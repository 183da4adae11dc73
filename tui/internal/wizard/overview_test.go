package wizard_test

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/tuitest"
)

func (c *cluster) Watch(context.Context) steps.Watch {
	c.changed = make(chan struct{}, 1)
	return watch{c, c.changed}
}

type watch struct {
	*cluster
	changed chan struct{}
}

func (w watch) Changed() <-chan struct{} { return w.changed }
func (w watch) Refresh()                 {}

func (w watch) Now() steps.Overview {
	o := steps.Overview{Status: w.status, Address: w.status.Endpoint, Surveys: 1, FaultTolerance: 1, HostsRead: tuitest.Epoch, UnknownKeys: w.unknown}
	if o.Nodes = slices.Clone(o.Nodes); w.live != nil {
		w.live(&o)
	}
	return o
}

func (w watch) Node(_ context.Context, name string) (steps.NodeDetails, error) {
	hourAgo := tuitest.Epoch.Add(-time.Hour)
	return steps.NodeDetails{
		Conditions: []steps.NodeCondition{{Type: "DiskPressure", Status: "True", Message: "the disk is full", Since: hourAgo, Bad: true}, {Type: "Ready", Status: "True"}},
		Resources:  []steps.NodeResource{{Name: "cpu", Requested: 1500, Allocatable: 4000}, {Name: "memory", Requested: 15 << 30, Allocatable: 16 << 30}},
		Pods:       []steps.NodePod{{Name: "monitoring/prometheus-kube-prometheus-stack-0", Ready: "0/2", Status: "CrashLoopBackOff", Restarts: 7, Created: hourAgo, Bad: true}},
		Events:     []steps.NodeEvent{{Time: hourAgo, Reason: "FreeDiskSpaceFailed", Message: "on " + name + tuitest.Hostile, Warning: true}},
	}, nil
}

func (c *cluster) Logs(ctx context.Context, r steps.LogRequest, take func(string)) error {
	c.logs = append(c.logs, r.Host+" "+r.Component)
	take("the " + r.Component + " has started" + tuitest.Hostile)
	<-ctx.Done()
	c.logs = append(c.logs, "closed")
	return ctx.Err()
}

// becomes changes the cluster under an open wizard.
func (c *cluster) becomes(v *session, live func(*steps.Overview)) {
	c.live = live
	c.changed <- struct{}{}
	v.Settle()
}

func cp1Dies(o *steps.Overview) {
	o.Nodes[0].Ready, o.Nodes[0].Reachable, o.Nodes[0].Down = false, false, true
	o.Nodes[3].Reachable, o.Nodes[3].Down = true, false
}

func TestTheOverviewFollowsTheClusterAndTellsWhatIsNotLive(t *testing.T) {
	c := newCluster()
	open(t, c, op.Request{}, func(v *session) {
		v.Shows("prod 192.0.2.10:6443", "live view")
		c.becomes(v, func(o *steps.Overview) { o.Run = &steps.Run{Title: "drain w2", Operator: "bob", Since: time.Now()} })
		v.Shows("Running for 0s: drain w2, by bob")
		lost := time.Now()
		c.becomes(v, func(o *steps.Overview) {
			o.NodesLost, o.Nodes[0].Stale, o.Gauges = lost, true, []event.Gauge{{Name: "nodes", Total: 6, Unknown: true}}
		})
		v.Pass(time.Minute)
		v.Shows("API unreachable for 60s", "as of 60s ago", "? was Ready", "nodes ?/6")
	})
}

func TestAKeyActsOnTheSelectedNode(t *testing.T) {
	for key, want := range map[string]string{"d": "drain", "c": "cordon", "u": "uncordon", "b": "node reboot", "v": "node verify"} {
		c := newCluster()
		open(t, c, op.Request{}, func(v *session) {
			v.Press("end")
			c.becomes(v, func(o *steps.Overview) { o.Nodes[4].Ready = false }) // it moves up, and the cursor with it
			v.Press(key, "enter")
			v.ends(event.Done)
		})
		wantStarted(t, c, "kwiz "+want+" w1 --yes")
	}
}

func TestReplaceOpensOnTheDeadHostAndOffersDead(t *testing.T) {
	for _, keys := range [][]string{{"p"}, {"m", "p"}, {"tab", "p"}} {
		c := newCluster()
		open(t, c, op.Request{}, func(v *session) {
			c.becomes(v, cp1Dies)
			v.Press(keys...)
			v.Shows("(•) cp1", "❯ Dead", "cp1 does not answer.")
			v.Press(" ", "enter", "cp4", "enter", "cp1", "enter")
			v.ends(event.Done)
		})
		wantStarted(t, c, "kwiz node replace cp1 cp4 --dead --address 192.0.2.34 --yes")
	}
}

func TestEnterOpensANodeAndItsLogs(t *testing.T) {
	c := newCluster()
	open(t, c, op.Request{}, func(v *session) {
		v.Press("/", "cp2", "enter", "enter")
		v.Pass(time.Second)
		v.Golden("node")
		v.Tap("right", 0)
		v.Tap("right", 0) // a tab that is only passed is not read
		v.Tap("right", time.Second)
		v.Shows("the etcd has started")
		v.Resize(160, 45)
		v.Golden("node-wide")
		v.Press("esc")
		v.Shows("Overview")
	})
	if want := []string{"closed", "closed", "cp2 etcd", "cp2 kubelet"}; !slices.Equal(slices.Sorted(slices.Values(c.logs)), want) {
		t.Errorf("the logs were %q", c.logs)
	}
}

func TestALargeWindowShowsTheSelectedNode(t *testing.T) {
	open(t, newCluster(), op.Request{}, func(v *session) {
		v.Lacks("CrashLoopBackOff")
		v.Resize(160, 45)
		v.Pass(time.Second)
		v.Golden("overview-large")
	})
}

func TestAFixNamesAFieldAndIsOneKey(t *testing.T) {
	c := newCluster()
	c.findings = tuitest.Findings[1:2]
	open(t, c, drainW1, func(v *session) {
		v.Shows(`or tick the option "`)
		v.Lacks("--force")
		c.findings = nil
		v.Press("f", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz drain w1 --force --yes")

	c = newCluster()
	c.findings = []event.Finding{{ID: "slow", Severity: event.Warning, Object: "w1", Fix: "Set --chunk-size lower."}}
	open(t, c, drainW1, func(v *session) {
		v.Press("f", "20", "enter", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz drain w1 --chunk-size 20 --yes")
}

func TestAnyOperationShowsAFixWithCommandsAndFlags(t *testing.T) {
	for _, line := range []string{"resume last", "drain w1", "node remove w1", "upgrade v1.34.3", "etcd snapshot a.db", "etcd defrag", "certs add-san a.example"} {
		c := newCluster()
		c.findings = []event.Finding{{ID: "x", Severity: event.Warning, Fix: "Run `kwiz resume --abort`, `kwiz ` or `ls`, or pass --force or --none."}}
		open(t, c, request(line), func(v *session) { v.Shows("`kwiz resume --abort`", "--none") })
	}
}

func TestAFixOpensALogAndNeverVouchesForADeadHost(t *testing.T) {
	c := newCluster()
	c.status.Findings = []event.Finding{
		{ID: "api-unhealthy", Object: "cp3", Fix: "Read its log: `kwiz node logs cp3 kube-apiserver`."},
		{ID: "unreachable", Object: "w10", Fix: "Run `kwiz node remove w10 --dead`."},
	}
	open(t, c, op.Request{}, func(v *session) {
		v.Press("f")
		v.Shows("kube-apiserver log on cp3")
		v.Press("esc", "shift+tab", "down", "f")
		v.Shows("[x] w10", "w10 does not answer.")
		c.becomes(v, func(o *steps.Overview) { o.Nodes[3].Down = false })
		v.Press("esc", "f")
		v.Shows("Overview")
	})
}

func TestFindingsOfOneIDAreOverriddenOneByOne(t *testing.T) {
	bare := func(node string) event.Finding {
		return event.Finding{ID: "bare-pods", Severity: event.Block, Object: node, Message: "No controller replaces a pod."}
	}
	c := newCluster()
	c.findings = []event.Finding{bare("w1"), bare("w2")}
	c.preview.Summary = []event.Change{{Object: "Nodes w1, w2", From: "schedulable", To: "cordoned, 2 pods evicted"}}
	open(t, c, drainTwo, func(v *session) {
		v.Press("bare-pods", "enter")
		v.Golden("review-checklist")
		c.findings = append(c.findings, bare("w3")) // by the next plan
		v.Press("enter")
		v.Shows("2 of 3 overridden", "Blocked")
		v.Press("enter")
		wantStarted(t, c)
		v.Press("bare-pods", "enter", "enter")
		v.ends(event.Done, "overridden bare-pods on w1")
	})
	wantStarted(t, c, "kwiz drain w1 w2 --allow bare-pods --yes")
}

func TestAResumeKeepsOnlyTheOverridesThatWereGiven(t *testing.T) {
	bare := func(node string) event.Finding { // the earlier run's request allows the ID
		return event.Finding{ID: "bare-pods", Severity: event.Block, Object: node, Allowed: true}
	}
	c := newCluster()
	c.dir, c.findings = t.TempDir(), []event.Finding{bare("w1"), bare("w2")}
	start, err := json.Marshal(event.Event{
		Seq: 1, Type: event.RunStart, Format: 1, Run: "earlier", Header: &event.Header{Cluster: "prod"},
		Plan: &event.Plan{Title: "drain w1, w2", Findings: c.findings[:1]},
	})
	if err := cmp.Or(err, os.WriteFile(filepath.Join(c.dir, "earlier.jsonl"), append(start, '\n'), 0o600)); err != nil {
		t.Fatal(err)
	}
	open(t, c, request("resume earlier"), func(v *session) {
		v.Shows("1 of 2 overridden", "[ ] bare-pods · w2")
		v.Press("bare-pods", "enter")
		v.Shows("2 of 2 overridden", "Ready to start")
	})
}

func TestCtrlZWarnsBeforeItFreezesARun(t *testing.T) {
	c := newCluster()
	c.work = failOnce()
	open(t, c, drainW1, func(v *session) {
		v.Press("ctrl+z")
		v.Shows("cannot be suspended")
		v.CanSuspend = true
		v.Press("enter", "ctrl+z")
		v.Shows("Suspending freezes the run")
		v.Press("a")
		v.ends(event.Failed)
	})
}
