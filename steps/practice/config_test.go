package practice

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/encryption"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/op"
)

const (
	clusterKind     = "kind: ClusterConfiguration\n"
	apiFlag         = clusterKind + "apiServer: {extraArgs: [{name: audit-log-maxage, value: '9'}]}\n"
	etcdSection     = "etcd: {local: {extraArgs: [{name: quota-backend-bytes, value: '4000000000'}]}}\n"
	etcdFlag        = clusterKind + etcdSection
	maxPods         = "kind: KubeletConfiguration\nmaxPods: 150\n"
	drainingSetting = "kind: KubeletConfiguration\ncpuManagerPolicy: static\n"
)

// changes saves a file for -f.
func (r *rig) changes(text string) string {
	r.writeLocal("changes.yaml", text)
	return filepath.Join(r.dir, "changes.yaml")
}

func (r *rig) applying(text string, flags ...string) op.Request {
	return on("config apply", append(flags, "-f", r.changes(text))...)
}

var settingsFile = regexp.MustCompile(`^/(etc/kubernetes/(manifests|kwiz-patches|enc)/|var/lib/kubelet/config|` +
	`var/lib/kwiz/(pending|jobs/(trial-)?(rollout|containerd))|etc/containerd/.*before-2)`)

// settings is the files that a rollout or a new containerd may change, and the programs that have not read theirs.
// The world's lock must be held.
func (m *machine) settings() (text string) {
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		if settingsFile.MatchString(name) && name != host.ManifestOf(kubeadm.Etcd) { // that has ports of this process
			text += fmt.Sprintf("%s on %s: %q\n", name, m.name, clientURL.ReplaceAll(m.files[name], nil))
		}
	}
	etcd := kubeadm.ParseStaticPod(kubeadm.Etcd, m.files[host.ManifestOf(kubeadm.Etcd)])
	for program, file := range map[string]string{"kubelet": host.KubeletConfig, kubeadm.APIServer: encryptionFile} {
		if m.readings.changed[file] > m.readings.started[program] && m.files[file] != nil {
			return text + "a program has not read its file\n"
		}
	}
	return fmt.Sprint(text, etcd.Flag("quota-backend-bytes"), prepare.IsForContainerd1(m.files[containerdConfig]))
}

var clientURL = regexp.MustCompile(`--etcd-servers=\S+`)

func (r *rig) wantFlagOn(component, flag, want string, hosts ...string) {
	r.Helper()
	for _, name := range hosts {
		if got := r.machine(name).staticPod(component).Flag(flag); got != want {
			r.Errorf("%s on %s has --%s=%s, want %q", component, name, flag, got, want)
		}
	}
}

// restarts counts those of each program since the start, on all hosts.
func (r *rig) restarts() map[string]int {
	counts := map[string]int{}
	r.locked(func() {
		for _, m := range r.machines {
			for program, n := range m.readings.ended {
				counts[program] += n
			}
		}
	})
	return counts
}

func (r *rig) wantRestarts(before map[string]int, want string) {
	r.Helper()
	now := r.restarts()
	for program := range now {
		now[program] -= before[program]
	}
	maps.DeleteFunc(now, func(_ string, n int) bool { return n == 0 })
	if got := fmt.Sprint(now); got != "map["+want+"]" {
		r.Errorf("the restarts are %s, want %s", got, want)
	}
}

func (r *rig) addFlagByHand(name, component, flag string) {
	text := string(r.machine(name).file(host.ManifestOf(component)))
	r.put(name, host.ManifestOf(component), []byte(strings.Replace(text, "    image:", "    - "+flag+"\n    image:", 1)))
}

func (r *rig) appendByHand(name, line string) {
	r.put(name, host.KubeletConfig, append(slices.Clone(r.machine(name).file(host.KubeletConfig)), line+"\n"...))
}

// editByHand makes edits that all hosts share, and edits of one host's own.
func (r *rig) editByHand() {
	for _, name := range controlPlanes {
		r.addFlagByHand(name, kubeadm.Scheduler, "--v=2")
	}
	r.addFlagByHand("cp2", kubeadm.ControllerManager, "--v=4")
	for name := range r.api.Snapshot().Nodes {
		r.appendByHand(name, "containerLogMaxFiles: 7")
	}
	r.appendByHand("w1", "maxPods: 222")
}

func (r *rig) drift() string {
	r.Helper()
	drift, err := r.kwiz.Drift(r.Context(), "")
	r.must(err)
	return strings.Trim(fmt.Sprint(drift.Differences, drift.Findings), "[] ")
}

func findingIDs(plan engine.Plan) string {
	return strings.Join(lists.Distinct(lists.Map(plan.Findings, func(f event.Finding) string { return f.ID })), " ")
}

func TestOnlyWhatChangesIsRestarted(t *testing.T) {
	for text, want := range map[string]string{
		apiFlag: "kube-apiserver:3",
		maxPods: "kubelet:6",
		clusterKind + "scheduler: {extraEnvs: [{name: A, value: b}]}": "kube-scheduler:3",
		clusterKind + "certificateValidityPeriod: 100h":               "",
	} {
		virtually(t, Options{Workers: 3}, func(r *rig) {
			before := r.restarts()
			r.do(r.applying(text))
			r.wantRestarts(before, want)
			if drift, evicted := r.drift(), 12-r.api.Snapshot().FewestReady; drift != "" || evicted > 0 {
				t.Errorf("after %q, %d pods were evicted, and the drift is %s", text, evicted, drift)
			}
		})
	}
}

func TestAStaticPodWithoutAStatusIsJudgedByItsProcessAndProbe(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		m := r.machine("cp2")
		r.locked(func() { m.losesStatus = true })
		r.do(r.applying(apiFlag))
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "9", controlPlanes...)
	})
}

func TestNodesAreDrainedOnlyWhereTheSettingNeedsIt(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		for text, want := range map[string]string{
			maxPods: "", drainingSetting: allSix, "kind: KubeletConfiguration\nmaxPods: 4": "w1 w2 w3",
		} {
			var drained []string
			for _, stage := range r.plan(r.applying(text)).Stages {
				for _, lane := range stage.Lanes {
					if slices.ContainsFunc(lane.Steps, func(s engine.Step) bool { return s.ID == "evict" }) {
						drained = append(drained, lane.Host)
					}
				}
			}
			if slices.Sort(drained); strings.Join(drained, " ") != want {
				t.Errorf("%q drains %v, want [%s]", text, drained, want)
			}
		}
	})
}

// failWrites has a host refuse every new content of a file that has the text.
func (r *rig) failWrites(name, text string) {
	r.intercept = func(on string, cmd remote.Command, run func() error) error {
		if input, canPeek := cmd.Stdin.(*bytes.Reader); canPeek && on == name && cmd.Name == "place" {
			content := make([]byte, input.Len())
			if _, _ = input.ReadAt(content, 0); bytes.Contains(content, []byte(text)) {
				return failWith(1, "No space left on device")(cmd, run)
			}
		}
		return run()
	}
}

func TestAHostThatFailsRollsBackAllBeforeIt(t *testing.T) {
	for _, name := range strings.Fields(allSix) {
		virtually(t, Options{Workers: 3}, func(r *rig) {
			before := r.state()
			r.failWrites(name, "maxPods")
			r.run(r.applying(apiFlag+etcdSection+"---\n"+maxPods), event.Failed)
			if after := r.state(); after != before {
				t.Errorf("after a failure on %s, the cluster has\n%s", name, linesNotIn(after, before))
			}
		})
	}
}

func TestAbortRollsBackWhereverTheRunWasKilled(t *testing.T) {
	for _, point := range []string{"control-planes/cp2/apply", "cp3:place", "workers/w2/apply", "configmaps/kwiz/update-kubelet-config"} {
		virtually(t, Options{Workers: 2}, func(r *rig) {
			before := r.state()
			r.killAt("config apply -f "+r.changes(apiFlag+"---\n"+maxPods), point)
			r.run(with(resume, "--abort"), event.Done)
			if after := r.state(); after != before {
				t.Errorf("after a kill at %s, the cluster has\n%s", point, linesNotIn(after, before))
			}
		})
	}
}

func TestARollbackLeavesAFileThatHasChangedSince(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.killAt("config apply -f "+r.changes(apiFlag), "control-planes/cp3/apply")
		r.addFlagByHand("cp2", kubeadm.APIServer, "--v=2")
		if end := r.run(with(resume, "--abort"), event.Failed); !strings.Contains(fmt.Sprint(end.Failure), "has changed since") {
			t.Errorf("the run ends with %+v", end)
		}
		r.wantFlagOn(kubeadm.APIServer, "v", "2", "cp2")
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "", "cp1", "cp3")
	})
}

func TestManualEditsStayUnlessTheRequestIsAboutThem(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.editByHand()
		r.addFlagByHand("cp3", kubeadm.APIServer, "--audit-log-maxage=1")
		r.addFlagByHand("cp3", kubeadm.APIServer, "--v=5")
		r.do(r.applying(apiFlag + "---\n" + maxPods))
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "9", controlPlanes...)
		r.wantFlagOn(kubeadm.APIServer, "v", "5", "cp3")
		if config := string(r.machine("w1").file(host.KubeletConfig)); !strings.Contains(config, "maxPods: 150") ||
			!strings.Contains(config, "containerLogMaxFiles: 7") {
			t.Errorf("w1 has\n%s", config)
		}

		r.addFlagByHand("cp1", kubeadm.APIServer, "--audit-log-maxage=2")
		r.run(on("config apply"), event.Already)
		r.do(r.applying(apiFlag)) // although the ConfigMap has this value already
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "9", "cp1")
		r.do(on("config apply", "--discard-edits"))
		if drift := r.drift(); drift != "" {
			t.Errorf("the drift is %s", drift)
		}
	})
}

func TestAChangeInTheConfigMapIsRolledOutAndSoIsItsRemoval(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		stock := r.api.Get(kube.KubeadmConfig)
		r.api.Set(kube.KubeadmConfig, append(slices.Clone(stock), strings.TrimPrefix(apiFlag, clusterKind)...))
		findings, err := r.kwiz.Check(r.Context())
		if r.must(err); !slices.ContainsFunc(findings, func(f event.Finding) bool { return f.ID == "config-drift" }) {
			t.Errorf("check finds %v", findings)
		}
		r.run(r.applying("kind: KubeletConfiguration"), event.Already) // which is not about the control planes
		r.do(on("config apply"))
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "9", controlPlanes...)
		r.api.Set(kube.KubeadmConfig, stock)
		r.do(on("config apply"))
		r.wantFlagOn(kubeadm.APIServer, "audit-log-maxage", "", controlPlanes...)
	})
}

func TestWhatCannotBeChangedSafelyIsRefusedByName(t *testing.T) {
	flag := func(section, name string) string {
		return clusterKind + section + ": {extraArgs: [{name: " + name + ", value: /x}]}"
	}
	virtually(t, Options{Workers: 1}, func(r *rig) {
		for text, want := range map[string]string{
			clusterKind + "networking: {serviceSubnet: 10.0.0.0/8}": "networking.serviceSubnet",
			clusterKind + "kubernetesVersion: v1.34.3":              "kubernetesVersion",
			clusterKind + "controlPlaneEndpoint: null":              "controlPlaneEndpoint",
			flag("apiServer", "etcd-prefix"):                        "--etcd-prefix",
			flag("controllerManager", "cluster-cidr"):               "--cluster-cidr",
			"kind: KubeletConfiguration\ncgroupDriver: cgroupfs":    "cgroupDriver",

			clusterKind + "etcd: {local: {extraEnvs: [{name: ETCD_FORCE_NEW_CLUSTER, value: 'true'}]}}": "env[ETCD_FORCE_NEW_CLUSTER]",
		} {
			r.refuses(allowing(r.applying(text), "unsafe-setting"), "unsafe-setting:"+want)
		}
		r.refuses(r.applying(flag("apiServer", "audit-log-path")), "not-mounted:cp1, cp2, cp3")
	})
}

func TestACopiedFileRestartsItsReadersAndReachesNewControlPlanes(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		copying := func(text string) op.Request {
			r.writeLocal("policy", text)
			return r.applying(clusterKind+"scheduler: {extraVolumes: [{name: a, hostPath: /etc/a, mountPath: /a}]}",
				"--file="+r.dir+"/policy:/etc/a/policy", "--file="+r.dir+"/policy:/opt/b/unnamed")
		}
		r.do(copying("one"))
		before := r.restarts()
		r.do(copying("two"))
		r.wantRestarts(before, "kube-scheduler:3")
		r.do(add("cp4", config.ControlPlane))
		if m := r.machine("cp4"); string(m.file("/etc/a/policy"))+string(m.file("/opt/b/unnamed")) != "twotwo" {
			t.Error("cp4 lacks a file")
		}
	})
}

func TestTheKubeletsBackOffDoesNotProlongARestart(t *testing.T) {
	virtually(t, Options{Workers: 1}, func(r *rig) {
		r.do(r.encrypting(firstKey, identity))
		r.once("cp2", "terminate", func(remote.Command, func() error) error {
			r.machine("cp2").stopAPIServer()
			r.locked(func() { r.machine("cp2").readings.backingOff = true })
			return nil
		})
		r.do(r.encrypting(firstKey))
	})
}

func TestAdoptedEditsAreNoFindingOfTheNextUpgrade(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.editByHand()
		before := r.restarts()
		r.do(on("config adopt"))
		r.wantRestarts(before, "")
		r.addFlagByHand("cp2", kubeadm.ControllerManager, "--profiling=false")
		r.do(on("config adopt"))
		if ids := findingIDs(r.plan(upgrade("v1.33.5"))); ids != "" || r.drift() != "" {
			t.Errorf("the upgrade finds %q, and the drift is %q", ids, r.drift())
		}
		r.do(upgrade("v1.33.5"))
		r.wantFlagOn(kubeadm.Scheduler, "v", "2", controlPlanes...)
		r.wantFlagOn(kubeadm.ControllerManager, "v", "4", "cp2")
		r.wantFlagOn(kubeadm.ControllerManager, "v", "", "cp1", "cp3")
		if stored := string(r.api.Get(kube.KubeletConfig)); !strings.Contains(stored, "containerLogMaxFiles") ||
			strings.Contains(stored, "maxPods") || !bytes.Contains(r.machine("w1").file(host.KubeletConfig), []byte("222")) {
			t.Errorf("kubelet-config is\n%s", stored)
		}
	})
}

const (
	encryptionFile = "/etc/kubernetes/enc/config.yaml"
	identity       = "{identity: {}}"
	firstKey       = "{aescbc: {keys: [{name: first, secret: b25l}]}}"
	secondKey      = "{aescbc: {keys: [{name: second, secret: dHdv}]}}"
)

func (r *rig) encrypting(providers ...string) op.Request {
	r.writeLocal("enc.yaml", "kind: EncryptionConfiguration\n"+
		"resources: [{resources: [secrets], providers: ["+strings.Join(providers, ", ")+"]}]\n")
	return r.applying(clusterKind+"apiServer:\n"+
		"  extraArgs: [{name: encryption-provider-config, value: "+encryptionFile+"}]\n"+
		"  extraVolumes: [{name: enc, hostPath: /etc/kubernetes/enc, mountPath: /etc/kubernetes/enc, readOnly: true}]\n",
		"--file="+r.dir+"/enc.yaml:"+encryptionFile)
}

// TestEveryAPIServerCanReadWhatAnyHasWritten looks after every script, also while a failure is rolled back.
func TestEveryAPIServerCanReadWhatAnyHasWritten(t *testing.T) {
	for _, failing := range []string{"nowhere", "cp1", "cp3"} {
		virtually(t, Options{Workers: 1}, func(r *rig) {
			var writers []encryption.Config
			check := func() {
				var all []encryption.Config
				for _, name := range controlPlanes {
					m, text := r.machine(name), []byte(nil)
					if m.staticPod(kubeadm.APIServer).Flag("encryption-provider-config") != "" {
						text = m.file(encryptionFile)
					}
					config, _ := encryption.Parse(text)
					all = append(all, config)
				}
				r.mu.Lock()
				defer r.mu.Unlock()
				writers = append(writers[:min(len(writers), 3)], all...)
				for _, reader := range all {
					if slices.ContainsFunc(writers, func(writer encryption.Config) bool { return !reader.Reads(writer) }) {
						t.Errorf("with a failure on %s, an API server cannot read what another writes", failing)
					}
				}
			}
			r.failWrites(failing, "[{aescbc") // only the operator's own text has that
			fail := r.intercept
			r.intercept = func(on string, cmd remote.Command, run func() error) error {
				defer check()
				return fail(on, cmd, run)
			}
			if failing != "nowhere" {
				r.run(r.encrypting(firstKey, identity), event.Failed)
				r.intercept = nil
			}
			r.do(r.encrypting(firstKey, identity))
			r.refuses(r.encrypting(secondKey, identity), "key-in-use:encryption at rest")
			r.do(r.encrypting(secondKey, firstKey, identity))
		})
	}
}

func TestTheEndpointMovesAndARollbackMovesItBack(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		r.refuses(on("endpoint set", "10.77.0.99"), "endpoint-down:cp1, cp2, cp3, w1, w2")
		before := r.references()
		r.failWrites("w2", Balancer)
		r.run(on("endpoint set", Balancer), event.Failed)
		if after := r.references(); fmt.Sprint(after) != fmt.Sprint(before) {
			t.Errorf("the kubeconfigs went from %v to %v", before, after)
		}
		r.intercept = nil
		r.do(on("endpoint set", Balancer))
		for _, text := range [][]byte{
			r.machine("w1").file(host.KubeletConf), r.machine("cp1").file(host.AdminConf), r.machine("cp2").file(host.KubeletConf),
			r.api.Get(kube.KubeadmConfig), r.api.Get(kube.ClusterInfo), []byte(r.api.Snapshot().ProxyConfig),
		} {
			if !bytes.Contains(text, []byte(Balancer+":6443")) {
				t.Errorf("the old endpoint is still in\n%.200s", text)
			}
		}
		r.do(add("w4"))
	})
}

func (r *rig) finds(request op.Request, want string) {
	r.Helper()
	findings := r.plan(request).Findings
	if !slices.ContainsFunc(findings, func(f event.Finding) bool { return f.ID+":"+f.Object == want }) {
		r.Errorf("%s: want %s in %+v", request.Args(), want, findings)
	}
}

func TestWhatAChangeDoesNotReachIsAFinding(t *testing.T) {
	virtually(t, Options{Workers: 2}, func(r *rig) {
		text, err := os.ReadFile(r.config.Path)
		r.must(err)
		r.writeLocal("kwiz.yaml", strings.Replace(string(text), "name: w2,", "name: w2, kubelet: {maxPods: 20},", 1))
		r.finds(r.applying(maxPods), "setting-overridden:w2")
		r.addFlagByHand("cp2", kubeadm.ControllerManager, "--node-cidr-mask-size=25")
		r.finds(on("config adopt"), "not-adopted:cp2")
	})
}

func TestKubespraysVariableIsNamed(t *testing.T) {
	virtually(t, Options{Workers: 3}, func(r *rig) {
		r.spray()
		r.finds(r.applying(maxPods), "kubespray-reverts:kubelet_max_pods")
		r.finds(r.applying(clusterKind+"scheduler: {extraArgs: [{name: v, value: '2'}]}"),
			"kubespray-reverts:kube_kubeadm_scheduler_extra_args")
	})
}
