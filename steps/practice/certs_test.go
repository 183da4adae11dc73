package practice

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/ops/certs"
	x509s "kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
	"kwiz/steps/practice/internal/pki"
)

const day = 24 * time.Hour

var renew = on("certs renew")

func addSAN(names ...string) op.Request {
	return on("certs add-san", names...)
}

// certificates lists the machine's files, each certificate with its end and names, and the components
// that have yet to read theirs. The old files are in a folder for each run, and left out. The world's lock must be held.
func (m *machine) certificates() (lines []string) {
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		if c, err := certs.CertificateIn(m.files[name]); strings.Contains(name, "/old-certificates/") {
			continue
		} else if err == nil {
			name = fmt.Sprint(name, c.NotAfter.Format(" 2006-01 "), slices.Sorted(slices.Values(x509s.Names(c))))
		}
		lines = append(lines, name)
	}
	return append(lines, m.stale()...)
}

func (m *machine) stale() (names []string) {
	for _, component := range step.APIComponents {
		file := kubeconfigOf(component)
		if component == kubeadm.APIServer {
			file = pkiDir + "apiserver-etcd-client.crt"
		}
		if m.readings.changed[file] > m.readings.started[component] {
			names = append(names, component)
		}
	}
	return names
}

// expire leaves a cluster as it is after a year: no certificate is valid, and no API server is running.
func (r *rig) expire() {
	for _, name := range controlPlanes {
		cluster, err := r.clusterConfig()
		r.must(err)
		r.machine(name).writeControlPlane(cluster, 0, true)
		r.machine(name).stopAPIServer()
		r.locked(func() { r.machine(name).readings.backingOff = true })
	}
	r.put("w1", host.KubeletConf, r.kubeconfig(firstEndpoint, r.ca.Issue(-time.Minute, "system:node:w1")))
	time.Sleep(time.Second)
}

func (r *rig) put(name, file string, content []byte) {
	m := r.machine(name)
	r.locked(func() { m.files[file] = content })
}

// lasts checks the days that are left of the certificates in a host's files.
func (r *rig) lasts(name string, days int, files ...string) {
	r.Helper()
	for _, file := range files {
		c, err := certs.CertificateIn(r.machine(name).file(file))
		if r.must(err); int(time.Until(c.NotAfter).Round(day)/day) != days {
			r.Errorf("%s on %s ends on %v, want in %d days", file, name, c.NotAfter, days)
		}
	}
}

func (r *rig) renewed(names ...string) {
	r.Helper()
	for _, name := range names {
		r.lasts(name, 365, pkiDir+"apiserver.crt", pkiDir+"apiserver-etcd-client.crt", host.AdminConf, kubeconfigOf(kubeadm.Scheduler), kubeconfigOf(kubeadm.ControllerManager))
		r.locked(func() {
			if m := r.machine(name); m.stale() != nil || m.server == nil {
				r.Errorf("on %s, %v have not restarted, or the API server is down", name, m.stale())
			}
		})
	}
}

func (r *rig) certFindings() (found []string) {
	status, err := r.kwiz.Certs(r.Context())
	r.must(err)
	for _, f := range status.Findings {
		found = append(found, f.ID+":"+f.Object)
	}
	return found
}

func TestRenewalTakesOneControlPlaneAtATime(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		old := r.machine("cp2").file(host.AdminConf)
		r.intercept = func(name string, cmd remote.Command, run func() error) error {
			r.locked(func() {
				for _, other := range controlPlanes {
					if m := r.machine(other); other != name && (cmd.Name == "terminate" || cmd.Name == "recertify") && (m.server == nil || m.stale() != nil) {
						r.Errorf("%s ran on %s before %s was done", cmd.Name, name, other)
					}
				}
			})
			return run()
		}
		r.do(renew)
		r.renewed(controlPlanes...)
		r.lasts("w1", 300, host.KubeletConf)
		if !slices.ContainsFunc(slices.Collect(maps.Values(r.machine("cp2").files)), func(kept []byte) bool { return bytes.Equal(kept, old) }) {
			t.Error("the old admin.conf is gone")
		}
	})
}

func TestRenewalOfExpiredCertificates(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.expire()
		if got := r.certFindings(); !slices.Equal(got, strings.Fields("cert-expired:cp1 cert-expired:cp2 cert-expired:cp3 cert-expired:w1")) {
			t.Errorf("certs status finds %v", got)
		}
		if fix := r.plan(on("drain", "w1")).Findings[0].Fix; !strings.Contains(fix, "kwiz certs renew") {
			t.Errorf("a drain advises %q", fix)
		}
		r.do(renew)
		r.renewed(controlPlanes...)
		r.lasts("w1", 365, host.KubeletConf)
		r.lasts("w2", 300, host.KubeletConf)
		r.do(on("drain", "w1"))
	})
}

func TestRenewalOfAnExpiredAdminOnAWorkingCluster(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.do(renew)
		r.put("cp1", host.AdminConf, r.kubeconfig(firstEndpoint, r.ca.Issue(-time.Minute, "admin")))
		before := maps.Clone(r.machine("cp1").readings.ended)
		r.do(renew)
		if r.renewed("cp1"); !maps.Equal(r.machine("cp1").readings.ended, before) {
			t.Error("a component was restarted for admin.conf")
		}
	})
}

func TestRenewalFinishesOneThatRestartedNothing(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.crashIn(renew, "cp2", "terminate")
		if got := r.certFindings(); !slices.Equal(got, []string{"cert-unused:cp2"}) {
			t.Errorf("certs status finds %v", got)
		}
		r.do(renew)
		r.renewed(controlPlanes...)
	})
}

func TestRenewalKeepsToKubeadmsValidity(t *testing.T) {
	for period, days := range map[string]int{"17520h": 730, "720h": 212, "876000h": 3653} {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			text, err := kubeadm.Set(r.api.Get(kube.KubeadmConfig), period, "certificateValidityPeriod")
			r.must(err)
			r.api.Set(kube.KubeadmConfig, text)
			r.start(r.plan(renew), renew, engine.Unattended).Wait()
			r.lasts("cp1", days, pkiDir+"apiserver.crt")
		})
	}
}

func TestRenewalNeedsTheCAsKeyOnAnyOneHost(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		for _, name := range controlPlanes {
			delete(r.machine(name).files, pkiDir+"ca.key")
			delete(r.machine(name).files, pkiDir+"etcd/ca.key")
		}
		r.refuses(renew, "external-ca:cp1, cp2, cp3")
		r.refuses(addSAN("api.example.com"), "external-ca:cp1, cp2, cp3")
		r.put("cp3", pkiDir+"ca.key", r.ca.Key)
		r.do(renew)
		r.renewed(controlPlanes...)
	})
}

func TestRenewalRefusesAnExpiredCA(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		time.Sleep(3660 * day)
		r.refuses(renew, "ca-expired:cp1, cp2, cp3, w1")
	})
}

func TestANodeGetsNoCertificateButItsOwn(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.put("w1", host.KubeletConf, r.kubeconfig(firstEndpoint, r.ca.Issue(-time.Minute, "admin")))
		r.put("w2", host.KubeletConf, r.kubeconfig(firstEndpoint, pki.NewCA().Issue(-time.Minute, "system:node:w2")))
		r.refuses(renew, "cert-unreadable:w1", "external-ca:w2")
		r.run(allowing(renew, "cert-unreadable", "external-ca"), event.Done)
		r.lasts("w1", 0, host.KubeletConf)
		r.lasts("w2", 0, host.KubeletConf)
	})
}

func TestRenewalWithoutOneControlPlane(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.powerOff("cp1")
		r.refuses(renew, "left-behind:cp1")
		r.run(allowing(renew, "left-behind"), event.Done)
		r.renewed("cp2", "cp3")
	})
}

func TestRenewalDoesNotWaitForAControlPlaneThatIsBrokenOtherwise(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.machine("cp1").stopAPIServer()
		r.run(renew, event.Done)
		r.renewed("cp2", "cp3")
		r.lasts("cp1", 365, pkiDir+"apiserver.crt")
	})
}

func TestRenewalEndsNoProcessThatNoKubeletWouldStart(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.machine("cp1").kubelet = noKubelet
		if end := r.run(renew, event.Failed); !strings.Contains(end.Failure.Cause, "the kubelet is not running") || r.machine("cp1").server == nil {
			t.Errorf("it ended with %+v", end.Failure)
		}
	})
}

func TestRenewalSparesTheLastAPIServer(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.once("cp1", "recertify", func(_ remote.Command, run func() error) error {
			r.machine("cp2").stopAPIServer()
			r.machine("cp3").stopAPIServer()
			return run()
		})
		if end := r.run(renew, event.Failed); !strings.Contains(end.Failure.Cause, "no other API server is ready") || r.machine("cp1").server == nil {
			t.Errorf("it ended with %+v", end.Failure)
		}
	})
}

func TestRenewalKeepsOtherRunsAwayWithoutTheAPI(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.expire()
		r.once("cp1", "recertify", func(_ remote.Command, run func() error) error {
			plan, err := r.open("other", t.TempDir(), r.Open).Plan(r.Context(), renew)
			if err != nil || len(plan.Findings) == 0 || plan.Findings[0].ID != "locked" {
				t.Errorf("a second operator finds %+v, %v", plan.Findings, err)
			}
			return run()
		})
		r.do(renew)
	})
}

func TestAddedNamesOutlastAJoinAndARenewal(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		own := r.ca.Issue(100*day, "cp2", "kubernetes", "by-hand.example.com")
		r.put("cp2", pkiDir+"apiserver.crt", own.Certificate)
		r.put("cp2", pkiDir+"apiserver.key", own.Key)
		r.configure("certs: {extraSANs: ['*.apps.example.com']}")
		r.do(addSAN("API.example.com", "2001:DB8:0::1"))
		r.lasts("cp2", 100, pkiDir+"apiserver.crt")
		r.do(addSAN("api.example.com", "2001:db8::1", "new.example.com"))
		r.do(add("cp4", config.ControlPlane))
		r.do(renew)

		want := strings.Fields("api.example.com 2001:db8::1 *.apps.example.com kubernetes.default.svc.cluster.local 10.96.0.1 cp1 cp3 10.77.0.12")
		for name, more := range map[string][]string{"cp1": nil, "cp2": {"by-hand.example.com"}, "cp4": nil} {
			c, err := certs.CertificateIn(r.machine(name).file(pkiDir + "apiserver.crt"))
			if r.must(err); len(x509s.Beyond(x509s.Names(c), append(more, want...))) > 0 {
				t.Errorf("%s has %v", name, x509s.Names(c))
			}
		}
	})
}
