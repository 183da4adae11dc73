package practice

import (
	"slices"
	"strings"
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/op"
)

func (r *rig) editManifest(name, component, old, edited string) {
	r.Helper()
	m, file := r.machine(name), host.ManifestOf(component)
	if !strings.Contains(string(m.file(file)), old) {
		r.Fatalf("%s on %s lacks %q", file, name, old)
	}
	m.put(file, []byte(strings.Replace(string(m.file(file)), old, edited, 1)))
}

func (r *rig) wantFlag(name, component, flag, want string) {
	r.Helper()
	if got := r.machine(name).staticPod(component).Flag(flag); got != want {
		r.Errorf("%s on %s has --%s=%s, want %q", component, name, flag, got, want)
	}
}

// warns requires a warning, as ID:OBJECT, with a diff.
func (r *rig) warns(request op.Request, want, diff string) {
	r.Helper()
	findings := r.plan(request).Findings
	if !slices.ContainsFunc(findings, func(f event.Finding) bool { return f.ID+":"+f.Object == want && f.Diff == diff && !f.Blocks() }) {
		r.Errorf("want %s with the diff %q in %+v", want, diff, findings)
	}
}

func TestEditsOutlastTwoMinorsAndAFailure(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.editManifest("cp2", kubeadm.APIServer, "- --secure-port", "- --profiling=false\n    - --secure-port")
		r.editManifest("cp3", kubeadm.Etcd, "- --name", "- --quota-backend-bytes=8\n    - --name")
		r.machine("w1").put(host.KubeletConfig, append(r.api.Get(kube.KubeletConfig), "maxPods: 222\n"...))
		r.warns(upgrade("v1.35.1"), "edits-kept:cp2", "+ --profiling=false")

		r.once("cp2", "job", failWith(1, "error: timed out")) // by then, the kubeadm that wrote its manifests is gone
		r.run(upgrade("v1.35.1"), event.Failed)
		r.warns(upgrade("v1.35.1"), "edits-kept:cp2", "+ --profiling=false")
		r.do(upgrade("v1.35.1"))

		r.at("v1.35.1", "cp1 cp2 cp3 w1 w2")
		r.wantFlag("cp2", kubeadm.APIServer, "profiling", "false")
		r.wantFlag("cp1", kubeadm.APIServer, "profiling", "")
		r.wantFlag("cp3", kubeadm.Etcd, "quota-backend-bytes", "8")
		if config := string(r.machine("w1").file(host.KubeletConfig)); !strings.Contains(config, "maxPods: 222") {
			r.Errorf("w1's kubelet has\n%s", config)
		}
	})
}

func TestAPendingChangeTakesEffect(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.Set(kube.KubeadmConfig, append(r.api.Get(kube.KubeadmConfig), "apiServer: {extraArgs: [{name: v, value: '2'}]}\n"...))
		r.warns(upgrade("v1.33.5"), "change-pending:cp1, cp2, cp3", "+ --v=2")
		r.do(upgrade("v1.33.5"))
		r.wantFlag("cp3", kubeadm.APIServer, "v", "2")
	})
}

func TestAnImageOfTheOperatorsNeedsConsent(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.editManifest("cp2", kubeadm.Scheduler, "images.invalid/", "mine.invalid/")
		r.refuses(upgrade("v1.33.5"), "manifest-edited:cp2")
		r.do(upgrade("v1.33.5", "manifest-edited"))
	})
}

func TestADeletedAddonStaysAway(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.DeleteAddon(kube.KubeProxy.Name)
		r.warns(upgrade("v1.34.3"), "addon-kept:kube-system/kube-proxy", "")
		r.do(upgrade("v1.34.3"))
		if proxy, dns := r.api.Addon(kube.KubeProxy.Name), r.api.Addon(kube.CoreDNS.Name); proxy != "" || kubeadm.Tag(dns) != "v1.12.1" {
			r.Errorf("kube-proxy has %q, and CoreDNS %q", proxy, dns)
		}
	})
}

func TestWhatCannotBeReadIsNotTakenForEmpty(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.intercept = func(host string, cmd remote.Command, run func() error) error {
			if host == "w2" && cmd.Name == "inspect" {
				return failWith(1, "base64: Input/output error")(cmd, run)
			}
			return run()
		}
		r.refuses(upgrade("v1.33.5"), "edits-unknown:w2")
		r.api.Set(kube.KubeletConfig, nil)
		r.refuses(upgrade("v1.33.5"), "missing-configmap:kube-system/kubelet-config")
	})
}

func TestAFailedRehearsalChangesNothing(t *testing.T) {
	for _, name := range []string{"cp1", "w2"} { // the plan asks the one, and the run the other
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.intercept = func(host string, cmd remote.Command, run func() error) error {
				if cmd.Name == "install" || cmd.Name == "job" {
					r.Errorf("%s has run on %s", cmd.Name, host)
				} else if host == name && cmd.Name == "rehearse" {
					return failWith(1, "error: no")(cmd, run)
				}
				return run()
			}
			r.run(upgrade("v1.33.5"), event.Refused)
		})
	}
}

func TestARenewalRestartsWhatBorrowsAdminConf(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		m := r.machine("cp2")
		m.put(host.ManifestOf("kube-vip"), []byte(`spec: {
			containers: [{name: kube-vip, image: vip, volumeMounts: [{name: a, mountPath: /a}]}],
			volumes: [{name: a, hostPath: {path: /etc/kubernetes/admin.conf}}]}`))
		r.do(renew)
		r.locked(func() {
			if m.readings.ended["kube-vip"] != 1 || m.readings.started["kube-vip"] < m.readings.changed[host.AdminConf] {
				r.Errorf("kube-vip has not restarted once, after the renewal: %+v", m.readings)
			}
		})
	})
}
