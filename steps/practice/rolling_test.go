package practice

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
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

func patch(names ...string) op.Request {
	return allowing(with(on("node reboot", names...), "--run=patch 'it'"), "endpoint-away")
}

func (r *rig) label(key string, values map[string]string) {
	for name, value := range values {
		r.api.UpdateNode(name, func(n *corev1.Node) { n.Labels[key] = value })
	}
}

// watching does a request, and shows the cluster to look just before each run of a script.
func (r *rig) watching(request op.Request, script string, look func(host string, cordoned []string)) {
	r.Helper()
	r.intercept = func(host string, cmd remote.Command, run func() error) error {
		if cmd.Name == script {
			nodes := r.api.Snapshot().Nodes
			r.mu.Lock()
			look(host, slices.DeleteFunc(slices.Sorted(maps.Keys(nodes)), func(name string) bool { return !nodes[name].Spec.Unschedulable }))
			r.mu.Unlock()
		}
		return run()
	}
	r.run(request, event.Done)
}

// booted compares, for the machines that have had either, how often each was rebooted and ran a command.
func (r *rig) booted(want string) {
	r.Helper()
	var got []string
	r.locked(func() {
		for _, m := range r.machines {
			if m.boots+len(m.hooks) > 0 {
				got = append(got, fmt.Sprintf("%s:%d/%d", m.name, m.boots, len(m.hooks)))
			}
		}
	})
	if slices.Sort(got); strings.Join(got, " ") != want {
		r.Errorf("boots/commands: %v, want %s", got, want)
	}
}

func TestSeveralMinorsInOneCommand(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		if got := r.kwiz.Upgrades(r.Context()); !slices.Equal(got, []string{"v1.33.5", "v1.34.3", "v1.35.1"}) {
			r.Errorf("on offer: %v", got)
		}
		request := with(upgrade("v1.35.1"), "--via=1.34.0")
		r.refuses(request, "mirror-failed:cp1, cp2, cp3, w1, w2")

		r.once("w2", "restart-kubelet", failWith(1, "Job for kubelet.service failed"))
		for _, want := range []struct {
			title  string
			result event.Result
		}{{"upgrade v1.33.4 → v1.34.3 → v1.35.1", event.Failed}, {"upgrade v1.33.4 → v1.34.3 → v1.35.1", event.Done}, {"upgrade v1.35.1", event.Already}} {
			if got := r.plan(upgrade("v1.35.1")).Title; got != want.title {
				r.Errorf("the title is %q, want %q", got, want.title)
			}
			if r.run(upgrade("v1.35.1"), want.result); want.result == event.Failed {
				r.at("v1.34.3", "w1")
			}
		}
		r.at("v1.35.1", "cp1 cp2 cp3 w1 w2")
	})
}

func TestAPoolIsUpgradedAfterTheControlPlanes(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.label("pool", map[string]string{"w2": "a"})
		r.locked(func() { r.machine("w3").off = true })
		pool, named := on("upgrade", "v1.33.5", "-l", "pool=a"), on("upgrade", "v1.33.5", "--nodes=w1")
		r.do(pool)
		r.at("v1.33.5", "cp1 cp2 cp3 w2")
		r.at("v1.33.4", "w1 w3")
		r.do(named)
		r.at("v1.33.5", "w1")
		r.at("v1.33.4", "w3")
	})
}

func TestTheWindowStaysInOneZone(t *testing.T) {
	virtually(t, Options{Workers: 6}, func(r *rig) {
		zones := map[string]string{"w1": "b", "w2": "a", "w3": "b", "w4": "a", "w5": "b", "w6": "a"}
		r.label(corev1.LabelTopologyZone, zones)
		request, most := upgrade("v1.33.5"), 0
		request = with(request, "--max-unavailable=40%")
		r.watching(request, "restart-kubelet", func(_ string, cordoned []string) {
			cordoned = slices.DeleteFunc(cordoned, func(name string) bool { return zones[name] == "" }) // a control plane goes beside them
			if most = max(most, len(cordoned)); slices.ContainsFunc(cordoned, func(name string) bool { return zones[name] != zones[cordoned[0]] }) {
				r.Errorf("%v are out at once", cordoned)
			}
		})
		if most != 2 {
			r.Errorf("at most %d nodes were out at once, want 2", most)
		}
	})
}

func TestPodsAreSteeredToNodesThatAreDone(t *testing.T) {
	virtually(t, Options{Workers: 4}, func(r *rig) {
		var onLast []int
		r.watching(upgrade("v1.33.5"), "restart-kubelet", func(host string, _ []string) {
			if s := r.api.Snapshot(); host[0] == 'w' {
				onLast = append(onLast, s.WebPods["w4"])
			}
		})
		if !slices.Equal(onLast, []int{5, 5, 5, 0}) {
			r.Errorf("turn by turn, w4 had %v pods; it should gain only while no node is done", onLast)
		}
		if s := r.api.Snapshot(); len(s.Nodes["w1"].Spec.Taints)+len(s.Nodes["w4"].Spec.Taints) > 0 {
			r.Error("a taint was left")
		}
	})
}

func TestACanaryThatFailsHoldsTheRest(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		request := with(patch("w1", "w2", "w3"), "--canary=1m", "--max-unavailable=3")
		run := r.start(r.plan(request), request, engine.Unattended)
		r.await(run, func(e event.Event) bool { return e.Step == "watch/w1/canary" })
		time.Sleep(50 * time.Second)
		r.powerOff("w1")
		if end := r.ends(run, event.Failed); !strings.Contains(end.Failure.Cause, "not Ready") {
			r.Errorf("the cause is %q", end.Failure.Cause)
		}
		r.booted("w1:1/1")
		if taints := r.api.Snapshot().Nodes["w2"].Spec.Taints; len(taints) > 0 {
			r.Errorf("w2 keeps %v", taints)
		}
	})
}

func TestNoNodeFollowsWhileTheHealthCommandFails(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		sick := filepath.Join(r.dir, "sick")
		r.configure("timeouts: {ready: 3s}\nhooks: {health: '! test -e sick'}")
		r.once("w1", "reboot", func(_ remote.Command, run func() error) error { r.must(os.WriteFile(sick, nil, 0o600)); return run() })
		r.run(patch("w1", "w2"), event.Failed)
		r.run(resume, event.Failed)
		r.booted("w1:1/1")
		r.must(os.Remove(sick))
		r.run(resume, event.Done)
		r.booted("w1:1/1 w2:1/1")
	})
}

func TestNoNodeFollowsUntilTheWorkloadsAreBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := patch("w1", "w2")
		request = with(request, "--disable-eviction") // so that no budget does the waiting
		r.run(request, event.Done)
		if fewest := r.api.Snapshot().FewestReady; fewest != 0 { // w2 has them all by then
			r.Errorf("fewest ready: %d", fewest)
		}
		r.api.UpdateNode("w1", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		r.api.UpdateNode("w2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		if end := r.run(request, event.Failed); !strings.Contains(end.Failure.Cause, "default/web has 0 of 8 pods ready") {
			r.Errorf("the cause is %q", end.Failure.Cause)
		}
		r.booted("w1:2/2 w2:1/1")
	})
}

func TestARebootIsResumedButNeverRepeated(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("w1", "job", failWith(100, "E: Unable to locate package"))
		r.run(patch("w1", "cp2", "w2"), event.Failed)
		r.booted("cp2:1/1")
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "w1")
		r.run(resume, event.Done)
		r.booted("cp2:1/1 w1:1/1 w2:1/1")
		r.run(on("node reboot", "w2"), event.Done)
		r.booted("cp2:1/1 w1:1/1 w2:2/1")
	})
}

func TestARebootAwaitsAnInhibitorAndThenChecksTheQuorumAgain(t *testing.T) {
	for powersOff, want := range map[string]string{"": "cp2:1/1", "cp3": "cp2:0/1"} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			var released atomic.Bool
			r.intercept = func(_ string, cmd remote.Command, run func() error) error {
				if cmd.Name != "reboot" || cmd.Args[0] != "inhibitors" || released.Load() {
					return run()
				}
				_, err := io.WriteString(cmd.Stdout, `{"data":[[["shutdown","fwupd","flashing","block",0,7]]]}`)
				return err
			}
			request := patch("cp2")
			run := r.start(r.plan(request), request, engine.Unattended)
			r.await(run, func(e event.Event) bool { return e.Wait != nil && strings.Contains(e.Wait.Seen, `"fwupd" (PID 7)`) })
			if powersOff != "" {
				r.powerOff(powersOff)
			}
			released.Store(true)
			run.Wait()
			r.booted(want)
		})
	}
}

func TestNoRebootThatLosesQuorum(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.powerOff("cp3")
		request := patch("cp2")
		request.Allow = []string{"etcd-unhealthy", "quorum"}
		r.refuses(request, "quorum:cp2")
		r.booted("")
	})
}

func TestTheSameCommandRebootsAllThatItNames(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		request := patch("w1", "w2", "w3")
		r.once("w3", "job", failWith(100, "E: Unable to locate package"))
		r.run(request, event.Failed)
		r.booted("w1:1/1 w2:1/1")
		time.Sleep(90 * 24 * time.Hour)

		if told := r.plan(request).Findings[0]; !strings.Contains(told.Message, "starts over") || !strings.Contains(told.Fix, "kwiz resume") {
			r.Errorf("the review says %+v", told)
		}
		r.run(request, event.Done)
		r.booted("w1:2/2 w2:2/2 w3:1/1")
		r.has(allSix, allControlPlanes, "")
		r.run(resume, event.Already)
	})
}

func TestAResumedRunStillWaitsForTheWorkloads(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := patch("w1", "w2")
		request = with(request, "--disable-eviction") // so that no budget does the waiting
		schedule := func(allowed bool) {
			for _, name := range []string{"w1", "w2"} {
				r.api.UpdateNode(name, func(n *corev1.Node) { n.Spec.Unschedulable = !allowed })
			}
		}
		schedule(false)
		r.run(request, event.Failed)
		for range 2 {
			if end := r.run(resume, event.Failed); !strings.Contains(end.Failure.Cause, "default/web has 4 of 8 pods ready") {
				r.Errorf("the cause is %q", end.Failure.Cause)
			}
			r.booted("w1:1/1")
		}
		schedule(true)
		r.run(resume, event.Done)
		r.booted("w1:1/1 w2:1/1")
	})
}

func TestARedactedCommandIsNeverRun(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := with(patch("w1"), "--run=register --password=hunter2hunter2")
		r.once("w1", "job", failWith(1, "no route"))
		r.run(request, event.Failed)
		if _, err := r.kwiz.Plan(r.Context(), resume); !errors.As(err, new(op.UsageError)) || !strings.Contains(err.Error(), "--run") {
			r.Fatalf("resume without the command: %v", err)
		}
		another := on("resume", "--run=unregister --password=hunter2hunter2")
		if _, err := r.kwiz.Plan(r.Context(), another); !errors.As(err, new(op.UsageError)) {
			r.Fatalf("resume with another command: %v", err)
		}
		r.run(on("resume", "--run="+request.Text(op.Command)), event.Done)
		if ran := r.machine("w1").hooks; len(ran) != 1 || ran[0][0] != request.Text(op.Command) {
			r.Errorf("w1 ran %q", ran)
		}
	})
}

func TestNodesThatAreLeftBehindAreNamedAtTheEnd(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.locked(func() { r.machine("w3").off = true })
		for _, result := range []event.Result{event.Done, event.Already} {
			if end := r.run(upgrade("v1.33.5", "left-behind"), result); !strings.Contains(end.Text, "w3") {
				r.Errorf("a run that is %s ends with %q", result, end.Text)
			}
		}
	})
}
