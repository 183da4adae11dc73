package practice

import (
	"maps"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// at checks that the named machines are wholly at a version, with nothing temporary left.
func (r *rig) at(version, names string) {
	r.Helper()
	r.World.mu.Lock()
	defer r.World.mu.Unlock()
	for name := range strings.FieldsSeq(names) {
		m := r.machine(name)
		api := kubeadm.ParseStaticPod(kubeadm.APIServer, m.files[host.ManifestOf(kubeadm.APIServer)])
		if etcd := kubeadm.ParseStaticPod(kubeadm.Etcd, m.files[host.ManifestOf(kubeadm.Etcd)]); etcd.Exists() && !strings.HasSuffix(etcd.Image, etcdTags[api.Version()]) {
			r.Errorf("%s has %s beside %s", name, etcd.Image, api.Image)
		}
		kept := maps.Clone(m.programs) // but for the downloads of a later version
		maps.DeleteFunc(kept, func(file string, v release.Version) bool {
			return below(file, "/var/lib/kwiz/downloads") && v.Compare(m.kubelet) > 0
		})
		if m.kubelet.String() != version || m.apiOverride || len(kept) != 3 || api.Exists() && api.Version().String() != version {
			r.Errorf("%s has the kubelet %s (API override: %v), the API server %q and the programs %v", name, m.kubelet, m.apiOverride, api.Image, m.programs)
		}
	}
}

func TestUpgrade(t *testing.T) {
	r := newRig(t, Options{Workers: 3})
	r.api.UpdateNode("w2", func(n *corev1.Node) { n.Spec.Unschedulable = true })

	var twoDown atomic.Bool
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(time.Millisecond) {
			down := 0
			r.locked(func() {
				for _, name := range controlPlanes {
					if r.machine(name).server == nil {
						down++
					}
				}
			})
			twoDown.CompareAndSwap(false, down > 1)
		}
	}()
	r.do(upgrade("1.34.3"))

	r.at("v1.34.3", allSix)
	r.has(allSix, allControlPlanes, "w2")
	if twoDown.Load() || r.api.Snapshot().FewestReady != 11 {
		t.Errorf("two control planes down at once: %v; fewest replicas: %d", twoDown.Load(), r.api.Snapshot().FewestReady)
	}
	r.do(add("w4"))
	r.at("v1.34.3", "w4")
}

func TestImpossibleVersions(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.refuses(upgrade("v1.9999.0", "version-skew"), "version-skew:v1.9999.0")
		r.refuses(upgrade("v1.35.0"), "mirror-failed:cp1, cp2, cp3, w1, w2")
		r.refuses(upgrade("v2.33.4"), "version-skew:v2.33.4")
		r.refuses(upgrade("v1.33.3"), "downgrade:v1.33.3")
		r.refuses(upgrade("v1.34.99"), "mirror-failed:cp1, cp2, cp3, w1, w2")
		r.run(upgrade("v1.33.4"), event.Already)
	})
}

func TestAnUpgradeStopsAtTheFirstFailureAndContinuesThere(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.once("cp2", "job", failWith(1, "error: timed out"))
		r.run(upgrade("v1.33.5"), event.Failed)
		r.locked(func() {
			if cp2, cp3 := r.machine("cp2"), r.machine("cp3"); cp2.apiOverride || cp3.programs[binDir+"kubeadm"] != startVersion {
				r.Error("cp2's detour was left, or cp3 was touched")
			}
		})
		r.refuses(upgrade("v1.33.4"), "downgrade:v1.33.4")

		// cp2 has its new static pods by now, and still needs kubeadm.
		r.once("cp2", "job", failWith(1, "error: timed out"))
		r.run(upgrade("v1.33.5"), event.Failed)

		r.once("w1", "restart-kubelet", failWith(1, "Job for kubelet.service failed"))
		r.run(upgrade("v1.33.5"), event.Failed)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "") // its old kubelet is back

		r.do(upgrade("v1.33.5"))
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
		r.at("v1.33.5", "cp1 cp2 cp3 w1 w2")
	})
}

func TestTheNextRunPutsBackWhatAKilledOneLeft(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request, runs := upgrade("v1.33.5"), make(chan *engine.Run, 1)
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			err := run()
			if m := r.machine("cp1"); host == "cp1" && cmd.Name == "restart-kubelet" && m.programs[binDir+"kubelet"] != startVersion {
				(<-runs).Kill()
			}
			return err
		}
		run := r.start(r.plan(request), request, engine.Unattended)
		runs <- run
		r.ends(run, event.Interrupted)
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "cp1")

		r.once("", "", nil)
		r.do(request) // not resume: running it again is the same thing
		r.at("v1.33.5", "cp1 cp2 cp3 w1 w2")
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAWorkerIsLeftBehindOnlyWithConsent(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.locked(func() { r.machine("w3").off = true })
		r.refuses(upgrade("v1.33.5"), "left-behind:w3")
		r.run(upgrade("v1.33.5", "left-behind"), event.Done)
		r.at("v1.33.4", "w3")

		r.locked(func() { r.machine("w3").off = false })
		r.do(upgrade("v1.33.5"))
		r.at("v1.33.5", allSix)
	})
}

func TestNoUpgradeWithoutEveryControlPlane(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.powerOff("cp3")
	r.awaitLeader()
	r.refuses(upgrade("v1.34.3", "etcd-unhealthy"), "unreachable:cp3", "quorum:cp1", "quorum:cp2")
}

func TestComponentsThatNeverServeAreRolledBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		before := r.api.Get(kube.KubeadmConfig)
		r.once("cp1", "job", func(_ remote.Command, run func() error) error {
			defer r.machine("cp1").stopAPIServer()
			return run()
		})
		if end := r.run(upgrade("v1.34.3"), event.Failed); !strings.Contains(end.Failure.Cause, "rolled back to the old control plane") {
			r.Errorf("the cause is %q", end.Failure.Cause)
		}
		was, _ := kubeadm.ParseClusterConfig(before)
		now, _ := r.clusterConfig()
		if got := r.machine("cp1").staticPod(kubeadm.Scheduler).Version(); got != startVersion || now.Version != was.Version {
			r.Errorf("cp1's scheduler is at %s, and kubeadm-config at %s", got, now.Version)
		}
		r.do(upgrade("v1.34.3"))
		r.at("v1.34.3", "cp1 cp2 cp3 w1 w2")
	})
}

func TestKubeadmsTestPodMayBeLateButNotForEver(t *testing.T) {
	late := failWith(1, `[ERROR CreateJob]: Job "upgrade-health-check" in the namespace "kube-system" did not complete in 15s`)
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			if cmd.Name == "job" {
				return late(cmd, run)
			}
			return run()
		}
		r.failsWith(r.run(upgrade("v1.33.5"), event.Failed), "CreateJob")

		r.once("cp1", "job", late)
		r.do(upgrade("v1.33.5"))
	})
}
