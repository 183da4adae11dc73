package practice

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/pki"
	"kwiz/steps/op"
)

func (r *rig) needReboot(names ...string) {
	for _, name := range names {
		r.put(name, rebootRequired, []byte("a kernel"))
	}
}

func TestOnlyHostsThatNeedItAreRebooted(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		request := on("node reboot", "--all", "--if-needed")
		r.run(request, event.Already)
		r.needReboot("cp2", "w3")
		r.do(request)
		for name, want := range map[string]int{"cp1": 0, "cp2": 1, "w2": 0, "w3": 1} {
			if got := r.machine(name).boots; got != want {
				t.Errorf("%s was rebooted %d times, want %d", name, got, want)
			}
		}
		r.powerOff("w1")
		r.refuses(request, "left-behind:w1")
	})
}

func TestASessionRunsOnlyNamedCommands(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.configure("commands: {patch: apt-get -y upgrade}")
		r.kwiz = steps.Open(r.Config(), steps.Options{Operator: "ops", JournalDir: r.journals, Served: true, Open: r.Open})
		defer r.kwiz.Close()
		for _, command := range []string{"apt-get -y upgrade", "patch; id", "Patch"} {
			if _, err := r.kwiz.Plan(r.Context(), on("node reboot", "w1", "--run", command)); !errors.As(err, new(op.UsageError)) {
				t.Errorf("--run %q gives the error %v", command, err)
			}
		}
		r.killAt("node reboot w1 --run patch", "workers/w1/mark")
		r.run(resume, event.Done)
		if ran := fmt.Sprint(r.plan(on("node reboot", "w1", "--run=patch")).Preview.Summary); !strings.Contains(ran, "apt-get") {
			t.Errorf("the summary is %s", ran)
		}
	})
}

func TestTheAlwaysHookEndsEveryRunThatBegan(t *testing.T) {
	r := newRig(t, Options{Workers: 2})
	r.configure(`hooks: {always: ["test $KWIZ_RESULT != failed", "echo $KWIZ_RESULT >>results"]}`)
	r.run(on("uncordon", "w1"), event.Already)
	r.run(on("cordon", "w1"), event.Done)

	runs, request := make(chan *engine.Run, 1), on("config apply", "-f", r.changes(maxPods))
	r.failWrites("cp1", "maxPods")
	if end := r.run(request, event.Failed); end.Failure.Host != "cp1" {
		t.Errorf("the hook's failure hides the run's own: %+v", end.Failure)
	}

	r.once("cp1", "restart-kubelet", func(_ remote.Command, run func() error) error { (<-runs).Stop("ops"); return run() })
	run := r.start(r.plan(request), request, engine.Unattended)
	runs <- run
	r.ends(run, event.Interrupted)
	if results, _ := os.ReadFile(filepath.Join(r.dir, "results")); string(results) != "done\nfailed\ninterrupted\n" {
		t.Errorf("the hook was told %q", results)
	}
}

func TestContainerdIsReplacedInTheKubeletsDrain(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.refuses(on("upgrade", "--containerd=1.7.0"), "downgrade:cp1, cp2, cp3, w1, w2")
		r.refuses(on("upgrade", "--containerd=2.9.9"), "download-failed:cp1")
		r.finds(on("upgrade", "--containerd=2.1.5"), "containerd-packaged:cp1")
		r.do(on("upgrade", "--containerd=2.1.5", "--nodes=w1"))
		request := on("upgrade", "v1.33.5", "--containerd=2.1.5")
		outline := fmt.Sprint(r.plan(request).Outline(nil).Stages)
		if strings.Count(outline, "Evict pods") != 5 || strings.Count(outline, "Replace containerd") != 4 {
			t.Errorf("the plan is %s", outline)
		}
		r.do(request)
		for name, node := range r.api.Snapshot().Nodes {
			if got := node.Status.NodeInfo.ContainerRuntimeVersion; got != "containerd://2.1.5" {
				t.Errorf("%s runs %s", name, got)
			}
		}
	})
}

func TestAnotherRuntimeIsLeftAlone(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.UpdateNode("w1", func(n *corev1.Node) { n.Status.NodeInfo.ContainerRuntimeVersion = "cri-o://1.33.0" })
		r.refuses(on("upgrade", "--containerd=2.1.5"), "other-runtime:w1")
	})
}

func TestAContainerdThatDoesNotStartIsRolledBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.put("w1", containerdConfig, []byte(usualSettings))
		r.once("w1", "tune", failWith(1, "containerd does not start with the new settings"))
		r.run(on("upgrade", "--containerd=2.1.5", "--nodes=w1"), event.Failed)
		if m := r.machine("w1"); string(m.file(containerdConfig)) != usualSettings || m.exists(binDir+"containerd") {
			t.Error("the new files are still there")
		}
		r.has("cp1 cp2 cp3 w1 w2", allControlPlanes, "")
	})
}

func TestAKubeconfigReplacesOnlyAnEarlierOneOfItsOwn(t *testing.T) {
	virtually(t, Options{}, func(r *rig) {
		file := filepath.Join(r.dir, "own.conf")
		r.run(on("kubeconfig", "-o", file), event.Done)
		r.run(on("kubeconfig", "-o", file, "--ttl=1h"), event.Done)
		text, _ := os.ReadFile(file)
		login, err := kube.ParseKubeconfig(text)
		r.must(err)
		certificate, err := pki.Parse(login.Certificate())
		r.must(err)
		if left := time.Until(certificate.NotAfter).Round(time.Minute); left != time.Hour || certificate.Subject.CommonName != "ops" {
			t.Errorf("the certificate is for %s, and lasts %v", certificate.Subject, left)
		}
		r.writeLocal("own.conf", string(r.machine("cp1").file(host.AdminConf)))
		r.refuses(on("kubeconfig", "-o", file), "file-exists:"+file)
	})
}
