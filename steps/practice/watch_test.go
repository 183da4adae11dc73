package practice

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/op"
)

// sees waits for an overview, and looks only when the watch signals a change.
func (r *rig) sees(w steps.Watch, what string, holds func(steps.Overview) bool) steps.Overview {
	r.Helper()
	for deadline := time.After(2 * time.Minute); ; {
		now := w.Now()
		if holds(now) {
			return now
		}
		select {
		case <-w.Changed():
		case <-deadline:
			r.Fatalf("the overview never showed that %s: %+v", what, now)
		}
	}
}

func nodeIn(o steps.Overview, name string) steps.NodeStatus {
	for _, n := range o.Nodes {
		if n.Name == name {
			return n
		}
	}
	return steps.NodeStatus{}
}

func surveyed(o steps.Overview) bool { return o.Surveys > 0 }

func hasFinding(o steps.Overview, id string) bool {
	return slices.ContainsFunc(o.Findings, func(f event.Finding) bool { return f.ID == id })
}

func parsed(words ...string) op.Request {
	r, err := op.Parse(words, steps.Operations)
	if err != nil {
		panic(err)
	}
	return r
}

func TestAWatchFollowsNodesMembersAndAnOutage(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	w := r.kwiz.Watch(r.Context())
	if first := w.Now(); len(first.Nodes) != 6 {
		t.Errorf("before any answer, the overview has %+v", first.Nodes)
	}
	r.sees(w, "the hosts were read", surveyed)
	r.do(parsed("cordon", "w1"))
	r.sees(w, "w1 is cordoned", func(o steps.Overview) bool { return nodeIn(o, "w1").Cordoned })
	r.do(parsed("node", "add", "cp4", "--address", "10.77.0.14", "--role", "control-plane"))
	r.sees(w, "cp4 has joined", func(o steps.Overview) bool {
		return fmt.Sprint(o.Gauges) == "[{etcd 4 4 false} {API 4 4 false} {nodes 7 7 false}]" && nodeIn(o, "cp4").Reachable
	})

	r.powerOff("cp1") // the endpoint
	r.sees(w, "the workers are cut off", func(o steps.Overview) bool {
		return nodeIn(o, "cp1").Down && !nodeIn(o, "w2").Ready && o.FaultTolerance == 0 && hasFinding(o, "endpoint-down") && o.NodesLost.IsZero()
	})
	for _, name := range []string{"cp2", "cp3", "cp4"} {
		r.powerOff(name)
	}
	r.sees(w, "the nodes are not live", func(o steps.Overview) bool {
		return !o.NodesLost.IsZero() && o.Unreadable && nodeIn(o, "w2").Stale && o.Gauges[2].Unknown
	})
}

func TestARunUnderWayIsNotUnfinished(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	request := parsed("node", "reboot", "w1")
	r.once("w1", "reboot", failWith(1, "no"))
	run := r.start(r.plan(request), request, engine.Attended)
	defer run.Wait()
	defer run.Stop("ops")
	r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
	o := r.sees(r.kwiz.Watch(r.Context()), "the hosts were read", surveyed)
	if o.Run == nil || o.Run.ID != run.ID() || hasFinding(o, "unfinished") || !nodeIn(o, "w1").Cordoned {
		t.Errorf("the overview has the run %+v and the findings %+v", o.Run, o.Findings)
	}
}

// refusing is a host that does not accept the operator's key.
type refusing struct {
	remote.Conn
	logins *atomic.Int32
}

func (c refusing) Connect(context.Context) error {
	c.logins.Add(1)
	return remote.ErrLogin
}

func TestAWatchRepeatsARefusedLoginOnlyWhenAsked(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		var logins atomic.Int32
		c := r.open("ops", r.journals, func(target remote.Target) remote.Conn {
			if target.Name == "w2" {
				return refusing{r.Open(target), &logins}
			}
			return r.Open(target)
		})
		ctx, stop := context.WithCancel(r.Context())
		defer time.Sleep(time.Minute)
		defer stop()
		w := c.Watch(ctx)
		time.Sleep(time.Minute)
		if o := w.Now(); logins.Load() != 1 || time.Since(o.HostsRead) > 30*time.Second || !hasFinding(o, "login-failed") {
			r.Errorf("%d logins, the hosts read at %v, the findings %+v", logins.Load(), o.HostsRead, o.Findings)
		}
		w.Refresh()
		if r.sees(w, "the hosts were read again", func(o steps.Overview) bool { return o.Surveys == 2 }); logins.Load() != 2 {
			r.Errorf("%d logins", logins.Load())
		}
	})
}

func TestAViewerReadsNoLog(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		var lines []string
		request, take := steps.LogRequest{Host: "w1", Component: "kubelet"}, func(line string) { lines = append(lines, line) }
		viewer := steps.Open(r.Config(), steps.Options{Open: r.Open, ViewOnly: true})
		if err := viewer.Logs(r.Context(), request, take); !errors.Is(err, steps.ErrViewer) || lines != nil {
			r.Errorf("a viewer got %q, %v", lines, err)
		}
		if r.must(r.kwiz.Logs(r.Context(), request, take)); len(lines) != 1 {
			r.Errorf("an operator got %q", lines)
		}
	})
}
