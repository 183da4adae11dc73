//go:build full

package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

const (
	clusterKind = "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
	kubeletKind = "apiVersion: kubelet.config.k8s.io/v1beta1\nkind: KubeletConfiguration\n"
)

// TestConfigApply changes settings of every program, under a client that knows only the floating address.
func TestConfigApply(t *testing.T) {
	layout := lab.Floating.Between(lab.OldVersion, lab.OldVersion)
	layout.Spares = nil
	c := start(t, layout)
	c.subtest("bad-input", badInputChangesNothing)
	c.subtest("max-pods", maxPodsChangesEverywhere)
	c.subtest("one-host", oneHostIsDrainedForItsSetting)
	c.subtest("etcd-and-controllers", etcdAndControllersChange)
	c.subtest("crash-on-last-host", crashRollsBackEveryHost)
	c.subtest("api-server-crashes", apiServerCrashIsRolledBack)
	c.subtest("leader-crashes", leaderCrashIsRolledBack)
	c.subtest("kubelet-crashes", kubeletCrashIsRolledBack)
	c.subtest("killed", killedRunIsAbortedOrResumed)
	c.subtest("view-and-edit", editedConfigIsRolledOut)
	c.subtest("quorum", etcdKeepsItsQuorum)
}

// file saves text on this machine, and returns its path.
func (c cluster) file(text string) string {
	path := filepath.Join(c.TempDir(), "input.yaml")
	c.must(os.WriteFile(path, []byte(text), 0o600))
	return path
}

// gapless runs kwiz under --yes. The API must never be without a write for longer than a failover takes.
func (c cluster) gapless(want int, args ...string) (out string) {
	c.Helper()
	c.must(c.lab.AwaitWeb(c.Context()))
	run := func() { out = c.kwiz(want, append(args, "--yes")...) }
	report, err := probe.During(c.Context(), c.lab, c.controlPlanes(), func() error {
		if c.layout.Floating {
			c.seamless(run)
		} else {
			run()
		}
		return nil
	})
	c.must(err)
	if c.Log(report); report.Outage > longestFailover {
		c.Errorf("no API server took a write for %v, want at most %v", report.Outage, longestFailover)
	}
	return strings.Join(strings.Fields(out), " ")
}

// applies requires a gapless run, after which a second one finds nothing to do and no host has a backup left.
func (c cluster) applies(args ...string) (out string) {
	c.Helper()
	out = c.gapless(exitDone, args...)
	before := c.settings()
	c.wantText(c.kwiz(exitDone, append(args, "--yes")...), "Nothing to do")
	c.wantSettings(before)
	c.wantEverywhere(slices.Collect(maps.Keys(c.nodes())), "ls /var/lib/kwiz/jobs 2>/dev/null | grep -c -e rollout -e trial || true", "0")
	return out
}

// settings is the ConfigMaps, and the hosts' files that come from them.
func (c cluster) settings() string {
	c.Helper()
	all := c.kubectl("get", "configmaps", "--namespace=kube-system", "--output=jsonpath={.items[*].metadata.name}") +
		c.kubectl("get", "configmaps", "kubeadm-config", "kubelet-config", "--namespace=kube-system", "--output=jsonpath={.items[*].data}")
	for _, h := range c.layout.Nodes() {
		all += "\n" + c.ssh(h, "find /etc/kubernetes /var/lib/kubelet/config* /var/lib/kubelet/*.env -type f | sort | xargs sha256sum")
	}
	return all
}

func (c cluster) wantSettings(before string) {
	c.Helper()
	if after := c.settings(); after != before {
		c.Errorf("the settings went from\n%s\nto\n%s", before, after)
	}
}

func (c cluster) wantEverywhere(hosts []lab.Host, script, want string) {
	c.Helper()
	for _, h := range hosts {
		if got := c.ssh(h, script); got != want {
			c.Errorf("on %s, `%s` gives %q, want %q", h, script, got, want)
		}
	}
}

// wantFlag asks the running processes how often they have a flag.
func (c cluster) wantFlag(program, flag string, times int) {
	c.Helper()
	script := fmt.Sprintf(`pid=$(pidof -s %s) && tr '\0' '\n' </proc/$pid/cmdline | { grep -cx -e '%s' || true; }`, program, flag)
	c.wantEverywhere(c.controlPlanes(), script, strconv.Itoa(times))
}

func (c cluster) pids(programs string) (all string) {
	for _, h := range c.layout.Nodes() {
		all += c.ssh(h, "pidof "+programs+" || true") + "\n"
	}
	return all
}

func (c cluster) bootID(h lab.Host) string {
	c.Helper()
	return c.ssh(h, "cat /proc/sys/kernel/random/boot_id")
}

func flagOf(section, name, value string) string {
	return fmt.Sprintf("%s: {extraArgs: [{name: %s, value: %q}]}\n", section, name, value)
}

func badInputChangesNothing(c cluster) {
	before := c.settings()
	for _, bad := range []struct {
		status      int
		text, words string
	}{
		{exitUsage, "kind: [", "line 1: not valid YAML"},
		{exitUsage, clusterKind + "apiServer: {extraArg: []}", `unknown field "apiServer.extraArg"`},
		{exitUsage, kubeletKind + "maxPod: 3", `unknown field "maxPod"`},
		{exitRefused, clusterKind + "networking: {podSubnet: 10.1.0.0/16}", "unsafe-setting · networking.podSubnet"},
		{exitRefused, clusterKind + "etcd: {local: {extraEnvs: [{name: ETCD_FORCE_NEW_CLUSTER, value: 'true'}]}}", "unsafe-setting"},
		{exitRefused, clusterKind + flagOf("apiServer", "no-such", "x"), "unknown flag: --no-such"},
		{exitRefused, clusterKind + flagOf("apiServer", "audit-log-path", "/var/log/audit.log"), "not-mounted"},
		{exitRefused, kubeletKind + "featureGates: {NoSuchGate: true}", "NoSuchGate"},
	} {
		out := c.kwiz(bad.status, "config", "apply", "-f", c.file(bad.text), "--yes")
		if c.wantText(out, bad.words); strings.Count(out, "blocker") > 1 {
			c.Error("there is more than one blocker")
		}
	}
	c.wantSettings(before)
}

func (c cluster) wantMaxPods(want string, hosts ...lab.Host) {
	c.Helper()
	for _, h := range hosts {
		c.kubectl("wait", "node/"+string(h), "--for=jsonpath={.status.capacity.pods}="+want, "--timeout=30s")
	}
}

func maxPodsChangesEverywhere(c cluster) {
	const pods = "--output=jsonpath={.items[*].metadata.uid}"
	processes, web := c.pids("etcd kube-apiserver kube-scheduler containerd"), c.kubectl("get", "pods", pods)
	c.applies("config", "apply", "-f", c.file(kubeletKind+"maxPods: 150"), "--max-unavailable=2")
	c.wantMaxPods("150", c.layout.Nodes()...)
	c.wantText(c.kubectl("get", "configmap", "kubelet-config", "--namespace=kube-system", "--output=yaml"), "maxPods: 150")
	if c.pids("etcd kube-apiserver kube-scheduler containerd") != processes || c.kubectl("get", "pods", pods) != web {
		c.Error("something besides the kubelets was restarted, or pods have moved")
	}
}

func oneHostIsDrainedForItsSetting(c cluster) {
	c.rewriteConfig("name: w1,", `name: w1, kubelet: {maxPods: 99, cpuManagerPolicy: static, reservedSystemCPUs: "0"},`)
	c.wantText(c.kwiz(exitDone, "check", "w1"), "config-drift")
	c.wantText(c.applies("config", "apply"), "Node w1 drained first")
	c.wantMaxPods("99", "w1")
	c.wantMaxPods("150", "w2")
	c.wantText(c.ssh("w1", "cat /var/lib/kubelet/cpu_manager_state"), `"policyName":"static"`)

	c.rewriteConfig(` kubelet: {maxPods: 99, cpuManagerPolicy: static, reservedSystemCPUs: "0"},`, "")
	c.applies("config", "apply")
	c.wantMaxPods("150", "w1")
	c.wantCordoned()
}

func etcdAndControllersChange(c cluster) {
	c.applies("config", "apply", "-f", c.file(clusterKind+
		"etcd: {local: {extraArgs: [{name: quota-backend-bytes, value: '4000000000'}], extraEnvs: [{name: MINE, value: hunter2}]}}\n"+
		flagOf("controllerManager", "terminated-pod-gc-threshold", "77")))
	c.wantFlag("etcd", "--quota-backend-bytes=4000000000", 1)
	c.wantFlag("kube-controller-manager", "--terminated-pod-gc-threshold=77", 1)
	c.wantEverywhere(c.controlPlanes(), "grep -zc MINE=hunter2 /proc/$(pidof -s etcd)/environ", "1")
	c.wantVoters()
	if strings.Contains(c.journals(), "hunter2") {
		c.Error("a journal has the value of a variable")
	}
}

// rollsBackAll requires that a setting passes the checks, fails for a cause, and leaves no trace.
func (c cluster) rollsBackAll(text string, cause ...string) {
	c.Helper()
	before := c.settings()
	out := c.gapless(exitFailed, "config", "apply", "-f", c.file(text))
	for _, words := range cause {
		c.wantText(out, words)
	}
	c.wantSettings(before)
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	c.wantText(c.kwiz(exitDone, "config", "diff"), "No differences")
}

func crashRollsBackEveryHost(c cluster) {
	c.ssh("cp3", "systemd-run --unit=squatter /usr/sbin/sshd -D -o ListenAddress=10.77.0.13:10259")
	defer c.ssh("cp3", "systemctl stop squatter")
	processes := c.pids("etcd kube-apiserver kubelet")
	c.rollsBackAll(clusterKind+flagOf("scheduler", "bind-address", "0.0.0.0"),
		"address already in use", "Roll back cp2", "Roll back cp1")
	c.wantFlag("kube-scheduler", "--bind-address=0.0.0.0", 0)
	if c.pids("etcd kube-apiserver kubelet") != processes {
		c.Error("something besides the schedulers was restarted")
	}
}

func apiServerCrashIsRolledBack(c cluster) {
	c.rollsBackAll(clusterKind+flagOf("apiServer", "bind-address", "10.77.0.99"),
		"keeps crashing", "rolled back", "input.yaml, then run `kwiz resume`")
	c.wantFlag("kube-apiserver", "--bind-address=10.77.0.99", 0)
}

// The controller manager reads this file only once it leads.
func leaderCrashIsRolledBack(c cluster) {
	c.rollsBackAll(clusterKind+flagOf("controllerManager", "cluster-signing-cert-file", "/etc/kubernetes/pki/missing.crt"),
		"kube-controller-manager keeps crashing", "Roll back cp1")
}

func kubeletCrashIsRolledBack(c cluster) {
	c.rollsBackAll(kubeletKind+"address: 10.77.0.99", "kubelet keeps", "rolled back")
}

func killedRunIsAbortedOrResumed(c cluster) {
	before, file := c.settings(), c.file(clusterKind+flagOf("apiServer", "audit-log-maxage", "9"))
	killAtCP2 := func() {
		run := c.launch("config", "apply", "-f", file)
		run.until(event{Type: "log", Step: "control-planes/cp2/apply", Text: "updated " + apiServerManifest})
		run.kill()
	}
	killAtCP2()
	c.gapless(exitDone, "resume", "--abort")
	c.wantSettings(before)
	c.wantFlag("kube-apiserver", "--audit-log-maxage=9", 0)

	killAtCP2()
	c.gapless(exitDone, "resume")
	c.wantFlag("kube-apiserver", "--audit-log-maxage=9", 1)
	c.wantText(c.kubeadmConfig(), "audit-log-maxage")

	// A flag that is deleted from the ConfigMap is no manual edit on the hosts.
	c.replaceInConfigMap("kubeadm-config", "  - name: audit-log-maxage\n    value: \"9\"\n", "")
	c.wantText(c.kwiz(exitDone, "config", "diff", "--json"), `"cause":"pending","diff":["---audit-log-maxage=9"]`)
}

func editedConfigIsRolledOut(c cluster) {
	c.Setenv("KUBE_EDITOR", `sed -i 's/^kind: KubeletConfiguration/&\ncontainerLogMaxFiles: 9/'`)
	c.inWizard("Ready to start", enter, "config", "edit")
	c.wantEverywhere(c.layout.Nodes(), "grep -c 'containerLogMaxFiles: 9' "+kubeletConfigFile, "1")
	view := c.kwiz(exitDone, "config", "view")
	c.wantText(view, "containerLogMaxFiles: 9")
	c.wantText(view, "controlPlaneEndpoint: "+lab.FloatingEndpoint.Address())
}

func etcdKeepsItsQuorum(c cluster) {
	c.ssh("cp3", "kill -STOP $(pidof etcd)")
	defer c.ssh("cp3", "kill -CONT $(pidof etcd)")
	before := c.ssh("cp1", "cat "+etcdManifestFile)
	file := c.file(clusterKind + "etcd: {local: {extraArgs: [{name: snapshot-count, value: '9999'}]}}")
	c.wantText(c.kwiz(exitRefused, "config", "apply", "-f", file, "--yes"), "quorum")
	c.wantEverywhere([]lab.Host{"cp1"}, "cat "+etcdManifestFile, before)
}
