package practice

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/op"
	"kwiz/steps/practice/internal/pki"
)

var bareHosts = Options{Workers: 3, Bare: true}

func create(flags ...string) op.Request { return on("create", flags...) }

var plainCreate = create()

func TestCreateOnRealEtcd(t *testing.T) {
	r := newRig(t, bareHosts)
	r.do(plainCreate)
	r.has(allSix, allControlPlanes, "")
	if cluster, _ := r.clusterConfig(); cluster.Version != onMirror[len(onMirror)-1] || cluster.Endpoint != firstEndpoint {
		t.Errorf("the cluster is at %s, behind %s", cluster.Version, cluster.Endpoint)
	}
	r.do(add("w4"))
}

func TestCreateResumesFromACrash(t *testing.T) {
	var (
		want   string
		writes int64
		hosts  = Options{Workers: 1, Bare: true}
	)
	virtually(t, hosts, func(r *rig) { writes, want = r.run(plainCreate, event.Done).Seq, r.state() })
	stride := map[string]int64{"all": 1, "quick": 9}[*sweepDepth]
	for at := int64(1); at <= writes; at += stride {
		t.Run(fmt.Sprint(at), func(t *testing.T) {
			t.Parallel()
			virtually(t, hosts, func(r *rig) { r.recovers(plainCreate, at, want) })
		})
	}
}

// failLate lets a job do all its work, and then leaves it as one that failed.
func (r *rig) failLate(name string) {
	r.once(name, "job", func(cmd remote.Command, run func() error) error {
		if err := run(); err != nil {
			return err
		}
		_ = instant(call.markPending)(call{machine: r.machine(name), args: []string{string(host.Join)}})
		return failWith(1, "error execution phase addon")(cmd, nil)
	})
}

func TestCreateUndoesWhatFailed(t *testing.T) {
	for _, name := range []string{"cp1", "cp2", "cp3", "w2"} {
		t.Run(name, func(t *testing.T) {
			virtually(t, bareHosts, func(r *rig) {
				r.failLate(name)
				r.run(plainCreate, event.Failed)
				r.run(resume, event.Done)
				r.has(allSix, allControlPlanes, "")
				if name != "cp1" && r.model().lostQuorum {
					t.Error("etcd lost its quorum")
				}
			})
		})
	}
}

func TestAFailedCreateCanBeGivenUp(t *testing.T) {
	virtually(t, Options{Workers: 1, Bare: true, Stumble: true}, func(r *rig) {
		r.run(plainCreate, event.Failed)
		r.run(on("resume", "--abort"), event.Already)
		if run, found := r.kwiz.Unfinished(); found {
			t.Errorf("run %s is still unfinished", run.Run)
		}
	})
}

func TestCreateWritesItsFiles(t *testing.T) {
	virtually(t, bareHosts, func(r *rig) {
		file := filepath.Join(t.TempDir(), "admin.conf")
		r.must(os.WriteFile(file, []byte("precious"), 0o644))
		o := []string{"--version=1.33.4", "--kubeconfig=" + file}
		r.refuses(create(o...), "file-exists:"+file)
		r.run(create("--version=1.33.4", "--audit", "--encrypt-secrets"), event.Done)
		r.run(allowing(create(o...), "file-exists"), event.Done)
		r.run(create(o...), event.Already)

		cp1 := r.machine("cp1")
		text, _ := os.ReadFile(file)
		if info, _ := os.Stat(file); info.Mode() != 0o600 || !bytes.Equal(text, cp1.file(host.AdminConf)) {
			t.Errorf("the kubeconfig has the mode %v, and\n%s", info.Mode(), text)
		}
		for _, name := range []string{blueprint.AuditPolicyFile, blueprint.EncryptionFile} {
			if cp1.file(name) == nil || !bytes.Contains(r.api.Get(kube.KubeadmConfig), []byte(name)) {
				t.Errorf("cp1 lacks %s, or kubeadm-config does not name it", name)
			}
		}
		r.refuses(create("--version=1.34.3"), "created-otherwise:practice")
	})
}

func TestCreateDoesNotWaitForANetworkThatNobodyBrings(t *testing.T) {
	virtually(t, bareHosts, func(r *rig) {
		r.run(plainCreate, event.Done)
		r.api.UpdateNode("w1", func(n *corev1.Node) {
			n.Status.Conditions[0] = corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: "container runtime network not ready: NetworkReady=false"}
		})
		r.run(plainCreate, event.Already)
	})
}

func TestCreateLeavesAnotherClusterAlone(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.refuses(create("--allow=leftovers,cluster-exists"), "cluster-exists:practice")
	})
}

func TestCreateResetsAnEarlierInstallAndCarriesItsKeys(t *testing.T) {
	virtually(t, bareHosts, func(r *rig) {
		old, accounts := pki.NewCA(), pki.NewCA().Key
		cp2 := r.machine("cp2")
		for name, content := range map[string][]byte{"apiserver.pem": old.Certificate, "ca.pem": old.Certificate, "ca-key.pem": old.Key, "service-account-key.pem": accounts} {
			cp2.files["/etc/kubernetes/ssl/"+name] = content
		}
		r.machine("w1").files[host.KubeletConf] = []byte("old")
		r.refuses(plainCreate, "leftovers:w1", "old-certificates:cp2")

		var atInit []byte // the simulation goes on to sign with a CA of its own
		r.once("cp1", "job", func(_ remote.Command, run func() error) error {
			atInit = r.machine("cp1").file(pkiDir + "ca.crt")
			return run()
		})
		r.do(create("--allow=leftovers,old-certificates"))
		r.has(allSix, allControlPlanes, "")
		if !bytes.Equal(atInit, old.Certificate) || !bytes.Equal(cp2.file(blueprint.KeptKeysDir+"/service-account-key.pem"), accounts) {
			t.Error("kubeadm did not find the old CA, or no copy of the keys was kept")
		}
	})
}

func TestCreateTellsTheBalancerOfTheFirstControlPlaneBeforeInit(t *testing.T) {
	virtually(t, Options{Bare: true}, func(r *rig) {
		r.configure("hooks: {balancer: 'echo $KWIZ_ACTION $KWIZ_BACKEND >>notes'}")
		r.once("cp1", "job", func(_ remote.Command, run func() error) error { r.noted("add 10.77.0.11:6443\n"); return run() })
		r.do(plainCreate)
		r.noted("add 10.77.0.11:6443\nadd 10.77.0.12:6443\nadd 10.77.0.13:6443\n")
	})
}

func TestASessionNamesNoFileInCreate(t *testing.T) {
	virtually(t, Options{Bare: true, Stumble: true}, func(r *rig) {
		file := filepath.Join(t.TempDir(), "file")
		r.run(create("--kubeconfig="+file), event.Failed)
		served := steps.Open(r.Config(), steps.Options{Open: r.Open, JournalDir: r.journals, Served: true})
		defer served.Close()
		for _, request := range []op.Request{
			create("--kubeconfig=" + file), create("--network=" + file), create("--audit-policy=" + file), resume,
		} {
			if _, err := served.Plan(r.Context(), request); err == nil || !strings.Contains(err.Error(), " over SSH") {
				t.Errorf("%s: got %v", request.Args(), err)
			}
		}
	})
}

func TestCreateSaysWhenTheMirrorTellsNoVersion(t *testing.T) {
	virtually(t, bareHosts, func(r *rig) {
		r.once("cp1", "latest", func(remote.Command, func() error) error { return nil })
		if _, err := r.kwiz.Plan(r.Context(), plainCreate); err == nil || !strings.Contains(err.Error(), "choose a version with --version") {
			t.Errorf("got %v", err)
		}
	})
}
