package practice

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

func TestAnUpgradeStopsEachAPIServerOnceForItsPodsAndOnceForItsKubelet(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		restarts := map[string]int{}
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if cmd.Name == "park" && cmd.Args[0] == "in" && r.machine(host).exists("/etc/kubernetes/manifests/kube-apiserver.yaml") {
				r.locked(func() { restarts[host]++ })
			}
			return run()
		}
		r.do(upgrade("v1.34.3"))
		// The endpoint's is left to its kubelet.
		if want := map[string]int{"cp2": 2, "cp3": 2}; !maps.Equal(restarts, want) {
			r.Errorf("kwiz has stopped the API servers %v times, want %v", restarts, want)
		}
	})
}

func TestAResumedUpgradeFirstFinishesTheAPIServerThatItHasStopped(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		down := filepath.Join(r.dir, "down")
		r.configure("hooks: {health: 'echo \"at $KWIZ_NODE\" >>" + down + ".log; test ! -e " + down + "'}\ntimeouts: {ready: 20s}")
		r.api.SetLeader(kubeadm.Scheduler, "cp2_1f") // which kwiz ends once the API server has stopped
		r.crashIn(upgrade("v1.34.3"), "cp2", "terminate")
		r.must(os.WriteFile(down, nil, 0o600))
		r.must(os.Remove(down + ".log"))
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			_, err := os.Stat(down)
			if cmd.Name == "rehearse" && err == nil {
				r.Errorf("%s does a dry run, which may need the API server that is stopped", host)
			}
			if host == "cp2" && cmd.Name == "park" && cmd.Args[0] == "out" {
				r.must(os.RemoveAll(down))
			}
			return run()
		}
		r.run(resume, event.Done)
		if calls, _ := os.ReadFile(down + ".log"); !strings.HasPrefix(string(calls), "at cp2\nat cp1\n") {
			r.Errorf("the health hook ran\n%s\nwant it after cp2's static pods, and then after each kubelet", calls)
		}
	})
}

func TestAnUpgradeResumesWhereAnAPIServerIsStoppedForItsKubelet(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.do(on("cordon", "cp2")) // so that the cordon does not tell of the earlier run
		r.crashWhen(upgrade("v1.34.3"), func(on string, cmd remote.Command) bool {
			return on == "cp2" && cmd.Name == "restart-kubelet" &&
				r.machine(on).exists(host.ParkedManifestOf(kubeadm.APIServer))
		})
		r.run(resume, event.Done)
	})
}

func TestEvictionsWaitForTheWatchesThatAnAPIServerTookAlong(t *testing.T) {
	for name, away := range map[string]time.Duration{"they come back": 40 * time.Second, "they never do": time.Hour} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.api.SetEndpointWatches(2)
				var stopped time.Time
				r.once("cp2", "force-exit", func(remote.Command, func() error) error {
					stopped = time.Now()
					r.api.SetEndpointWatches(1)
					back := time.AfterFunc(away, func() { r.api.SetEndpointWatches(2) })
					r.Cleanup(func() { back.Stop() })
					return nil
				})
				request := on("node reboot", "cp2", "w1")
				run := r.start(r.plan(request), request, engine.Unattended)
				evicted := r.await(run, func(e event.Event) bool { return e.Item != nil && e.Item.State == "terminating" })
				if waited, want := evicted.Time.Sub(stopped), min(away, 2*time.Minute); waited < want || waited > want+5*time.Second {
					r.Errorf("the first eviction came %v after the stop, want %v", waited, want)
				}
				r.ends(run, event.Done)
			})
		})
	}
}

func TestOnlyALeaderThatHasEndedLosesItsLease(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.api.SetLeader(kubeadm.ControllerManager, "cp2.example.org_1f")
		r.api.SetLeader(kubeadm.Scheduler, "cp20_1f")
		var ended []string
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			if cmd.Name == "terminate" {
				ended = append(ended, cmd.Args[0])
			}
			return run()
		}
		r.run(on("node reboot", "cp2"), event.Done)
		holders := []string{r.api.SetLeader(kubeadm.ControllerManager, ""), r.api.SetLeader(kubeadm.Scheduler, "")}
		if got := strings.Join(append(holders, ended...), ","); got != ",cp20_1f,"+kubeadm.ControllerManager {
			r.Errorf("the two holders, and the processes that were ended: %s", got)
		}
	})
}

func TestCoreDNSIsReplacedBeforeKubeProxy(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		dns, proxy := r.api.Addon("coredns"), r.api.Addon("kube-proxy")
		r.once("cp3", "job", func(_ remote.Command, run func() error) error {
			if nowDNS, nowProxy := r.api.Addon("coredns"), r.api.Addon("kube-proxy"); nowDNS == dns || nowProxy != proxy {
				r.Errorf("the last kubeadm upgrade finds %s and %s", nowDNS, nowProxy)
			}
			return run()
		})
		r.do(upgrade("v1.34.3"))
	})
}
