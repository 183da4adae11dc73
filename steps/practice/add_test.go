package practice

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
)

func TestAddRemoveAndAddAgain(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	for range 2 {
		r.do(add("w4"))
		r.do(add("cp4", config.ControlPlane))
		r.has("cp1 cp2 cp3 cp4 w1 w2 w3 w4", "cp1 cp2 cp3 cp4", "")
		if len(r.api.Snapshot().Nodes["cp4"].Spec.Taints) != 1 {
			t.Error("cp4 lacks the control-plane taint")
		}
		r.do(on("node remove", "w4", "cp4"))
		r.has(allSix, allControlPlanes, "")
	}
}

func TestAddReadsOnlyAFewWorkers(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.powerOff("w3")
		r.contacted = nil
		r.do(add("cp4", config.ControlPlane))
		if slices.Contains(r.contacted, "w3") {
			r.Error("kwiz connected to a worker that it had no business with")
		}
		r.do(add("w4")) // and it does without a peer that is down
	})
}

func TestAddTakesRolesAndLabelsFromTheFile(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	entry := config.Host{Name: "cp4", Address: "10.77.0.14", Roles: []config.Role{config.ControlPlane, config.Worker}, Labels: map[string]string{"pool": "a"}}
	if err := config.AddHost(r.config.Path, entry); err != nil {
		t.Fatal(err)
	}
	r.do(on("node add", "cp4"))
	if node := r.api.Snapshot().Nodes["cp4"]; len(node.Spec.Taints) > 0 || node.Labels["pool"] != "a" {
		t.Errorf("cp4 has the taints %v and the labels %v", node.Spec.Taints, node.Labels)
	}
}

func TestAFailedJoinIsRetriedFromThePrompt(t *testing.T) {
	r := newRig(t, Options{Workers: 3, Stumble: true})
	run := r.start(r.plan(add("w4")), add("w4"), engine.Attended)
	prompt := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
	if f := prompt.Failure; f.Host != "w4" || !strings.HasPrefix(f.Cause, "[ERROR ImagePull]") || !strings.Contains(f.Fix, "w4") {
		t.Errorf("the failure is %+v", f)
	}
	r.has(allSix, allControlPlanes, "") // the token does not wait for the operator
	if err := run.Answer(prompt.Seq, event.Retry, "ops"); err != nil {
		t.Fatal(err)
	}
	r.ends(run, event.Done)
	r.has(allSix+" w4", allControlPlanes, "")
}

func TestAJoinThatFailedHalfwayIsUndoneByTheNextRun(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	r.once("cp4", "job", func(cmd remote.Command, run func() error) error {
		_ = run()
		r.locked(func() { r.machine("cp4").jobs["join"].err = os.ErrDeadlineExceeded })
		return failWith(1, "error execution phase mark-control-plane")(cmd, nil)
	})
	r.run(add("cp4", config.ControlPlane), event.Failed)
	r.do(add("cp4", config.ControlPlane))
	r.has("cp1 cp2 cp3 cp4 w1 w2 w3", "cp1 cp2 cp3 cp4", "")
}

func TestAJoinOutlivesItsConnectionAndKeepsItsTokenSecret(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	var join joinConfiguration
	r.once("w4", "job", func(cmd remote.Command, run func() error) error {
		input := cmd.Stdin.(*bytes.Reader)
		text := make([]byte, input.Size())
		_, _ = input.ReadAt(text, 0)
		_ = yaml.Unmarshal(text[max(0, bytes.Index(text, []byte("apiVersion"))):], &join)
		_, secret, _ := strings.Cut(join.Discovery.TLSBootstrapToken, ".")
		if strings.Contains(strings.Join(cmd.Args, " "), secret) {
			t.Error("the token is in the arguments")
		}
		_, _ = fmt.Fprintln(cmd.Stdout, "a careless program prints", secret)
		_ = run()
		return remote.ErrLost
	})
	run := r.start(r.plan(add("w4")), add("w4"), engine.Unattended)
	r.ends(run, event.Done)
	r.has(allSix+" w4", allControlPlanes, "")
	record, _ := os.ReadFile(run.Journal().Path())
	if text := string(record); strings.Contains(text, join.Discovery.TLSBootstrapToken[7:]) || !strings.Contains(text, "prints [redacted]") {
		t.Errorf("the journal does not hide the token:\n%s", text)
	}
}

func TestAJoinThatRunsOutOfTimeSaysWhetherTheHostReachesTheAPI(t *testing.T) {
	for _, isLost := range []bool{false, true} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.once("w4", "job", func(remote.Command, func() error) error {
				if isLost {
					r.machine("cp1").stopAPIServer()
				}
				time.Sleep(r.Config().Timeouts.Join)
				return context.DeadlineExceeded
			})
			failure := r.run(add("w4"), event.Failed).Failure
			if strings.Contains(failure.Cause, "w4 no longer reaches the API at "+firstEndpoint) != isLost ||
				strings.Contains(failure.Fix, firstEndpoint+"/readyz` on w4") != isLost {
				r.Errorf("with the endpoint lost: %t, the failure is %+v", isLost, failure)
			}
		})
	}
}

func TestAWrongChecksumChangesNothing(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		wrong := failWith(65, "wrong checksum for kubelet")
		plan := r.plan(add("w4"))
		r.once("w4", "download", wrong)
		r.ends(r.start(plan, add("w4"), engine.Unattended), event.Refused)
		r.has(allSix, allControlPlanes, "")

		dry := add("w4")
		dry.DryRun = true
		r.once("w4", "download", func(cmd remote.Command, run func() error) error {
			if cmd.Args[0] != string(host.Verify) {
				return run()
			}
			return wrong(cmd, run)
		})
		r.refuses(dry, "wrong-checksum:v1.33.4")
	})
}

func TestAddRefusesTheWrongHost(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.refuses(on("node add", "w9", "--address=10.77.0.99"), "unreachable:w9")
		r.refuses(add("w1", config.ControlPlane), "other-role:w1")

		if err := config.RemoveHost(r.config.Path, "w1"); err != nil {
			r.Fatal(err)
		}
		r.refuses(on("node add", "w10", "--address=10.77.0.21"), "already-node:w10")
		r.refuses(on("node add", "w1", "--address=10.77.0.24"), "name-taken:w1")
		r.do(add("w1")) // only the file lacks it
		r.has(allSix, allControlPlanes, "")
	})
}

func TestLeftoversAreResetOnlyWithConsent(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.locked(func() { r.machine("w4").files[host.KubeletConf] = []byte("old") })
		request := add("w4")
		r.refuses(request, "leftovers:w4")
		request.Allow = []string{"leftovers"}
		r.do(request)
		r.has(allSix+" w4", allControlPlanes, "")
	})
}
