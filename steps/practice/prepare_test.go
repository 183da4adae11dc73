package practice

import (
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/steps/config"
)

const proxyFile = "/etc/systemd/system/containerd.service.d/http-proxy.conf"

func TestABareHostIsPreparedAlsoAfterAFailure(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		w4 := r.machine("w4")
		w4.bare, w4.files["/etc/fstab"] = bare{uninstalled: true, stopped: true, swapping: true}, []byte("/swap none swap sw 0 0\n")
		if edits := r.plan(add("w4")).Preview.Edits; len(edits) != 2 || edits[0].File != "/etc/fstab on w4" {
			t.Errorf("the review shows %+v", edits)
		}
		r.once("w4", "tune", failWith(1, "swapoff: out of memory"))
		r.run(add("w4"), event.Failed)
		r.do(add("w4"))
		if w4.bare != (bare{}) || !strings.Contains(string(w4.file(containerdConfig)), "SystemdCgroup = true") || string(w4.file("/etc/fstab.before-kwiz")) != "/swap none swap sw 0 0\n" {
			t.Errorf("w4 is %+v, with\n%s", w4.bare, w4.file(containerdConfig))
		}
	})
}

func TestNoProxyIsKeptCurrentAndAWorkerChangesNoOther(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		for _, name := range []string{"cp1", "cp2", "cp3", "w1"} {
			r.machine(name).files[proxyFile] = []byte("[Service]\nEnvironment=HTTPS_PROXY=http://proxy.invalid NO_PROXY=own\n")
		}
		exempts := func(on, address string, want bool) {
			t.Helper()
			if text := string(r.machine(on).file(proxyFile)); strings.Contains(text, ","+address) != want || !strings.Contains(text, "own") {
				t.Errorf("%s is to exempt %s: %t, and has\n%s", on, address, want, text)
			}
		}
		r.do(add("w4"))
		exempts("w4", "10.96.0.0/12", true)
		exempts("cp2", "10.77.0.24", true)
		exempts("w1", "10.77.0.24", false)
		r.do(add("cp4", config.ControlPlane))
		exempts("w1", "10.77.0.14", true)
		r.do(on("node remove", "cp4"))
		exempts("w1", "10.77.0.14", false)
	})
}

func TestTheBalancerIsToldOfControlPlanes(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.configure("hooks: {balancer: 'test -e up && echo $KWIZ_ACTION $KWIZ_BACKEND >>notes || ! touch up'}")
		r.do(add("w4"))
		r.run(add("cp4", config.ControlPlane), event.Failed)
		r.do(add("cp4", config.ControlPlane))
		r.do(on("node remove", "cp4"))
		r.noted("add 10.77.0.14:6443\nremove 10.77.0.14:6443\n")
	})
}
