package practice

import (
	"errors"
	"strings"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/op"
)

var resume = on("resume")

// stuckDrain starts a drain of w1 that goes on until it is stopped.
func (r *rig) stuckDrain() *engine.Run {
	held := barePod("held")
	held.Finalizers = []string{"example.com/backup"}
	r.api.AddPod(held, "w1")
	request := with(on("drain", "w1"), "--ticket=T1234", "--force", "--timeout=1h")
	run := r.start(r.plan(request), request, engine.Unattended)
	r.await(run, func(e event.Event) bool { return e.Type == event.Progress })
	return run
}

// colleague is the rig as an operator on another machine has it.
func (r *rig) colleague() *rig {
	return &rig{T: r.T, World: r.World, kwiz: r.open("oncall", r.TempDir(), r.Open)}
}

func TestOneOperatorAtATime(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		other, request := r.colleague(), add("w4")
		early := other.plan(request)
		run := r.stuckDrain()
		time.Sleep(5 * time.Minute) // only renewal keeps a lease that long

		request.Allow = []string{"locked"}
		other.refuses(request, "locked:practice")
		said := other.plan(request).Findings[0].Message + other.ends(other.start(early, request, engine.Unattended), event.Refused).Text
		for _, word := range []string{"ops", `"drain w1"`, "T1234", run.ID()} {
			if strings.Count(said, word) != 2 {
				t.Errorf("the two refusals do not both name %s: %s", word, said)
			}
		}
		request.DryRun = true
		other.ends(other.start(other.plan(request), request, engine.DryRun), event.Planned)
		if _, err := r.kwiz.Plan(r.Context(), on("resume", "last")); !errors.As(err, new(op.UsageError)) {
			t.Errorf("resuming a live run: %v", err)
		}

		run.Stop("ops")
		r.ends(run, event.Interrupted)
		other.do(add("w4"))
	})
}

func TestADeadRunsLeaseLapsesForOthers(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		run := r.stuckDrain()
		run.Kill()
		r.ends(run, event.Interrupted)
		other := r.colleague()
		time.Sleep(25 * time.Second)
		other.refuses(add("w4"), "locked:practice")
		time.Sleep(7 * time.Second)
		other.do(add("w4"))
	})
}

func TestLosingTheLeaseStopsTheRun(t *testing.T) {
	for want, change := range map[string]func(*coordinationv1.Lease) *coordinationv1.Lease{
		"the Lease was deleted": func(*coordinationv1.Lease) *coordinationv1.Lease { return nil },
		"oncall has been running": func(l *coordinationv1.Lease) *coordinationv1.Lease {
			l.Spec.HolderIdentity, l.Annotations["kwiz/run"] = new("oncall"), "theirs"
			return l
		},
	} {
		virtually(t, Options{Workers: 3}, func(r *rig) {
			run := r.stuckDrain()
			r.api.ChangeLease(change)
			theirs := r.api.Snapshot().Lease
			if end := r.ends(run, event.Failed); !strings.Contains(end.Text, want) {
				t.Errorf("the run ends with %q, want %q", end.Text, want)
			}
			if theirs == nil {
				r.has(allSix, allControlPlanes, "")
			} else {
				r.has(allSix, allControlPlanes, "w1") // the cordon may be in their use
			}
			if now := r.api.Snapshot().Lease; (now == nil) != (theirs == nil) {
				t.Errorf("the run touched a lease that was not its own: %v", now)
			}
		})
	}
}

func TestTheLeaseSurvivesAnOutage(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		run := r.stuckDrain()
		for _, name := range controlPlanes {
			r.machine(name).stopAPIServer()
		}
		time.Sleep(2 * time.Minute)
		r.machine("cp2").startAPIServer()
		time.Sleep(3 * time.Second)
		r.colleague().refuses(add("w4"), "locked:practice")
		run.Stop("ops")
		r.ends(run, event.Interrupted)
	})
}

func TestAbortOnlyPutsBack(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.run(resume, event.Already)
		dead := r.stuckDrain()
		dead.Kill()
		r.ends(dead, event.Interrupted)
		r.has(allSix, allControlPlanes, "w1")

		if where := r.plan(resume).Findings[0]; where.Object != dead.ID() || !strings.Contains(where.Message, "after 1 of 3 steps, in w1: Evict pods") {
			t.Errorf("resume shows %+v", where)
		}
		abort := on("resume", dead.ID(), "--abort")
		run := r.start(r.plan(abort), abort, engine.Unattended)
		r.ends(run, event.Done)
		r.has(allSix, allControlPlanes, "")
		if h := r.await(run, func(event.Event) bool { return true }).Header; h.Resumes != dead.ID() || h.Ticket != "T1234" || r.api.Snapshot().Lease != nil {
			t.Errorf("the header is %+v, the lease %v", h, r.api.Snapshot().Lease)
		}
		r.run(resume, event.Already)
		r.run(abort, event.Already)
	})
}

func TestOnlyTheLatestRunIsResumedUnasked(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		abandoned := r.stuckDrain()
		abandoned.Stop("ops")
		r.ends(abandoned, event.Interrupted)
		r.do(add("w4"))

		plan := r.plan(resume)
		if len(plan.Stages) > 0 || len(plan.Findings) != 1 || !strings.Contains(plan.Findings[0].Fix, "resume "+abandoned.ID()) {
			t.Errorf("resume plans %+v", plan)
		}
		if named := r.plan(on("resume", abandoned.ID())); named.Resumes != abandoned.ID() {
			t.Errorf("by name, resume continues %q", named.Resumes)
		}
	})
}

func TestAResumeThatDiesIsResumed(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.crash(upgrade("v1.34.3"), 100)
		for _, at := range []int64{2, 60, 3, 90, 40} {
			r.crash(resume, at)
		}
		r.run(resume, event.Done)
		r.at("v1.34.3", "cp1 cp2 cp3 w1 w2")
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}
