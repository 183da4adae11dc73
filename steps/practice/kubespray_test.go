package practice

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

func sprayed(t *testing.T, test func(*rig)) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.layOut("kubespray")
		test(r)
	})
}

func (r *rig) holds(name, file string, parts ...string) {
	r.Helper()
	text := r.machine(name).file(file)
	if text == nil {
		r.Errorf("%s has no %s", name, file)
	}
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			r.Errorf("%s on %s lacks %q:\n%s", file, name, part, text)
		}
	}
}

func TestAContainerdWhoseCRIIsDownJoinsNothing(t *testing.T) {
	sprayed(t, func(r *rig) {
		w4 := r.machine("w4")
		w4.bare, w4.files[sprayedSpec] = bare{uninstalled: true, stopped: true}, []byte("broken")
		for range 2 { // the second time, its unit is active
			r.run(add("w4"), event.Failed)
			if w4.file(host.KubeletConf) != nil {
				t.Fatal("w4 has joined")
			}
		}
		r.locked(func() { delete(w4.files, sprayedSpec) })
		r.do(add("w4"))
		r.holds("w4", sprayedSpec, "{}")
		r.holds("w4", binDir+"crictl")
		r.holds("w4", "/etc/crictl.yaml")
		r.holds("w4", reservedPorts, "30000-32767")
	})
}

func TestAKubeletsFilesComeWithItsSettings(t *testing.T) {
	sprayed(t, func(r *rig) {
		own := r.ca.Issue(time.Hour, "w1")
		for file, content := range (host.Files{
			"/etc/providers.yaml": []byte("env: [{name: KEYS, value: /srv/keys.json}]"), "/srv/keys.json": []byte("{}"),
			"/opt/providers/ecr": []byte(anyBinary), "/etc/tls/own.crt": own.Certificate, "/etc/tls/own.key": own.Key,
			"/etc/unused": []byte("x"),
		}) {
			r.put("w1", file, content)
		}
		r.put("w1", sprayedKubeletEnv, append(r.machine("w1").file(sprayedKubeletEnv), "# /etc/unused\n"+
			"MORE=--image-credential-provider-config=/etc/providers.yaml --image-credential-provider-bin-dir=/opt/providers "+
			"--tls-cert-file=/etc/tls/own.crt --tls-private-key-file=/etc/tls/own.key\n"...))
		r.do(add("w4"))
		for file, want := range map[string]bool{
			"/etc/providers.yaml": true, "/srv/keys.json": true, "/opt/providers/ecr": true,
			"/etc/tls/own.crt": false, "/etc/tls/own.key": false, "/etc/unused": false,
		} {
			if got := r.machine("w4").exists(file); got != want {
				t.Errorf("w4 has %s: %t", file, got)
			}
		}
	})
}

func TestKubesprayOptionsAreKeptUp(t *testing.T) {
	const (
		timer  = "/etc/systemd/system/k8s-certs-renew.timer"
		patch  = "/etc/kubernetes/patches/kube-scheduler0+strategic.yaml"
		before = "IPAddressAllow=localhost 10.233.64.0/18 10.77.0.11 10.77.0.12 10.77.0.13"
	)
	sprayed(t, func(r *rig) {
		for _, name := range []string{"cp1", "cp2", "cp3", "w1", "w2", "w3"} {
			r.put(name, unitFile, append(r.machine(name).file(unitFile), "IPAddressDeny=any\n"+before+"\n"...))
		}
		for i, name := range controlPlanes {
			r.put(name, timer, []byte("[Timer]\nOnCalendar=Mon *-*-1,2,3,4,5,6,7 03:"+"012"[i:i+1]+"0:00\n"))
			r.put(name, "/etc/systemd/system/k8s-certs-renew.service", []byte("ExecStart="+binDir+"k8s-certs-renew.sh\n"))
			r.put(name, binDir+"k8s-certs-renew.sh", []byte("kubeadm certs renew all"))
			r.put(name, timersDir+filepath.Base(timer), []byte{})
			r.put(name, patch, []byte("metadata: {}"))
			r.put(name, host.KubeadmFile, []byte(strings.Replace(string(r.machine(name).file(host.KubeadmFile)),
				"nodeRegistration:", "patches: {directory: /etc/kubernetes/patches}\nnodeRegistration:", 1)))
		}

		r.do(add("w4"))
		r.holds("w1", unitFile, before+"\n") // the list has only control planes
		r.holds("w4", patch)

		for _, name := range []string{"etcd/ca.crt", "etcd/ca.key"} { // the simulated kubeadm wants these on any layout
			r.put("cp4", pkiDir+name, []byte("unused"))
		}
		r.do(add("cp4", config.ControlPlane))
		if voters := r.etcd.Voters(); len(voters) != 4 {
			t.Errorf("the inventory makes cp4 a member, and the voters are %v", voters)
		}
		for _, name := range []string{"cp1", "cp4", "w1", "w4"} {
			r.holds(name, unitFile, before+" 10.77.0.14\n")
		}
		r.holds("cp4", timer, "03:30:00")
		r.holds("cp4", binDir+"k8s-certs-renew.sh")
		r.holds("cp4", binDir+"etcdctl.sh", "admin-cp4.pem")
		r.holds("cp4", host.KubeadmFile, "controlPlaneEndpoint: 10.77.0.14:6443")
		for _, file := range []string{rootKubeconfig, kubeconfigOf(kubeadm.Scheduler), kubeconfigOf(kubeadm.ControllerManager)} {
			r.holds("cp4", file, "https://127.0.0.1:6443")
		}
		for _, file := range []string{"member-cp4.pem", "admin-cp4-key.pem", "node-cp4.pem", "member-cp2-key.pem", "ca-key.pem"} {
			r.holds("cp4", sprayedEtcdPKI+file)
			r.holds("cp1", sprayedEtcdPKI+file, string(r.machine("cp4").file(sprayedEtcdPKI+file)))
		}

		r.do(on("node remove", "cp4"))
		r.holds("w1", unitFile, before+"\n")
	})
}

func TestAnUpgradeUpdatesBothVersions(t *testing.T) {
	sprayed(t, func(r *rig) {
		r.do(upgrade("v1.34.3"))
		r.holds("cp2", host.KubeadmFile, "\nkubernetesVersion: v1.34.3", "  kubernetesVersion: v1.34.3")
		if text, _ := os.ReadFile(filepath.Join(r.dir, "practice/inventory.ini")); !strings.Contains(string(text), "\nkube_version=1.34.3\n") {
			t.Errorf("the inventory is\n%s", text)
		}
	})
}
