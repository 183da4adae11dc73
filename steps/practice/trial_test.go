package practice

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

const fiveNodes = "cp1 cp2 cp3 w1 w2"

func (r *rig) failsWith(end event.Event, words ...string) {
	r.Helper()
	for _, want := range words {
		if end.Failure == nil || !strings.Contains(end.Failure.Cause, want) {
			r.Fatalf("the failure is %+v, want %q in its cause", end.Failure, want)
		}
	}
}

// crashLoop has a component's pod on a host crash for as long as its image has the tag.
func (r *rig) crashLoop(name, component, tag string) {
	var restarts atomic.Int32
	m := r.machine(name)
	isBroken := func() bool { return kubeadm.Tag(m.staticPod(component).Image) == tag }
	r.intercept = func(on string, cmd remote.Command, run func() error) error {
		switch {
		case on != name:
		case cmd.Name == "pod-logs" && isBroken() && slices.Contains(cmd.Args, component):
			_, err := fmt.Fprintf(cmd.Stdout, "/var/log/pods/new/%s/%d.log\n", component, restarts.Add(1))
			return err
		case cmd.Name == "read" && strings.HasSuffix(cmd.Args[0], ".log"):
			log := base64.StdEncoding.EncodeToString([]byte("2026-01-02T15:04:05Z stderr F panic: no such luck\n"))
			_, err := fmt.Fprintf(cmd.Stdout, "file %s %s\n", log, cmd.Args[0])
			return err
		case cmd.Name == "job", cmd.Name == "place":
			defer func() {
				if isBroken() && component == kubeadm.Etcd {
					r.etcd.Stop(name)
				} else if isBroken() {
					m.stopAPIServer()
				}
			}()
		}
		return run()
	}
}

func (r *rig) heal() { r.once("", "", nil) }

func TestACrashingComponentIsRolledBackWithinSeconds(t *testing.T) {
	for component, tag := range map[string]string{kubeadm.APIServer: "v1.34.3", kubeadm.Etcd: "3.7.6-0"} {
		t.Run(component, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				before, began := r.machine("cp2").staticPod(component).Image, time.Now()
				r.crashLoop("cp2", component, tag)
				r.failsWith(r.run(upgrade("v1.34.3"), event.Failed), component+" keeps crashing: no such luck", "rolled back")
				if now := r.machine("cp2").staticPod(component).Image; now != before || time.Since(began) > time.Minute {
					r.Errorf("after %v, cp2 has %s, want %s", time.Since(began), now, before)
				}
				r.has(fiveNodes, allControlPlanes, "")
				r.at("v1.33.4", "cp3")

				r.heal()
				r.do(upgrade("v1.34.3"))
				r.at("v1.34.3", fiveNodes)
			})
		})
	}
}

func TestAnEtcdUpgradeRollsBackAMemberThatCrashes(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.crashLoop("cp2", kubeadm.Etcd, "3.7.6-0")
		r.failsWith(r.run(etcdUpgrade("3.7.6"), event.Failed), "etcd keeps crashing", "rolled back")
		if got := r.machine("cp2").staticPod(kubeadm.Etcd).Version().String(); got != "v3.7.4" {
			r.Errorf("cp2 has etcd %s", got)
		}
		r.heal()
		r.do(etcdUpgrade("3.7.6"))
	})
}

func TestAnAPIServerIsStoppedAheadOfItsMember(t *testing.T) {
	for _, request := range []op.Request{upgrade("v1.34.3"), etcdUpgrade("3.7.6")} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			listening := map[string]bool{}
			r.intercept = func(on string, cmd remote.Command, run func() error) error {
				m := r.machine(on)
				r.locked(func() {
					isNewKubelet := cmd.Name == "restart-kubelet" && m.programs[binDir+"kubelet"] != m.kubelet
					if isNewKubelet && on[0] == 'c' || cmd.Name == "place" && cmd.Args[0] == host.ManifestOf(kubeadm.Etcd) {
						listening[on] = listening[on] || m.server != nil
					}
				})
				return run()
			}
			r.do(request)
			// The clients of cp1, which is the endpoint, have nowhere else to go.
			if want := map[string]bool{"cp1": true, "cp2": false, "cp3": false}; !maps.Equal(listening, want) {
				r.Errorf("as etcd restarted, the API servers that listened were %v, want %v", listening, want)
			}
			r.has(fiveNodes, allControlPlanes, "")
		})
	}
}

func TestAnAPIServerComesBackIfItsMemberCannotBeReplaced(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.once("cp2", "place", failWith(1, "No space left on device"))
		r.run(etcdUpgrade("3.7.6"), event.Failed)
		if !r.machine("cp2").staticPod(kubeadm.APIServer).Exists() {
			r.Error("cp2's API server was left stopped")
		}
	})
}

// breakKubelet has a host's kubelet crash for as long as it is not the old one.
func (r *rig) breakKubelet(name string) {
	m := r.machine(name)
	r.intercept = func(on string, cmd remote.Command, run func() error) error {
		switch {
		case on != name || m.program(binDir+"kubelet") == startVersion:
		case cmd.Name == "restart-kubelet":
			return nil
		case cmd.Name == "deaths":
			_, err := io.WriteString(cmd.Stdout, strings.Repeat("panic: no such luck\n", 3))
			return err
		}
		return run()
	}
}

func TestAKubeletThatCrashesIsRolledBack(t *testing.T) {
	for name, next := range map[string]string{"cp2": "cp3", "w1": "w2"} {
		t.Run(name, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				r.breakKubelet(name)
				r.failsWith(r.run(upgrade("v1.34.3"), event.Failed), "kubelet keeps crashing: no such luck", "rolled back")
				for _, name := range []string{name, next} {
					if got := r.machine(name).program(binDir + "kubelet"); got != startVersion {
						r.Errorf("%s has the kubelet %s", name, got)
					}
				}
				r.has(fiveNodes, allControlPlanes, "")

				r.heal()
				r.do(upgrade("v1.34.3"))
				r.at("v1.34.3", fiveNodes)
			})
		})
	}
}

func TestARetryInstallsTheKubeletAgain(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.breakKubelet("w1")
		request := upgrade("v1.34.3")
		run := r.start(r.plan(request), request, engine.Attended)
		prompt := r.await(run, func(e event.Event) bool { return e.Type == event.Prompt })
		r.heal()
		r.must(run.Answer(prompt.Seq, event.Retry, "ops"))
		r.ends(run, event.Done)
		r.at("v1.34.3", fiveNodes)
	})
}

func TestAnAddonThatCrashesIsRolledBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		const broken = "images.invalid/kube-proxy:v1.34.3"
		before := r.api.Addon("kube-proxy")
		r.api.SetCrashing(broken, true)
		r.failsWith(r.run(upgrade("v1.34.3"), event.Failed), "kube-proxy keeps crashing", "rolled back")
		if got := r.api.Addon("kube-proxy"); got != before {
			r.Errorf("kube-proxy has the image %s", got)
		}
		r.at("v1.33.4", "w1 w2")

		r.api.SetCrashing(broken, false)
		r.do(upgrade("v1.34.3"))
		if got := r.api.Addon("kube-proxy"); got != broken {
			r.Errorf("after the next run, kube-proxy has the image %s", got)
		}
	})
}

func TestAnAddonWithAPodThatWasNotReadyIsStillVerified(t *testing.T) {
	const next = "images.invalid/kube-proxy:v1.34.3"
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.DegradeAddons("w2", false)
		r.api.SetCrashing(next, true)
		r.failsWith(r.run(upgrade("v1.34.3"), event.Failed), "kube-proxy keeps crashing", "rolled back")
		r.api.SetCrashing(next, false)
		r.do(upgrade("v1.34.3")) // w2's pod still crashes, as it did before
		if got := r.api.Addon("kube-proxy"); got != next {
			r.Errorf("kube-proxy has the image %s", got)
		}
	})
}

func TestARolloutThatAnOldFailureHoldsUpIsAWarning(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.DegradeAddons("w2", true)
		request := upgrade("v1.34.3")
		run := r.start(r.plan(request), request, engine.Unattended)
		r.await(run, func(e event.Event) bool { return strings.Contains(e.Text, "not-verified: kube-system/kube-proxy") })
		r.ends(run, event.Done)
	})
}

// refuseSetting has a program of some version on the hosts fail for as long as its settings have a feature gate.
func (r *rig) refuseSetting(hosts, program, gate string) {
	r.intercept = func(on string, cmd remote.Command, run func() error) error {
		if cmd.Name != "try" || !strings.Contains(hosts, on) {
			return run()
		}
		settings, err := io.ReadAll(cmd.Stdin)
		answer := "status 0\n"
		if bytes.Contains(settings, []byte(program)) && bytes.Contains(settings, []byte(gate)) {
			answer = "status 2\noutput panic: unrecognized feature gate: " + gate + "\n"
		}
		_, _ = io.WriteString(cmd.Stdout, answer)
		return err
	}
}

func TestASettingThatALaterHopRefusesStopsTheFirst(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.Set(kube.KubeletConfig, []byte("featureGates: {OldGate: true}\n"))
		r.refuseSetting(fiveNodes, "v1.35.1/kubelet", "OldGate")
		request := upgrade("v1.35.1")
		r.refuses(request, "setting-refused:cp1")
		const want = "kubelet v1.35.1 refuses OldGate in the ConfigMap kube-system/kubelet-config"
		if got := fmt.Sprint(r.plan(request).Findings); !strings.Contains(got, want) {
			r.Errorf("the findings are %s, want %q", got, want)
		}
		r.run(upgrade("v1.34.3"), event.Done)
	})
}

func TestASettingThatOneHostRefusesStopsTheRunBeforeAnyChange(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.api.Set(kube.KubeletConfig, []byte("featureGates: {OldGate: true}\n"))
		r.refuseSetting("w2", "v1.35.1/kubelet", "OldGate")
		r.failsWith(r.run(upgrade("v1.35.1"), event.Refused), "w2: kubelet v1.35.1 refuses OldGate", "setting-refused")
		if got := r.machine("cp1").program(binDir + "kubeadm"); got != startVersion {
			r.Errorf("cp1 has kubeadm %s", got)
		}
		r.run(upgrade("v1.35.1", "setting-refused"), event.Done)
		r.at("v1.35.1", fiveNodes)
	})
}

func TestADryRunShowsTheVersionsAndKeepsNoDownload(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		request := with(upgrade("v1.35.1"), "--nodes", "w1")
		request.DryRun = true
		var got []string
		for _, v := range r.plan(request).Preview.Versions[:5] {
			got = append(got, fmt.Sprint(v.Component, ": ", v.From, " → ", v.To))
		}
		want := []string{
			"Kubernetes: v1.33.4 → v1.35.1", "kubelet: v1.33.4 → v1.33.4, v1.35.1", "etcd: v3.7.4 → v3.7.6",
			"CoreDNS: v1.12.0 → v1.12.2", "kube-proxy: v1.33.4 → v1.35.1",
		}
		if !slices.Equal(got, want) {
			r.Errorf("got  %q\nwant %q", got, want)
		}
		r.locked(func() {
			if left := r.machine("cp1").paths("/var"); len(left) > 2 { // etcd's data, and the kubelet's configuration
				r.Errorf("cp1 has %v", left)
			}
		})
	})
}

func TestAWorkerWhoseKubeletIsAheadIsFinished(t *testing.T) {
	for _, target := range []string{"v1.34.3", "v1.35.1"} {
		t.Run(target, func(t *testing.T) {
			virtually(t, Options{Workers: 2}, func(r *rig) {
				w2 := r.machine("w2")
				r.locked(func() {
					for _, name := range []string{"kubeadm", "kubelet", "kubectl"} {
						w2.programs[binDir+name] = release.Reported(target)
					}
					w2.kubelet = release.Reported(target)
				})
				w2.report()
				request := upgrade("v1.35.1")
				if got := fmt.Sprint(r.plan(request).Findings); !strings.Contains(got, "kubelet-skew") {
					r.Errorf("the findings are %s", got)
				}

				// The run that finishes w2 finds the control planes at its version already.
				r.once("w2", "job", failWith(1, "error: timed out"))
				r.run(request, event.Failed)
				ran := false
				r.once("w2", "job", func(_ remote.Command, run func() error) error { ran = true; return run() })
				if r.do(request); !ran {
					r.Error("kubeadm upgrade node never ran on w2")
				}
				r.at("v1.35.1", fiveNodes)
			})
		})
	}
}

func TestOnlyKwizsOwnPinOfEtcdEnds(t *testing.T) {
	pin := func(r *rig) string { c, _ := r.clusterConfig(); return c.EtcdTag }
	t.Run("kwiz's", func(t *testing.T) {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			r.do(etcdUpgrade("3.7.6"))
			if r.do(upgrade("v1.33.5")); pin(r) != "3.7.6-0" {
				r.Errorf("where kubeadm's etcd is older, the pin became %q", pin(r))
			}
			if r.do(upgrade("v1.34.3")); pin(r) != "" || len(r.api.Get(kube.EtcdPins)) > 0 {
				r.Errorf("where kubeadm's etcd is as new, the pin is %q", pin(r))
			}
		})
	})
	t.Run("the operator's", func(t *testing.T) {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			pinned, err := kubeadm.SetEtcdTag(r.api.Get(kube.KubeadmConfig), "3.7.4-0")
			r.must(err)
			r.api.Set(kube.KubeadmConfig, pinned)
			r.do(etcdUpgrade("3.7.5"))
			if r.do(upgrade("v1.34.3")); pin(r) != "3.7.5-0" {
				r.Errorf("the pin became %q", pin(r))
			}
		})
	})
}
