package practice

import (
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/op"
)

// outgrown requires that a reviewed plan starts no step, changes nothing, and says what has changed.
func (r *rig) outgrown(reviewed engine.Plan, request op.Request, mode engine.Mode, words ...string) {
	r.Helper()
	before := r.state()
	run := r.start(reviewed, request, mode)
	changes := strings.Join(r.ends(run, event.Refused).Changes, "\n")
	for _, word := range words {
		if !strings.Contains(changes, word) {
			r.Errorf("the changes lack %q:\n%s", word, changes)
		}
	}
	for e := range run.Journal().After(0) {
		if e.Type == event.StepStart {
			r.Errorf("%s was started", e.Step)
		}
	}
	if after := r.state(); after != before {
		r.Errorf("the refused run has left\n%s", linesNotIn(after, before))
	}
}

func TestAPlanThatTheClusterHasOutgrownDoesNotStart(t *testing.T) {
	for _, mode := range []engine.Mode{engine.Attended, engine.Unattended} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			request := on("node remove", "cp2")
			reviewed := r.plan(request)
			r.colleague().do(on("node remove", "cp1")) // which moves the endpoint to cp2
			time.Sleep(time.Minute)

			r.outgrown(reviewed, request, mode, "+ step w1: Update kubeconfigs", "+ the etcd members change from cp2, cp3 to cp3")
			r.run(resume, event.Already)
			r.do(request)
			r.has("cp3 w1 w2", "cp3", "")
		})
	}
}

func TestWhatAReviewShowedMustStillHold(t *testing.T) {
	for changed, change := range map[string]func(*rig){
		"+ pod default/new on w1 is lost":       func(r *rig) { r.api.AddPod(barePod("new"), "w1") },
		"+ block node-not-ready":                func(r *rig) { r.powerOff("w1") },
		"+ step kwiz: Hook: sync":               func(r *rig) { r.configure("hooks: {before: sync}") },
		"+ a change in the address, machine ID": func(r *rig) { r.api.UpdateNode("w1", func(n *corev1.Node) { n.Status.NodeInfo.MachineID = "other" }) },
	} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			request := with(on("drain", "w1"), "--force")
			reviewed := r.plan(request)
			change(r) // however soon
			r.outgrown(reviewed, request, engine.Attended, changed)
		})
	}
}

func TestEveryPlanStartsAfterALongReview(t *testing.T) {
	for _, s := range allSweeps() {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			s.afresh(t, func(r *rig, request op.Request) {
				reviewed := r.plan(request)
				time.Sleep(10 * time.Minute)
				r.ends(r.start(reviewed, request, engine.Attended), event.Done)
			})
		})
	}
}

func TestWorkOnOtherNodesLeavesAReviewValid(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		request := on("node remove", "w1")
		reviewed := r.plan(request)
		r.colleague().do(add("w4"))
		r.ends(r.start(reviewed, request, engine.Attended), event.Done)
		r.has("cp1 cp2 cp3 w2 w3 w4", allControlPlanes, "")
	})
}

func TestARunIsResumedOnlyOnce(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("w2", "job", failWith(1, "E: no"))
		r.run(patch("w1", "w2"), event.Failed)
		reviewed := r.plan(resume)
		r.run(resume, event.Done)

		r.outgrown(reviewed, resume, engine.Attended, "- step w2: Reboot")
		r.run(resume, event.Already)
		r.booted("w1:1/1 w2:1/1")
	})
}

func TestARefusedResumeLeavesTheRunUnfinished(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("w2", "job", failWith(1, "E: no"))
		r.run(patch("w1", "w2"), event.Failed)
		reviewed := r.plan(resume)
		r.configure("hooks: {after: 'true'}")
		r.outgrown(reviewed, resume, engine.Attended, "+ step kwiz: Hook: true")

		r.run(resume, event.Done)
		r.booted("w1:1/1 w2:1/1")
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAFreshPlanIsNotReadTwice(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		var probes atomic.Int32
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if host == "cp1" && cmd.Name == "probe" {
				probes.Add(1)
			}
			return run()
		}
		if r.run(on("drain", "w1"), event.Done); probes.Load() != 1 {
			r.Errorf("cp1 was read %d times", probes.Load())
		}
	})
}

func TestARestoreTakesOnlyTheFileThatWasReviewed(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		request := on("etcd restore", r.backup("cp1"))
		reviewed := r.plan(request)
		r.must(os.Rename(r.backup("cp2"), request.Values(op.Kind.IsSnapshot)[0]))
		r.outgrown(reviewed, request, engine.Attended, "+ a change in "+request.Values(op.Kind.IsSnapshot)[0])
	})
}

func TestASlowPlanIsMadeAgainOnlyIfAnotherRunCameBetween(t *testing.T) {
	for _, between := range []bool{false, true} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			colleague, request := r.colleague(), on("node remove", "w1")
			r.once("w1", "volumes", func(_ remote.Command, run func() error) error { // after the survey
				if between {
					colleague.do(on("cordon", "w2"))
				}
				time.Sleep(20 * time.Second)
				return run()
			})
			run := r.start(r.plan(request), request, engine.Unattended)
			run.Wait()
			again := false
			for e := range run.Journal().After(0) {
				again = again || e.Wait != nil && strings.Contains(e.Wait.For, "the plan still holds")
			}
			if again != between {
				r.Errorf("with a run between: %v; planned again: %v", between, again)
			}
		})
	}
}
