package practice

import (
	"os"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/op"
)

var abort = on("resume", "--abort")

func (r *rig) w1StaysCordoned(end event.Event, why string) {
	const node = "w1"
	r.Helper()
	if !r.api.Snapshot().Nodes[node].Spec.Unschedulable {
		r.Errorf("%s was uncordoned", node)
	}
	if !strings.Contains(end.Text, node+" stays cordoned") || !strings.Contains(end.Text, why) {
		r.Errorf("the run ends with %q, want that %s stays cordoned, since %s", end.Text, node, why)
	}
}

// stuckReboot starts a reboot of w1, which does not come back.
func (r *rig) stuckReboot() *engine.Run {
	r.intercept = func(_ string, cmd remote.Command, run func() error) error {
		if cmd.Name == "reboot" && cmd.Args[0] == "now" {
			r.locked(func() { r.machine("w1").off = true })
			return nil
		}
		return run()
	}
	request := on("node reboot", "w1")
	run := r.start(r.plan(request), request, engine.Unattended)
	r.await(run, func(e event.Event) bool { return e.Wait != nil && strings.Contains(e.Wait.Seen, "no route") })
	return run
}

func TestAStopEndsTheWaitForAHostAndLeavesItCordoned(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		run, asked := r.stuckReboot(), time.Now()
		run.Stop("ops")
		end := r.ends(run, event.Interrupted)
		if took := time.Since(asked); took > time.Second { // of the virtual clock
			r.Errorf("the stop took %v", took)
		}
		r.w1StaysCordoned(end, "the host does not answer") // though its Node still says Ready

		r.w1StaysCordoned(r.run(abort, event.Failed), "the host does not answer")
		r.machine("w1").powerCycle()
		time.Sleep(time.Second)
		r.run(abort, event.Done)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAHalfPatchedNodeStaysCordonedWhoeverComesNext(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		const why = "the --run command has not succeeded"
		r.once("w1", "job", failWith(100, "E: Sub-process /usr/bin/dpkg returned an error code"))
		r.w1StaysCordoned(r.run(patch("w1", "w2"), event.Failed), why)

		other := r.colleague() // who has no journal of it
		held := barePod("held")
		held.Finalizers = []string{"example.com/backup"}
		r.api.AddPod(held, "w1")
		drain := on("drain", "w1")
		drain = with(drain, "--force", "--timeout=1m")
		r.w1StaysCordoned(other.run(drain, event.Failed), why)

		r.run(on("uncordon", "w1"), event.Done)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestOtherWorkDoesNotUncordonAHalfPatchedNode(t *testing.T) {
	for _, next := range []op.Request{upgrade("v1.33.5"), on("node reboot", "w1")} {
		for _, allowed := range []bool{false, true} {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.once("w1", "job", failWith(100, "E: Sub-process /usr/bin/dpkg returned an error code"))
				r.run(patch("w1"), event.Failed)
				other, request := r.colleague(), next
				other.refuses(request, "run-unfinished:w1")

				if allowed {
					request.Allow = []string{"run-unfinished"}
				} else {
					other.run(on("uncordon", "w1"), event.Done)
				}
				other.run(request, event.Done)
				r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
				if r.machine("w1").jobs["maintenance"] != nil {
					r.Error("w1 still has the command as unfinished")
				}
			})
		}
	}
}

func TestACordonOutlastsTheCleanupOfAnUnfinishedRun(t *testing.T) {
	for _, ending := range []op.Request{on("resume", "last"), on("resume", "last", "--abort")} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.once("w1", "job", failWith(100, "E: Sub-process /usr/bin/dpkg returned an error code"))
			r.run(patch("w1"), event.Failed)
			r.colleague().run(on("cordon", "w1"), event.Done)
			r.run(ending, event.Done)
			r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "w1")
		})
	}
}

func TestANodeThatWasNotChangedIsUncordoned(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("w1", "promise", failWith(1, "mkdir: Read-only file system"))
		r.run(patch("w1"), event.Failed)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestACleanupThatHasNoEffectFails(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			switch {
			case cmd.Name == "job":
				return failWith(1, "error: timed out")(cmd, run)
			case cmd.Name == "restart-kubelet" && len(cmd.Args) == 0: // back to its own API server
				return nil
			}
			return run()
		}
		if end := r.run(upgrade("v1.33.5"), event.Failed); !strings.Contains(end.Text, "Cleanup failed: Point the kubelet on cp1 back") {
			r.Errorf("the run ends with %q", end.Text)
		}
		r.run(abort, event.Failed)
		r.once("", "", nil)
		if r.run(abort, event.Done); r.machine("cp1").apiOverride {
			r.Error("cp1's kubelet still talks to a peer")
		}
	})
}

// Journals of format 1 may have a node's name redacted, where it looked like a join token.
func TestACleanupWhoseNodeWasRedactedIsStillDone(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		dead := r.stuckDrain()
		dead.Kill()
		dead.Wait()
		text, err := os.ReadFile(dead.Journal().Path())
		r.must(err)
		damaged := strings.ReplaceAll(string(text), `"object":"w1"`, `"object":"w[redacted]"`)
		r.must(os.WriteFile(dead.Journal().Path(), []byte(damaged), 0o600))

		r.run(abort, event.Done)
		r.has(allSix, allControlPlanes, "")
	})
}
