package practice

import (
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/kube"
)

func (r *rig) isolate(isolated bool, names ...string) {
	for _, name := range names {
		m := r.machine(name)
		r.locked(func() { m.isolated = isolated })
	}
}

func TestANewNodeTakesNoWorkloadUntilItIsVerified(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.api.BreakCNI("w4", `failed to find plugin "bridge"`)
		r.once("w4", "job", func(_ remote.Command, run func() error) error {
			err := run()
			if node := r.api.Snapshot().Nodes["w4"]; !(kube.Node{Taints: node.Spec.Taints}).Has(kube.Joining) {
				r.Errorf("w4 has registered with the taints %v", node.Spec.Taints)
			}
			return err
		})
		end := r.run(on("node add", "w4", "--address", "10.77.0.24"), event.Failed)
		if !strings.Contains(end.Failure.Cause, `failed to find plugin "bridge"`) || !strings.Contains(end.Text, "w4 stays cordoned") {
			r.Errorf("the run ends with %+v, %s", end.Failure, end.Text)
		}
		if s := r.api.Snapshot(); !s.Nodes["w4"].Spec.Unschedulable || len(s.Nodes["w4"].Spec.Taints) > 0 || s.TestPods > 0 {
			r.Errorf("w4 is %+v, with %d test pods left", s.Nodes["w4"].Spec, s.TestPods)
		}

		r.api.BreakCNI("w4", "")
		r.run(on("resume"), event.Done)
		r.has("cp1 cp2 cp3 w1 w4", allControlPlanes, "")
	})
}

func TestANodeThatFailsItsTestsStopsTheRoll(t *testing.T) {
	for _, words := range [][]string{{"node", "reboot", "w1", "w2"}, {"upgrade", "v1.33.5"}} {
		virtually(t, Options{Workers: 3}, func(r *rig) {
			r.isolate(true, "w1")
			end := r.run(mustParse(parse(words...)), event.Failed)
			if !strings.HasSuffix(end.Failure.Step, "/w1/verify") {
				r.Fatalf("%s fails with %+v", words, end.Failure)
			}
			r.has(allSix, allControlPlanes, "w1")
			if w2 := r.machine("w2"); w2.boots > 0 || w2.kubelet != startVersion {
				r.Errorf("%s has gone on to w2", words)
			}

			// A verification in between is not what resume continues.
			r.run(on("node verify", "w1"), event.Failed)
			end = r.run(on("resume", "--allow", "verify-failed"), event.Done)
			if len(end.Warnings) == 0 {
				r.Error("the accepted failure is not mentioned")
			}
			r.has(allSix, allControlPlanes, "")
		})
	}
}

func TestWhatFailsOnEveryNodeIsAWarning(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.isolate(true, strings.Fields(allSix)...)
		end := r.run(on("node reboot", "w1", "w2"), event.Done)
		if len(end.Warnings) != 3 {
			r.Errorf("the warnings are %q, want one each for pods, Services and DNS", end.Warnings)
		}
		r.has(allSix, allControlPlanes, "")
	})
}

func TestABrokenNeighbourDoesNotFailANode(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.api.BreakCNI("cp1", "no address is left")
		if end := r.run(on("node verify", "w3"), event.Done); len(end.Warnings) > 0 {
			r.Errorf("the warnings are %q", end.Warnings)
		}
		r.has(allSix, allControlPlanes, "")
	})
}

func TestARehearsalRefusesBeforeTheClusterChanges(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.once("cp4", "preflight", failWith(1, "[ERROR Mem]: the system RAM (900 MB) is less than the minimum 1700 MB"))
		end := r.run(on("node add", "cp4", "--address", "10.77.0.14", "--role", "control-plane"), event.Refused)
		if !strings.Contains(end.Failure.Cause, "900 MB") || r.machine("cp4").exists(pkiDir+"ca.key") {
			r.Errorf("the run ends with %+v", end.Failure)
		}
		r.has("cp1 cp2 cp3 w1", allControlPlanes, "")
	})
}

func TestAFailedJoinLeavesNoVoter(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.once("cp4", "job", func(_ remote.Command, run func() error) error {
			err := run()
			r.machine("cp4").stopAPIServer()
			return err
		})
		r.run(on("node add", "cp4", "--address", "10.77.0.14", "--role", "control-plane"), event.Failed)
		if voters := strings.Join(slices.Sorted(slices.Values(r.etcd.Voters())), " "); voters != allControlPlanes {
			r.Errorf("the voters are %s", voters)
		}
		r.run(on("resume"), event.Done)
		r.has("cp1 cp2 cp3 cp4 w1", "cp1 cp2 cp3 cp4", "")
	})
}

func TestAPermissionThatAPlanNeedsIsAskedFor(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.api.Forbid("create", "secrets")
		r.refuses(on("node add", "w4", "--address", "10.77.0.24"), "forbidden:practice")
		r.refuses(on("upgrade", "v1.33.5"), "forbidden:practice")
		r.do(on("drain", "w1"))
	})
}

func TestAJoinNeedsTheKubeletsConfigMap(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.api.Set(kube.KubeletConfig, nil)
		r.refuses(on("node add", "w4", "--address", "10.77.0.24"), "missing-configmap:kube-system/kubelet-config")
	})
}
