//go:build full

package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// TestRollback goes to the newest minor, whose kubeadm takes a quorum for health. First that minor's programs refuse
// settings; then one part after another is broken, in a way that shows only once it runs for real.
func TestRollback(t *testing.T) {
	layout := lab.HA.Between(lab.NewerVersion, lab.NewestVersion)
	layout.Workers, layout.Spares = layout.Workers[:2], nil
	start(t, layout).inTurn([]step{
		{"settings-are-refused", settingsAreRefused},
		{"broken-etcd", brokenEtcd}, // first, since a member that works stays new
		{"broken-controller-manager", brokenControllerManager},
		{"broken-kube-proxy", brokenKubeProxy},
		{"broken-kubelet", brokenKubelet},
	})
}

// editConfigMap puts more lines after one in a ConfigMap of kubeadm's, until the returned function is called.
func (c cluster) editConfigMap(name, line, more string) (undo func()) {
	return c.replaceInConfigMap(name, line, line+"\n"+more)
}

func (c cluster) replaceInConfigMap(name, old, replacement string) (undo func()) {
	c.Helper()
	before := c.kubectl("get", "configmap", name, "--namespace=kube-system", "--output=jsonpath={.data}")
	write := func(data string) {
		c.kubectl("patch", "configmap", name, "--namespace=kube-system", "--type=merge", `--patch={"data":`+data+"}")
	}
	quoted := func(text string) string {
		encoded, _ := json.Marshal(text) // a string cannot fail
		return strings.Trim(string(encoded), `"`)
	}
	if !strings.Contains(before, quoted(old)) {
		c.Fatalf("%s lacks %q: %s", name, old, before)
	}
	write(strings.Replace(before, quoted(old), quoted(replacement), 1))
	return func() { write(before) }
}

func settingsAreRefused(c cluster) {
	refuses := func(flag string, want ...string) {
		c.Helper()
		before := c.state()
		out := strings.Join(strings.Fields(c.kwiz(exitRefused, "upgrade", lab.NewestVersion, flag)), " ")
		for _, words := range want {
			c.wantText(out, words)
		}
		c.wantState(before)
	}
	const inKubeadmConfig = " in the ConfigMap kube-system/kubeadm-config"

	undo := c.editConfigMap("kubeadm-config", "kind: ClusterConfiguration", "featureGates: {PublicKeysECDSA: false}")
	refuses("--dry-run", "kubeadm "+lab.NewestVersion+" refuses PublicKeysECDSA"+inKubeadmConfig)
	undo()
	if left := c.ssh("cp1", "ls -d /var/cache/kwiz* /var/lib/kwiz/downloads/* /run/kwiz-* 2>/dev/null || true"); left != "" {
		c.Errorf("the dry run has left:\n%s", left)
	}

	undo = c.replaceInConfigMap("kubeadm-config", "apiServer: {}", "apiServer: {extraArgs: [{name: runtime-config, value: batch/v1beta9=true}]}")
	c.replaceInConfigMap("kubeadm-config", "controllerManager: {}", "controllerManager: {extraArgs: [{name: pod-eviction-timeout, value: 1m}]}")
	c.replaceInConfigMap("kubeadm-config", "scheduler: {}", "scheduler: {extraArgs: [{name: feature-gates, value: 'First=true,Second=true'}]}")
	c.editConfigMap("kubeadm-config", "  local:", "    extraArgs: [{name: experimental-compact-hash-check-enabled, value: 'true'}]")
	const flags = "/var/lib/kubelet/kubeadm-flags.env"
	c.ssh("w2", "sed -i.before 's/=\"/&--storage-driver-db=x --boot-id-file=y /' "+flags)
	refuses("--yes",
		"kube-apiserver "+lab.NewestVersion+" refuses batch/v1beta9"+inKubeadmConfig,
		"kube-controller-manager "+lab.NewestVersion+" refuses pod-eviction-timeout"+inKubeadmConfig,
		"refuses First"+inKubeadmConfig, "refuses Second"+inKubeadmConfig,
		"refuses experimental-compact-hash-check-enabled"+inKubeadmConfig,
		"w2 kubelet "+lab.NewestVersion+" refuses boot-id-file in "+flags, "refuses storage-driver-db in "+flags)
	undo()
	c.ssh("w2", "mv "+flags+".before "+flags)

	c.must(c.lab.PublishEtcd(c.Context(), "3.5.36-0", lab.OldEtcd))
	undo = c.editConfigMap("kubeadm-config", "  local:", "    imageTag: 3.5.36-0")
	refuses("--yes", "etcd 3.5.36-0, which etcd.local.imageTag"+inKubeadmConfig+" pins, does not start")
	undo()
}

// breakImage has the newest release's image of a component crash in a pod, until the returned function is called.
func (c cluster) breakImage(component string) (repair func()) {
	c.Helper()
	images, err := c.lab.KubeadmImages(c.Context(), lab.NewestVersion)
	c.must(err)
	image := images[component]
	c.must(c.lab.PublishScript(c.Context(), image, image,
		`grep -q eth0 /proc/net/dev || exec "$0.real" "$@"; echo "panic: broken for the test" >&2; exit 2`))
	c.must(c.lab.Forget(c.Context(), image, c.layout.Nodes()...))
	return func() {
		c.must(c.lab.Republish(image))
		c.must(c.lab.Forget(c.Context(), image, c.layout.Nodes()...))
	}
}

// rollsBack runs the upgrade until a step fails, which it must do sooner than kubeadm would have given up.
func (c cluster) rollsBack(stepPath string, cause ...string) {
	c.Helper()
	const longest = 2 * time.Minute // with the rollback
	var began time.Time
	var last string
	var err error
	c.losesNoWrite(c.layout.ControlPlanes, longestOutage, func() {
		run := c.launch("upgrade", lab.NewestVersion)
		run.until(event{Type: "step.start", Step: stepPath})
		began = time.Now()
		last, err = run.end()
	})
	c.wantExit(exitFailed, err)
	took := time.Since(began)
	if c.Logf("RESULT: %s failed and was rolled back in %v", stepPath, took); took > longest {
		c.Errorf("want at most %v", longest)
	}
	for _, words := range append(cause, "rolled back to") {
		c.wantText(last, words)
	}
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	c.wantVoters()
	c.wantCordoned()
	c.wantNothingLeft()
}

func brokenControllerManager(c cluster) {
	defer c.breakImage("kube-controller-manager")()
	c.rollsBack("control-planes/cp1/static-pods", "kube-controller-manager keeps crashing: broken for the test")
	c.wantAPIServer("cp1", lab.NewerVersion)
	c.wantText(c.kubeadmConfig(), "kubernetesVersion: "+lab.NewerVersion)
}

func brokenEtcd(c cluster) {
	defer c.breakImage("etcd")()
	c.rollsBack("control-planes/cp1/static-pods", "etcd keeps crashing: broken for the test")
	c.wantEtcd("3.6.", c.layout.ControlPlanes...)
}

func brokenKubeProxy(c cluster) {
	defer c.breakImage("kube-proxy")()
	c.rollsBack("addons/kwiz/addons", "kube-proxy keeps crashing")
	c.wantText(c.kubectl("get", "--namespace=kube-system", "daemonset/kube-proxy", "--output=wide"), "kube-proxy:"+lab.NewerVersion)
	c.wantEtcd("3.7.", c.layout.ControlPlanes...)
	c.wantServices()
}

// brokenKubelet first fails on a control plane, then on a worker.
func brokenKubelet(c cluster) {
	failsOn := func(h lab.Host, stepPath string) {
		restore, err := c.lab.Substitute(lab.NewestVersion, "kubelet", `#!/bin/sh
			[ "$1" != --version ] || exec echo Kubernetes `+lab.NewestVersion+`
			grep -q eth0 /proc/net/dev || exit 0
			echo "panic: broken for the test" >&2; exit 2`)
		c.must(err)
		const files = "sha256sum /usr/local/bin/kubelet /var/lib/kubelet/kubeadm-flags.env"
		before := c.ssh(h, files)
		c.rollsBack(stepPath, "kubelet keeps crashing: broken for the test")
		if node, after := c.nodes()[h], c.ssh(h, files); node.Version != lab.NewerVersion || after != before {
			c.Errorf("%s is %+v, and its files went from\n%s\nto\n%s", h, node, before, after)
		}
		c.ssh(h, "systemctl is-active kubelet")
		c.must(restore())
	}
	failsOn("cp2", "control-plane-kubelets/cp2/restart-kubelet")
	c.kwiz(exitDone, "upgrade", lab.NewestVersion, "--nodes", "w1", "--yes")
	failsOn("w2", "workers/w2/restart-kubelet")
	c.kwiz(exitDone, "resume", "--yes")

	c.wantUpgraded()
	c.wantKubeadmsAddons(lab.NewestVersion)
	c.wantCordoned()
	c.wantNothingLeft()
	c.wantServices()
}
