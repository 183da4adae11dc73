package practice

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
)

// membersOnWorkers makes etcd external, as static pods on w1 to w3. Their roles say nothing of that.
func (r *rig) membersOnWorkers() {
	r.Helper()
	members := []string{"w1", "w2", "w3"}
	r.must(r.etcd.Start(members...))
	cluster, err := r.clusterConfig()
	r.must(err)
	var clients []string
	for _, name := range members {
		m := r.machine(name)
		m.files[host.ManifestOf(kubeadm.Etcd)] = m.manifest(kubeadm.Etcd, cluster)
		_, client := r.etcd.URLs(name)
		clients = append(clients, client)
	}
	r.useExternal(clients)
}

func TestWorkersWithMembersAreUpgradedOneAtATime(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.membersOnWorkers()
		request := with(upgrade("v1.34.3"), "--max-unavailable=3", "--disable-eviction")
		r.run(request, event.Done)
		time.Sleep(time.Minute) // for restarts that kwiz has not waited for
		if r.at("v1.34.3", "w1 w2 w3"); r.model().lostQuorum {
			r.Error("etcd lost its quorum")
		}
	})
}

func TestAWorkersKubeletIsNotReplacedWhileEtcdNeedsItsMember(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.membersOnWorkers()
		request := with(upgrade("v1.34.3", "etcd-unhealthy"), "--nodes=w1")
		r.once("w1", "install", func(_ remote.Command, run func() error) error { r.etcd.Stop("w3"); return run() })
		if end := r.run(request, event.Failed); !strings.Contains(end.Failure.Cause, "while w1 restarts, etcd would have no quorum") {
			r.Errorf("the cause is %q", end.Failure.Cause)
		}
		r.refuses(request, "quorum:w1")
		if r.model().lostQuorum {
			r.Error("etcd lost its quorum")
		}
	})
}

func TestARepointStartsNoNewKubeletWhileEtcdNeedsItsMember(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.membersOnWorkers()
		w1 := r.machine("w1")
		r.locked(func() { w1.programs[binDir+"kubelet"] = onMirror[len(onMirror)-1] })
		request := on("node remove", "cp1")
		run := r.start(r.plan(request), request, engine.Unattended)
		r.await(run, func(e event.Event) bool { return strings.HasPrefix(e.Step, "endpoint/") })
		r.etcd.Stop("w3")
		if end := r.ends(run, event.Failed); !strings.Contains(end.Failure.Cause, "while w1 restarts, etcd would have no quorum") {
			r.Errorf("the cause is %q", end.Failure.Cause)
		}
	})
}

func TestAJoinThatFailedIsNotUndoneOnALiveVoter(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.membersOnWorkers()
		r.locked(func() { delete(r.machine("w1").files, host.KubeletConf) })
		r.locked(func() { r.machine("w1").jobs["join"] = &job{ended: true, err: errors.New("it failed")} })
		r.refuses(allowing(add("w1"), "quorum", "leftovers"), "quorum:w1")
	})
}

func TestARetriedJoinDoesNotResetALiveVoter(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.membersOnWorkers()
		w1, request := r.machine("w1"), allowing(add("w1"), "port-taken")
		r.run(on("drain", "w1"), event.Done)
		r.api.Handler().ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodDelete, "/api/v1/nodes/w1", nil))
		r.locked(func() { delete(w1.files, host.KubeletConf); delete(w1.files, pkiDir+"ca.crt") })
		r.once("w1", "job", func(cmd remote.Command, run func() error) error {
			r.locked(func() {
				w1.files[pkiDir+"ca.crt"], w1.jobs["join"] = r.ca.Certificate, &job{ended: true, err: errors.New("it failed")}
			})
			return failWith(1, "error: timed out")(cmd, run)
		})

		run := r.start(r.plan(request), request, engine.Attended)
		first := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
		r.must(run.Answer(first.Seq, event.Retry, "ops"))
		second := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt && e.Seq > first.Seq })
		run.Stop("ops")
		run.Wait()
		if !strings.Contains(second.Failure.Cause, "still an etcd member") || !r.etcd.Running("w1") {
			r.Errorf("the retry ends with %q; w1's member runs: %v", second.Failure.Cause, r.etcd.Running("w1"))
		}
	})
}

func TestAMemberThatOthersUseIsNotRemovedUnasked(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.externalize()
		calico := kube.Setting{Namespace: "kube-system", Name: "calico-config", Key: "etcd_endpoints"}
		r.api.Set(calico, []byte("http://e1:2379,http://e3:2379"))
		r.refuses(on("node remove", "e3"), "etcd-client:kube-system/calico-config")
		r.api.Set(calico, []byte("http://e1:2379,http://the3:2379,http://e3:23790"))
		r.do(on("node remove", "e3"))
	})
}
