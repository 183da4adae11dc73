package practice

import (
	"strings"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

func TestEtcdIsReplacedByAKubeletThatHasAnAPIServerEvenAfterAReboot(t *testing.T) {
	for name, request := range map[string]func(*rig) op.Request{
		"upgrade":      func(*rig) op.Request { return upgrade("v1.34.3") },
		"etcd upgrade": func(*rig) op.Request { return etcdUpgrade("3.7.6") },
		"config apply": func(r *rig) op.Request { return r.applying(etcdFlag) },
	} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				cp2 := r.machine("cp2")
				var overrides []bool
				r.intercept = func(on string, cmd remote.Command, run func() error) error {
					if on == "cp2" && cmd.Name == "place" && cmd.Args[0] == host.ManifestOf(kubeadm.Etcd) {
						r.locked(func() { overrides = append(overrides, cp2.apiOverride) })
					}
					err := run()
					if on == "cp2" && cmd.Name == "park" && cmd.Args[0] == "in" && overrides == nil {
						cp2.powerCycle()
					}
					return err
				}
				r.do(request(r))
				if cp2.boots != 1 || len(overrides) != 1 || !overrides[0] || cp2.apiOverride {
					r.Errorf("after %d reboots, the kubelet had a peer's API server at each write: %v; and at the end: %t",
						cp2.boots, overrides, cp2.apiOverride)
				}
			})
		})
	}
}

func TestAKubeletThatIsStoppedUnderNewStaticPodsIsNamedAtOnce(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		cp2 := r.machine("cp2")
		var stopped time.Time
		r.intercept = func(on string, cmd remote.Command, run func() error) error {
			if on != "cp2" || cmd.Name != "park" || cmd.Args[0] != "out" || !stopped.IsZero() {
				return run()
			}
			err := run()
			stopped = time.Now()
			r.locked(func() { cp2.kubelet = noKubelet })
			cp2.stopAPIServer()
			return err
		}
		failure := r.run(upgrade("v1.34.3"), event.Failed).Failure
		if failure.Cause != "the kubelet is not running, so nothing starts the new static pods" ||
			time.Since(stopped) > time.Minute {
			r.Errorf("after %v, the failure is %+v", time.Since(stopped), failure)
		}
		cp2.startKubelet()
		cp2.startAPIServer()
		r.run(resume, event.Done)
	})
}

func TestKubeadmUpgradeWaitsForTheMirrorPodsThatItLooksFor(t *testing.T) {
	for _, pod := range []string{"etcd-cp1", "kube-apiserver-cp1"} {
		t.Run(pod, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.api.SetUnmirrored(pod)
				created := time.Now().Add(90 * time.Second)
				time.AfterFunc(time.Until(created), func() { r.api.SetUnmirrored("") })
				r.once("cp1", "job", func(_ remote.Command, run func() error) error {
					if early := time.Until(created); early > 0 {
						r.Errorf("kubeadm has started %v before the mirror pod was there", early)
					}
					return run()
				})
				r.do(upgrade("v1.34.3"))
			})
		})
	}
}

func TestConfigApplyNamesAKubeletThatIsStoppedUnderANewStaticPod(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		cp2 := r.machine("cp2")
		var stopped time.Time
		r.intercept = func(on string, cmd remote.Command, run func() error) error {
			err := run()
			if on == "cp2" && cmd.Name == "place" && cmd.Args[0] == host.ManifestOf(kubeadm.APIServer) && stopped.IsZero() {
				stopped = time.Now()
				r.locked(func() { cp2.kubelet = noKubelet })
				cp2.stopAPIServer()
			}
			return err
		}
		failure := r.run(r.applying(apiFlag), event.Failed).Failure
		// The rollback does not wait for the kubelet either.
		if !strings.HasPrefix(failure.Cause, "the kubelet is not running") || time.Since(stopped) > 2*time.Minute {
			r.Errorf("after %v, the failure is %+v", time.Since(stopped), failure)
		}
		cp2.startKubelet()
		cp2.startAPIServer()
		r.run(resume, event.Done)
	})
}
