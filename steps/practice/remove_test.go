package practice

import (
	"errors"
	"os"
	"strings"
	"testing"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

func TestRemoveDownToOneControlPlane(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	r.refuses(on("node remove", "cp1", "cp2", "cp3"), "last-control-plane:cp1", "quorum:cp3")
	r.do(on("node remove", "cp3", "cp2", "w1"))
	r.has("cp1 w2 w3", "cp1", "")
	r.refuses(on("node remove", "cp1"), "last-control-plane:cp1", "quorum:cp1")
	if s := r.api.Snapshot(); s.FewestReady != 11 {
		t.Errorf("web was down to %d replicas", s.FewestReady)
	}
}

func TestQuorumCannotBeAllowedAway(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.powerOff("cp3")
		request := on("node remove", "cp2")
		request.Allow = []string{"quorum"}
		r.refuses(request, "quorum:cp2")
		r.refuses(add("cp4", config.ControlPlane), "quorum:etcd")
		r.do(add("w4")) // a worker needs no more than a working API
		r.has(allSix+" w4", allControlPlanes, "")
	})
}

func TestQuorumIsCountedAgainJustBeforeTheRemoval(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.configure("timeouts: {request: 2s}")
		request := on("node remove", "cp2")
		plan := r.plan(request)
		r.powerOff("cp3")
		r.awaitLeader()
		end := r.ends(r.start(plan, request, engine.Unattended), event.Failed)
		if !strings.HasSuffix(end.Failure.Step, "/remove-member") || !strings.Contains(end.Failure.Cause, "no quorum") {
			r.Errorf("the failure is %+v", end.Failure)
		}
		r.has(allSix, allControlPlanes, "cp2")
	})
}

func TestARemovalContinuesWhereItFailed(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	r.once("cp3", "reset", failWith(1, "error: device busy"))
	r.run(on("node remove", "cp3"), event.Failed)
	r.has(allSix, "cp1 cp2", "cp3")
	r.do(on("node remove", "cp3"))
	r.has("cp1 cp2 w1 w2 w3", "cp1 cp2", "")
}

func TestAHostThatDiesDuringItsRemovalStillLeavesEtcd(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := on("node remove", "cp3")
		r.once("cp3", "park", func(_ remote.Command, run func() error) error { r.powerOff("cp3"); return run() })
		if failure := r.run(request, event.Failed).Failure; !strings.Contains(failure.Fix, "cp3 is up") {
			r.Errorf("the failure is %+v", failure)
		}
		r.has("cp1 cp2 cp3 w1 w2", "cp1 cp2", "cp3")
	})
}

func TestRemoveNeverResetsAnotherMachine(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		text, _ := os.ReadFile(r.config.Path)
		swapped := strings.NewReplacer("10.77.0.21", "10.77.0.22", "10.77.0.22", "10.77.0.21").Replace(string(text))
		if err := os.WriteFile(r.config.Path, []byte(swapped), 0o600); err != nil {
			r.Fatal(err)
		}
		r.refuses(on("node remove", "w1"), "wrong-host:w1")
	})
}

func TestAnUnknownNodeIsAUsageError(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		for _, operation := range []string{"node remove", "drain", "uncordon"} {
			_, err := r.kwiz.Plan(r.Context(), on(operation, "w1", "w10"))
			if !errors.As(err, new(op.UsageError)) || !strings.Contains(err.Error(), `no node "w10"; did you mean w1?`) {
				r.Errorf("%s: %v", operation, err)
			}
		}
	})
}
