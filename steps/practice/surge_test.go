package practice

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/op"
	"kwiz/steps/practice/internal/apiserver"
)

func (r *rig) deploy(name, nodes string, maxUnavailable *int) {
	r.api.Apply(apiserver.Deployment{Name: name, Nodes: strings.Fields(nodes), MaxUnavailable: maxUnavailable})
}

// serves requires that a workload has never had fewer ready pods, and now has so many, all its ReplicaSet's.
func (r *rig) serves(name string, fewest, pods int, onW1 bool) {
	r.Helper()
	w := r.api.Snapshot().Workloads[name]
	if w.FewestReady != fewest || len(w.Nodes) != pods || w.Orphans > 0 || slices.Contains(w.Nodes, "w1") != onW1 {
		r.Errorf("%s is %+v, want %d pods, never fewer than %d ready, and on w1: %v", name, w, pods, fewest, onW1)
	}
}

func surging(r *rig) op.Request {
	r.deploy("solo", "w1", nil)
	r.deploy("strict", "w1 w1 w2", new(0))
	return on("drain", "w1", "--surge")
}

func TestASurgeKeepsEveryReplicaReady(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		request := surging(r)
		for _, f := range r.plan(on("drain", "w1")).Findings {
			if !strings.HasPrefix(f.Fix, "Pass --surge") {
				r.Errorf("%s does not offer a surge: %s", f.ID, f.Fix)
			}
		}
		r.do(request)
		r.serves("solo", 1, 1, false)
		r.serves("strict", 3, 3, false)
	})
}

func TestWithoutASurgeOnlyASingleReplicaGoesDown(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.deploy("solo", "w1", nil)
		r.deploy("together", "w1 w1 w1", nil)
		r.deploy("apart", "w1 w2", nil)
		r.do(on("drain", "w1", "w2"))
		r.serves("solo", 0, 1, false)
		r.serves("together", 1, 3, false)
		r.serves("apart", 1, 2, false)
	})
}

func TestASurgeThatDoesNotFinishLeavesNothing(t *testing.T) {
	hasSurged := func(e event.Event) bool { return e.Item != nil && strings.HasPrefix(e.Item.Detail, "surge") }
	for name, end := range map[string]func(*rig, *engine.Run){
		"stopped": func(_ *rig, run *engine.Run) { run.Stop("ops"); run.Wait() },
		"killed, then aborted": func(r *rig, run *engine.Run) {
			run.Kill()
			run.Wait()
			r.run(on("resume", "--abort"), event.Done)
		},
		"killed, then uncordoned": func(r *rig, run *engine.Run) {
			run.Kill()
			run.Wait()
			time.Sleep(time.Minute) // for its lock to expire
			r.run(on("uncordon", "w1"), event.Done)
		},
		"killed, then uncordoned by kubectl and by kwiz": func(r *rig, run *engine.Run) {
			run.Kill()
			run.Wait()
			time.Sleep(time.Minute)
			r.api.UpdateNode("w1", func(n *corev1.Node) { n.Spec.Unschedulable = false })
			r.run(on("uncordon", "w1"), event.Done)
		},
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 3}, func(r *rig) {
				r.deploy("solo", "w1", nil)
				request := on("drain", "w1", "--surge")
				run := r.start(r.plan(request), request, engine.Unattended)
				r.await(run, hasSurged)
				end(r, run)
				r.serves("solo", 1, 1, true)
				r.has(allSix, allControlPlanes, "")
			})
		})
	}
}
