package practice

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

func (r *rig) loseData(hosts ...string) {
	for _, name := range hosts {
		r.etcd.Stop(name)
		m := r.machine(name)
		r.locked(func() { m.remove(etcdDir + "/member") })
	}
}

// wipe leaves the hosts as blank as spares.
func (r *rig) wipe(hosts ...string) {
	r.loseData(hosts...)
	for _, name := range hosts {
		m := r.machine(name)
		m.stopAPIServer()
		r.locked(func() { clear(m.files); clear(m.programs); m.kubelet = m.programs[""] })
	}
}

// loseControlPlanes leaves a backup, two blank hosts, and a new one in the place of the endpoint's.
func (r *rig) loseControlPlanes() op.Request {
	file := filepath.Join(r.dir, "backup.tar")
	r.run(on("backup create", file, "--plaintext"), event.Done)
	r.wipe(controlPlanes...)
	r.powerOff("cp1")
	r.must(r.Config().Remove("cp1"))
	r.must(r.Config().Add(config.Host{Name: "cp4", Address: addresses["cp4"], Roles: []config.Role{config.ControlPlane}}))
	return on("recover", "--from", file)
}

func TestRecoverKeepsTheLastWriteOfARealMember(t *testing.T) {
	r := newRig(t, Options{Workers: 1})
	var seen int64
	for _, value := range []string{"first", "last"} {
		seen = r.ask(clientv3.OpPut("greeting", value)).Put().Header.Revision
	}
	r.loseData("cp2", "cp3") // ask has written through cp1
	r.run(on("recover"), event.Done)
	if got := r.ask(clientv3.OpGet("greeting")).Get(); string(got.Kvs[0].Value) != "last" || got.Header.Revision <= seen {
		t.Errorf("etcd has %v at revision %d", got.Kvs, got.Header.Revision)
	}
	if kept := r.machine("cp1").file(etcdDir + ".removed"); string(kept) != "the first data" {
		t.Errorf("cp1 keeps %q", kept)
	}
	r.run(on("recover"), event.Already)
}

func TestRecoverStartsFromTheMostAdvancedMember(t *testing.T) {
	for _, ahead := range controlPlanes {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			r.model().on(ahead, func(m *modelMember) { m.index = 5 })
			for _, name := range controlPlanes {
				r.etcd.Stop(name)
			}
			r.run(on("recover"), event.Done)
			if r.restored(); r.model().replayed != ahead {
				r.Errorf("the data is that of %q, want %s", r.model().replayed, ahead)
			}
		})
	}
}

func TestRecoverNamesWhatIsWrongWithAClusterThatHasItsQuorum(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.wipe("cp1")
		got := lists.Map(r.plan(on("recover")).Findings, func(f event.Finding) string { return f.ID })
		if want := []string{"nothing-lost", "etcd-unhealthy", "endpoint-down"}; !slices.Equal(got, want) {
			r.Errorf("got %q, want %q", got, want)
		}
		r.run(on("recover"), event.Already)
	})
}

func TestRecoverRefuses(t *testing.T) {
	for finding, breakIt := range map[string]func(*rig){
		"nothing-left:practice": func(r *rig) { r.loseData(controlPlanes...) },
		"left-behind:cp3":       func(r *rig) { r.loseData("cp2"); r.powerOff("cp3") },
		"diverged:cp2": func(r *rig) {
			r.loseData("cp3")
			r.etcd.Stop("cp2")
			r.model().on("cp2", func(m *modelMember) { m.origin = "an earlier restore" })
		},
		"leftovers:cp2": func(r *rig) {
			r.wipe("cp2", "cp3")
			r.machine("cp2").put(pkiDir+"ca.crt", []byte("another cluster's"))
		},
	} {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			breakIt(r)
			r.refuses(on("recover"), finding)
		})
	}
}

func TestRecoverRebuildsTheControlPlanesFromABackup(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		for _, name := range controlPlanes {
			r.api.UpdateNode(name, func(n *corev1.Node) { n.Labels["tier"], n.Labels["rack"] = "gold", name })
		}
		r.run(r.loseControlPlanes(), event.Done)
		r.has("cp2 cp3 cp4 w1 w2", "cp2 cp3 cp4", "")
		const endpoint = "10.77.0.12:6443"
		for _, text := range [][]byte{r.api.Get(kube.KubeadmConfig), r.api.Get(kube.ProxyConfig), r.api.Get(kube.ClusterInfo), r.machine("w2").file(host.KubeletConf), r.machine("cp4").file(host.AdminConf)} {
			if !strings.Contains(string(text), endpoint) {
				r.Errorf("this does not name %s:\n%.300s", endpoint, text)
			}
		}
		if node := r.api.Snapshot().Nodes["cp4"]; node.Labels["tier"] != "gold" || node.Labels["rack"] != "" || !slices.Equal(node.Spec.Taints, defaultTaints(true)) {
			r.Errorf("cp4 has %v and %v", node.Labels, node.Spec.Taints)
		}
		r.do(add("w4"))
	})
}

func TestARebuildKeepsTheFilesThatItReplaces(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.wipe("cp2", "cp3")
		r.machine("cp2").put(pkiDir+"ca.key", []byte("another cluster's"))
		r.machine("cp2").put(pkiDir+"ca.crt", []byte("another cluster's"))
		kept := host.OldKeys(time.Now())
		r.run(allowing(on("recover"), "leftovers"), event.Done)
		var found []string
		for name, content := range r.machine("cp2").files {
			if strings.HasPrefix(name, path.Dir(kept)) {
				found = append(found, path.Base(name)+" "+string(content))
			}
		}
		if slices.Sort(found); !slices.Equal(found, []string{"ca.crt another cluster's", "ca.key another cluster's"}) {
			r.Errorf("cp2 keeps %q", found)
		}
	})
}

func TestADamagedBackupIsRefusedBeforeAnyChange(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		request := r.loseControlPlanes()
		file := request.Text(op.SavedSnapshot)
		whole, err := os.ReadFile(file)
		r.must(err)
		r.must(os.WriteFile(file, whole[:len(whole)/2], 0o600))
		r.refuses(request, "bad-snapshot:"+file)
		r.refuses(on("recover", "--from", r.backup("cp1")), "foreign-snapshot:"+r.backup("cp1"), "nothing-left:cp2, cp3, cp4")
		if files := r.machine("cp2").files; len(files) > 0 {
			r.Errorf("cp2 has %d files", len(files))
		}
	})
}
