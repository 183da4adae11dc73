package practice

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/kube"
	"kwiz/steps/op"
)

// noted checks what the local hooks have written, in the configuration's folder.
func (r *rig) noted(want string) {
	r.Helper()
	if got, _ := os.ReadFile(filepath.Join(r.dir, "notes")); string(got) != want {
		r.Errorf("the hooks noted\n%s\nwant\n%s", got, want)
	}
}

func TestHooksRunAroundTheWorkAndEachNode(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure(`hooks:
  before: echo before $KWIZ_OPERATION $KWIZ_NODES >>notes
  beforeNode: [echo before $KWIZ_NODE $KWIZ_ADDRESS >>notes, {run: sync, on: host}]
  afterNode: [echo after $KWIZ_NODE >>notes, {run: exit 1, operations: [upgrade]}]
  after: echo after >>notes`)
		r.do(on("drain", "w1"))
		r.noted("before drain w1\nbefore w1 10.77.0.21\nafter w1\nafter\n")
		if hooks := r.machine("w1").hooks; len(hooks) != 1 || hooks[0][0] != "sync" || !slices.Contains(hooks[0], "KWIZ_NODE=w1") {
			r.Errorf("w1 ran %q", hooks)
		}
	})
}

func TestAHookThatFailsHoldsTheWorkBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("hooks: {before: exit 1}")
		r.run(on("node remove", "w1"), event.Failed)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAHooksValuesStayText(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure(`hooks: {before: ['printf %s "$KWIZ_TICKET" >>notes', {run: sync, on: host}]}`)
		request := on("drain", "w1")
		request.Ticket = "it's \"$(echo ran >>notes)\" `echo ran`\necho ran >>notes"
		r.do(request)
		r.noted(request.Ticket)
		if hook := r.machine("w1").hooks[0]; hook[0] != "sync" || !slices.Contains(hook, "KWIZ_TICKET="+request.Ticket) {
			r.Errorf("w1 ran %q", hook)
		}
	})
}

func TestResumeRunsTheAfterHooksThatACrashSkipped(t *testing.T) {
	for _, request := range []op.Request{on("drain", "w1"), on("node remove", "w1"), add("w4")} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.configure(`hooks:
  afterNode: [{run: sync, on: host}, echo after $KWIZ_NODE >>notes]
  after: echo after >>notes`)
			r.crashIn(request, request.Hosts()[0], "hook")
			r.noted("")
			r.run(resume, event.Done)
			r.run(resume, event.Already)
			r.noted("after " + request.Hosts()[0] + "\nafter\n")
			if hooks := r.machine(request.Hosts()[0]).hooks; len(hooks) != 1 {
				r.Errorf("%s: the host ran %q", request.Name(), hooks)
			}
		})
	}
}

func TestResumeIsNotDoneWhileTheAfterHookFails(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("hooks: {after: exit 1}")
		r.run(on("drain", "w1"), event.Failed)
		r.run(resume, event.Failed)
	})
}

func TestResumeRunsTheAfterHooksOfAListThatWasShortened(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		plain, err := os.ReadFile(r.Config().Path)
		r.must(err)
		r.configure("hooks: {after: [sync, exit 1]}")
		r.run(on("drain", "w1"), event.Failed)
		r.must(os.WriteFile(r.Config().Path, plain, 0o600))
		r.configure("hooks: {after: echo repaired >>notes}")
		r.run(resume, event.Done)
		r.noted("repaired\n")
	})
}

func TestTheCheckOfAProvisionedHostCanBeRetried(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("hooks: {provision: echo 10.77.0.24}")
		r.once("w4", "download", failWith(22, "curl: (22) The requested URL returned error: 404"))
		request := on("node add", "w4")
		run := r.start(r.plan(request), request, engine.Attended)
		prompt := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
		if !strings.Contains(prompt.Failure.Cause, "mirror-failed") {
			r.Errorf("the failure is %+v", prompt.Failure)
		}
		r.must(run.Answer(prompt.Seq, event.Retry, "ops"))
		r.await(run, func(e event.Event) bool {
			return e.Seq > prompt.Seq && (e.Type == event.Prompt || e.Type == event.RunEnd)
		})
		run.Stop("ops") // a second prompt would wait for good
		r.ends(run, event.Done)
	})
}

func TestAProvisionedMemberIsWaitedForWhenItsConnectionDrops(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.externalize()
		r.configure("hooks: {provision: echo 10.77.0.34}")
		dropped := false
		r.once("e4", "etcd-host", func(remote.Command, func() error) error {
			dropped = true
			return engine.Retryable(remote.ErrUnreachable)
		})
		request := on("node add", "e4", "--role=etcd")
		run := r.start(r.plan(request), request, engine.Unattended)
		end := r.await(run, func(e event.Event) bool { return e.Type == event.StepEnd && e.Step == "admit/e4/check" })
		if run.Wait(); !dropped || end.Result != event.Done {
			r.Errorf("the connection dropped: %t; the check is %s", dropped, end.Result)
		}
	})
}

func TestHooksMakeAndDestroyMachines(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure(`hooks:
  provision: echo make $KWIZ_NODE $KWIZ_ROLES >>notes; echo booting; echo 10.77.0.14
  deprovision: echo destroy $KWIZ_NODE $KWIZ_ADDRESS >>notes`)
		request := on("node replace", "cp3", "cp4")
		r.once("cp4", "job", failWith(1, "error: timed out"))
		r.run(request, event.Failed)
		r.do(request)
		r.has("cp1 cp2 cp4 w1 w2", "cp1 cp2 cp4", "")
		r.noted("make cp4 control-plane\ndestroy cp3 10.77.0.13\n")
	})
}

func TestNodeHooksRunForRealHostsOnly(t *testing.T) {
	for _, s := range sweeps {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			request := s.prepare(r)
			r.configure("hooks: {beforeNode: sync, afterNode: sync, before: [{run: sync, on: host}]}")
			for _, stage := range r.plan(request).Outline(nil).Stages {
				for _, lane := range stage.Lanes {
					hooked := slices.ContainsFunc(lane.Steps, func(step event.Step) bool { return strings.Contains(step.Path, "/hook-") })
					if _, listed := r.kwiz.Config().Host(lane.Host); hooked && !listed && !slices.Contains(request.Hosts(), lane.Host) {
						r.Errorf("%s has hooks for %s", s.name, lane.Host)
					}
				}
			}
		})
	}
}

func TestAProvisionedWorkerNeedsALocalProxyToo(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("hooks: {provision: echo 10.77.0.24}")
		r.api.Set(kube.ProxyConfig, r.kubeconfig("127.0.0.1:6443", noUser))
		r.run(on("node add", "w4"), event.Failed)
		r.refuses(on("node add", "w4"), "no-local-proxy:w4")
	})
}
