package practice

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

var sweepDepth = flag.String("sweep", "quick", `"all" crashes every operation at every journal write, which takes minutes`)

// sweep is an operation to crash, again and again.
type sweep struct {
	name    string
	prepare func(*rig) op.Request
	stride  int64 // in a quick sweep, every so many writes get a crash; by default up to 30 in all
}

func just(request op.Request) func(*rig) op.Request {
	return func(*rig) op.Request { return request }
}

func onExternal(request op.Request) func(*rig) op.Request {
	return func(r *rig) op.Request { r.externalize(); return request }
}

var sweeps = []sweep{
	{"uncordon-cordoned", just(on("uncordon", "cp2")), 1},
	{"surge", surging, 2},
	{"reboot-auto", just(on("node reboot", "w1", "w2", "--max-unavailable=auto")), 11},
	{"add-plane", just(add("cp4", config.ControlPlane, config.Worker)), 3},
	{"remove-plane", just(on("node remove", "cp3")), 3},
	{"remove-endpoint", just(on("node remove", "cp1")), 5},
	{"replace-live", just(replace("cp1", "cp4")), 7},
	{"replace-dead", func(r *rig) op.Request { r.powerOff("cp1"); return dead(replace("cp1", "cp4")) }, 7},
	{"upgrade", just(upgrade("v1.34.3")), 23},
	{"reboot", just(patch("cp1", "w1", "w2")), 5},
	{"reboot-if-needed", func(r *rig) op.Request {
		r.needReboot("cp3", "w2")
		return on("node reboot", "--all", "--if-needed")
	}, 5},
	{"containerd", just(on("upgrade", "--containerd=2.1.5")), 17},
	{"upgrade-containerd", just(on("upgrade", "v1.33.5", "--containerd=2.1.5")), 37},
	{"config-etcd", func(r *rig) op.Request { return r.applying(apiFlag + etcdSection) }, 7},
	{"config-drain", func(r *rig) op.Request { return r.applying(drainingSetting) }, 17},
	{"config-encryption", func(r *rig) op.Request { return r.encrypting(firstKey, identity) }, 3},
	{"config-new-key", func(r *rig) op.Request {
		r.run(r.encrypting(firstKey, identity), event.Done)
		return r.encrypting(secondKey, firstKey)
	}, 3},
	{"restore", func(r *rig) op.Request {
		r.etcd.Stop("cp2")
		r.etcd.Stop("cp3")
		return on("etcd restore", r.backup("cp1"))
	}, 5},
	{"recover-blank", func(r *rig) op.Request { r.wipe("cp1", "cp3"); return on("recover") }, 11},
	{"recover-backup", (*rig).loseControlPlanes, 11},
	{"renew-expired", func(r *rig) op.Request { r.expire(); return renew }, 5},
	{"add-member", onExternal(add("e4", config.Etcd)), 7},
	{"remove-member", onExternal(on("node remove", "e3")), 7},
	{"replace-member", onExternal(replace("e3", "e4")), 7},
	{"replace-dead-member", func(r *rig) op.Request { r.externalize(); r.powerOff("e3"); return dead(replace("e3", "e4")) }, 7},
	{"restore-external", func(r *rig) op.Request { r.externalize(); return on("etcd restore", r.backup("e1")) }, 7},
}

// allSweeps has a sample of each operation, and then the harder cases above.
func allSweeps() (all []sweep) {
	for _, operation := range steps.Operations {
		sample := func(r *rig) op.Request { return r.sample(operation, firstChoice) }
		all = append(all, sweep{operation.New().Name(), sample, 0})
	}
	return append(all, sweeps...)
}

func TestEveryOperationResumesFromACrash(t *testing.T) {
	for _, s := range allSweeps() {
		t.Run(s.name, s.run)
	}
}

func (s sweep) afresh(t *testing.T, test func(*rig, op.Request)) {
	bare := slices.ContainsFunc(steps.Operations, func(o op.Operation) bool {
		return o.New().Name() == s.name && o.New().Info().Bootstraps
	})
	virtually(t, Options{Workers: 2, Bare: bare}, func(r *rig) {
		if !bare {
			r.api.UpdateNode("cp2", func(n *corev1.Node) { n.Spec.Unschedulable = true })
		}
		test(r, s.prepare(r))
	})
}

func (s sweep) run(t *testing.T) {
	var (
		want   string
		writes int64
	)
	s.afresh(t, func(r *rig, request op.Request) {
		writes, want = r.run(request, event.Done).Seq, r.state()
		if m := r.model(); !strings.Contains(want, "secrets [], locked false") || m.mixed || m.lostQuorum && !startsAnew(request) {
			r.Fatalf("without a crash, the end state is\n%s", want)
		}
	})
	t.Logf("%d journal writes", writes)
	if s.stride == 0 {
		s.stride = 1 + writes/30
	}
	if *sweepDepth == "all" {
		s.stride = 1
	}
	for at := int64(1); at <= writes; at += s.stride {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			t.Parallel()
			s.afresh(t, func(r *rig, request op.Request) { r.recovers(request, at, want) })
		})
	}
}

func startsAnew(request op.Request) bool {
	return request.Name() == "etcd restore" || request.Name() == "recover" || request.Info().Bootstraps
}

// recovers crashes a request at a journal write, resumes it, and compares the state.
func (r *rig) recovers(request op.Request, at int64, want string) {
	again := resume
	if r.crash(request, at); at == 1 { // no run is on record
		again = request
	}
	if !startsAnew(request) && r.machine("cp1").exists(host.ParkedManifestOf(kubeadm.APIServer)) {
		r.Error("the crash has left the endpoint's API server stopped")
	}
	r.eventually("no host is in the middle of a reboot", func() (up bool) {
		r.locked(func() {
			up = !slices.ContainsFunc(slices.Collect(maps.Values(r.machines)), func(m *machine) bool { return m.off && m.rebootDue })
		})
		return up
	})
	if run := r.start(r.plan(again), again, engine.Unattended); run.Wait() != event.Already {
		r.ends(run, event.Done)
	}
	if got := r.state(); got != want {
		r.Errorf("the end state has\n%s\nin place of\n%s", linesNotIn(got, want), linesNotIn(want, got))
	}
	if run, found := r.kwiz.Unfinished(); found {
		r.Errorf("run %s is still unfinished", run.Run)
	}
}

func linesNotIn(text, other string) string {
	others := strings.Split(other, "\n")
	return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return slices.Contains(others, line) }), "\n")
}
