package practice

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/kubeadm"
)

// consistsOf checks an external etcd's members, and everything that lists them.
func (r *rig) consistsOf(members ...string) {
	r.Helper()
	var peers, clients []string
	for _, name := range members {
		peer, client := r.etcd.URLs(name)
		peers, clients = append(peers, name+"="+peer), append(clients, client)
	}
	if voters := slices.Sorted(slices.Values(r.etcd.Voters())); !slices.Equal(voters, members) || r.model().lostQuorum {
		r.Errorf("the voters are %v, want %v; lost quorum: %v", voters, members, r.model().lostQuorum)
	}
	for _, name := range members {
		if settings := string(r.machine(name).file(etcdDefaults)); !strings.Contains(settings, "CLUSTER="+strings.Join(peers, ",")+"\n") {
			r.Errorf("%s has\n%s", name, settings)
		}
	}
	for _, name := range controlPlanes {
		if servers := r.machine(name).staticPod(kubeadm.APIServer).List("etcd-servers"); !slices.Equal(servers, clients) {
			r.Errorf("%s's API server uses %v", name, servers)
		}
	}
	if cluster, _ := r.clusterConfig(); !slices.Equal(cluster.Etcd.Endpoints, clients) {
		r.Errorf("kubeadm-config has %v", cluster.Etcd.Endpoints)
	}
	if hiera, _ := os.ReadFile(filepath.Join(r.dir, "etcd.yaml")); string(hiera) != "# The members.\nmembers:\n  - "+strings.Join(members, "\n  - ")+"\n" {
		r.Errorf("Hiera has\n%s", hiera)
	}
}

func TestAddAndRemoveExternalMembers(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.externalize()
		r.do(add("e4", config.Etcd))
		r.consistsOf("e1", "e2", "e3", "e4")
		r.do(on("node remove", "e3"))
		r.consistsOf("e1", "e2", "e4")
		if e3 := r.machine("e3"); e3.file(etcdHold) == nil || e3.file(etcdDir+".removed") == nil {
			r.Error("e3's etcd can start again, or its data is gone")
		}
	})
}

func TestReplaceAnExternalMember(t *testing.T) {
	for _, off := range []bool{false, true} {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			r.externalize()
			request := replace("e3", "e4")
			if off {
				request = dead(request)
				r.powerOff("e3")
			}
			r.do(request)
			r.consistsOf("e1", "e2", "e4")
		})
	}
}

func TestALearnerThatNeverStartsIsTakenOutAgain(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.externalize()
		r.configure("timeouts: {catchUp: 3s}")
		r.intercept = func(_ string, cmd remote.Command, run func() error) error {
			if cmd.Name == "service" && cmd.Args[0] == "start" {
				return nil
			}
			return run()
		}
		r.run(add("e4", config.Etcd), event.Failed)
		r.consistsOf("e1", "e2", "e3")
		r.once("", "", nil)
		r.do(add("e4", config.Etcd))
		r.consistsOf("e1", "e2", "e3", "e4")
	})
}
