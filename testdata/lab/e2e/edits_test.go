//go:build full

package e2e

import (
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

const (
	apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	etcdManifestFile  = "/etc/kubernetes/manifests/etcd.yaml"
	schedulerManifest = "/etc/kubernetes/manifests/kube-scheduler.yaml"
	kubeletConfigFile = "/var/lib/kubelet/config.yaml"
	kubeletFlagsFile  = "/var/lib/kubelet/kubeadm-flags.env"
)

// TestUpgradeKeepsEdits upgrades a cluster in which all that kubeadm owns has been edited by hand.
func TestUpgradeKeepsEdits(t *testing.T) {
	layout := lab.Small
	layout.Spares = nil
	c := start(t, layout)
	c.subtest("stock", stockClusterHasNoEdits)
	c.subtest("no-kubelet-config", upgradeNeedsKubeletConfig)
	c.subtest("rehearsal", rehearsalRefuses)
	c.subtest("cannot-be-kept", editCannotBeKept)
	c.subtest("upgrade", editsOutlastUpgrade)
	c.subtest("renew", renewalRestartsConsumer)
}

// kubeadmsFiles has the name, the time and the content of each.
func (c cluster) kubeadmsFiles() (all string) {
	for _, h := range c.layout.Nodes() {
		all += c.ssh(h, `find /etc/kubernetes /var/lib/kubelet/*.* -printf '%p %T@\n' | sort
			cat /var/lib/kubelet/*.yaml /var/lib/kubelet/*.env; ls -d /run/kwiz-re* /var/lib/kwiz/drift.json 2>/dev/null || true`)
	}
	return all
}

// refusesUpgrade requires some words, and the cluster and its hosts as they were.
func (c cluster) refusesUpgrade(words ...string) {
	c.Helper()
	state, files := c.state(), c.kubeadmsFiles()
	out := strings.Join(strings.Fields(c.kwiz(exitRefused, "upgrade", lab.NewVersion, "--yes")), " ")
	for _, want := range words {
		c.wantText(out, want)
	}
	c.wantState(state)
	if after := c.kubeadmsFiles(); after != files {
		c.Errorf("the hosts' files went from\n%s\nto\n%s", files, after)
	}
}

func stockClusterHasNoEdits(c cluster) {
	state, files := c.state(), c.kubeadmsFiles()
	out := c.kwiz(exitDone, "upgrade", lab.NewVersion, "--dry-run")
	c.wantStock(out)
	c.wantText(out, "not-rehearsed")
	c.wantState(state)
	if after := c.kubeadmsFiles(); after != files {
		c.Errorf("the dry run took the hosts' files from\n%s\nto\n%s", files, after)
	}
}

func upgradeNeedsKubeletConfig(c cluster) {
	const kubectl = "kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace=kube-system "
	c.ssh("cp1", kubectl+"get configmap kubelet-config -o yaml >/root/saved.yaml && "+kubectl+"delete configmap kubelet-config")
	defer c.ssh("cp1", "sed '/resourceVersion:/d' /root/saved.yaml | "+kubectl+"create -f -")
	c.refusesUpgrade("missing-configmap", "kubelet-config")
}

// rehearsalRefuses breaks what only kubeadm needs, on the node whose turn would come last.
func rehearsalRefuses(c cluster) {
	c.ssh("w2", "sed -i.saved 's|client-key: .*|client-key: /missing|' /etc/kubernetes/kubelet.conf")
	defer c.ssh("w2", "mv /etc/kubernetes/kubelet.conf.saved /etc/kubernetes/kubelet.conf")
	c.refusesUpgrade("rehearsal-failed", "w2")
}

func editCannotBeKept(c cluster) {
	c.ssh("w1", "cp -p "+kubeletConfigFile+" /root; echo 'featureGates: {NoSuchGate: true}' >>"+kubeletConfigFile)
	defer c.ssh("w1", "cp -p /root/config.yaml "+kubeletConfigFile)
	c.refusesUpgrade("kubelet-edited", "- featureGates.NoSuchGate: true")
}

// borrower is a static pod that mounts admin.conf as kube-vip does.
const borrower = `---
{apiVersion: v1, kind: Pod, metadata: {name: borrower, namespace: kube-system}, spec: {
  containers: [{name: borrower, image: ` + lab.WebImage + `, volumeMounts: [{name: admin, mountPath: /admin.conf}]}],
  volumes: [{name: admin, hostPath: {path: /etc/kubernetes/admin.conf}}]}}`

func (c cluster) editEverything() {
	c.replaceInConfigMap("kubeadm-config", "controllerManager: {}",
		"controllerManager: {extraArgs: [{name: terminated-pod-gc-threshold, value: '77'}]}")
	c.editConfigMap("kubelet-config", "kind: KubeletConfiguration", "containerLogMaxFiles: 7\nserverTLSBootstrap: true")
	c.replaceInConfigMap("coredns", "forward . /etc/resolv.conf", "forward . 10.77.0.1")
	c.kubectl("set", "resources", "deployment/coredns", "--namespace=kube-system", "--limits=memory=300Mi")
	c.kubectl("set", "env", "daemonset/kube-proxy", "--namespace=kube-system", "MINE=yes")
	c.kubectl("label", "configmap", "kubeadm-config", "--namespace=kube-system", "mine=yes")
	c.kubectl("delete", "clusterrolebinding", "kubeadm:node-autoapprove-bootstrap")
	c.kubectl("patch", "rolebinding", "kubeadm:bootstrap-signer-clusterinfo", "--namespace=kube-public", "--type=json",
		`--patch=[{"op":"replace","path":"/subjects/0/name","value":"mine"}]`)
	c.kubectl("rollout", "status", "deployment/coredns", "--namespace=kube-system", "--timeout=2m")
	c.kubectl("rollout", "status", "daemonset/kube-proxy", "--namespace=kube-system", "--timeout=2m")

	c.ssh("w1", "echo 'maxPods: 222' >>"+kubeletConfigFile+`
		sed -i 's/"$/ --max-open-files 5000"/' `+kubeletFlagsFile+"; echo '# mine' >>"+kubeletFlagsFile)
	c.must(c.lab.WriteFile(c.Context(), "cp1", "/etc/kubernetes/manifests/borrower.yaml", borrower))
	c.ssh("cp1", "echo 'maxPods: 111' >>"+kubeletConfigFile+`
		printf '%s\n' 'apiVersion: kubeadm.k8s.io/v1beta4' 'kind: ClusterConfiguration' \
			'kubernetesVersion: `+lab.OldVersion+`' 'certificateValidityPeriod: 43800h' >/root/long.yaml
		kubeadm certs renew front-proxy-client --config /root/long.yaml
		mkdir -p /var/log/audit
		edit() { sed "$2" "$1" >/root/edited && mv /root/edited "$1"; }
		edit `+schedulerManifest+` 's/--bind-address=127.0.0.1/--bind-address=0.0.0.0/; s/cpu: 100m/cpu: 123m/'
		edit `+etcdManifestFile+` 's/^    - etcd$/&\n    - --quota-backend-bytes=4000000000/'
		edit `+apiServerManifest+` '/--enable-admission-plugins/d
			s/^    - kube-apiserver$/&\n    - --audit-log-maxage=9/
			s/^    image: .*/&\n    env: [{name: MINE, value: hunter2}]/
			s/failureThreshold: 8$/failureThreshold: 18/
			s|^    volumeMounts:|&\n    - {name: audit, mountPath: /var/log/audit}|
			s|^  volumes:|&\n  - {name: audit, hostPath: {path: /var/log/audit}}|'
		until for flag in audit-log-maxag[e] quota-backend-byte[s]; do grep -qsa "$flag" /proc/[0-9]*/cmdline || echo no; done |
			{ ! grep -q no; }; do sleep 1; done`)
	c.awaitEndpoint()
	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
}

func editsOutlastUpgrade(c cluster) {
	c.editEverything()
	const serials = "cd /etc/kubernetes/pki; sha256sum front-proxy-client.crt apiserver.crt"
	certificates := strings.Split(strings.TrimSpace(c.ssh("cp1", serials)), "\n")

	// The API server has no way to its own kubelet meanwhile.
	const rule = "INPUT -p tcp --dport 10250 -j REJECT --reject-with tcp-reset"
	c.ssh("cp1", "iptables -I "+rule)
	out := c.kwiz(exitDone, "upgrade", lab.NewVersion, "--yes", "--allow=verify-failed")
	c.ssh("cp1", "iptables -D "+rule)
	if strings.Count(out, "warning verify-failed") != 1 {
		c.Error("cp1, and no other node, should fail a test")
	}
	c.kubectl("get", "--raw=/api/v1/nodes/w1/proxy/healthz") // which takes its new serving certificate
	for _, words := range []string{"change-pending", "+ --terminated-pod-gc-threshold=77", "edits-kept", "+ maxPods: 222", "addon-kept"} {
		c.wantText(out, words)
	}
	if strings.Contains(out, "hunter2") || strings.Contains(out, "containerRuntimeEndpoint") {
		c.Error("the output has a variable's value, or an edit that nobody made")
	}
	c.wantUpgraded()

	has := func(text string, wanted ...string) {
		c.Helper()
		for _, want := range wanted {
			if absent, isAbsent := strings.CutPrefix(want, "!"); strings.Contains(text, absent) == isAbsent {
				c.Errorf("want %q in\n%s", want, text)
			}
		}
	}
	file := func(h lab.Host, name string) string { return c.ssh(h, "cat "+name) }
	object := func(args ...string) string {
		return c.kubectl(append([]string{"get", "--output=yaml", "--namespace=kube-system"}, args...)...)
	}
	has(file("cp1", apiServerManifest), "--audit-log-maxage=9", "hunter2", "failureThreshold: 18", "mountPath: /var/log/audit",
		" path: /var/log/audit", "!--enable-admission-plugins", "!kwiz")
	has(file("cp1", schedulerManifest), "--bind-address=0.0.0.0", "cpu: 123m", "!--bind-address=127.0.0.1")
	has(file("cp1", etcdManifestFile), "--quota-backend-bytes=4000000000")
	has(file("cp1", "/etc/kubernetes/manifests/kube-controller-manager.yaml"), "--terminated-pod-gc-threshold=77")
	has(file("cp1", kubeletConfigFile), "maxPods: 111", "containerLogMaxFiles: 7")
	has(file("w2", kubeletConfigFile), "!maxPods", "containerLogMaxFiles: 7")
	has(file("w1", kubeletFlagsFile), "--max-open-files 5000", "# mine", "!pod-infra-container-image")
	has(c.kubectl("get", "node", "w1", "--output=jsonpath={.status.capacity.pods}"), "222")
	has(c.ssh("cp1", serials), certificates[0], "!"+certificates[1])

	images, err := c.lab.KubeadmImages(c.Context(), lab.NewVersion)
	c.must(err)
	has(object("deployment/coredns"), "memory: 300Mi", images["coredns"])
	has(object("configmap/coredns"), "forward . 10.77.0.1")
	has(object("daemonset/kube-proxy"), "name: MINE", "kube-proxy:"+lab.NewVersion)
	has(object("configmap/kubeadm-config"), "mine:", "kubernetesVersion: "+lab.NewVersion)
	has(object("clusterrolebindings", "--output=name"), "!kubeadm:node-autoapprove-bootstrap", "kubeadm:kubelet-bootstrap")
	has(object("rolebinding/kubeadm:bootstrap-signer-clusterinfo", "--namespace=kube-public"), "name: mine", "!system:anonymous")
	c.wantBorrowerFresh()
	c.wantServices()
}

// wantBorrowerFresh requires that it has started since admin.conf changed, and sees the file as it is now.
func (c cluster) wantBorrowerFresh() {
	c.Helper()
	c.ssh("cp1", `process=$(dirname "$(grep -ls ' /admin.conf ' /proc/[0-9]*/mountinfo | head -n 1)")
		cmp "$process/root/admin.conf" /etc/kubernetes/admin.conf &&
		[ "$(stat -c %W "$(ls -t /var/log/pods/*_borrower-*/*/*.log | head -n 1)")" -ge "$(stat -c %Y /etc/kubernetes/admin.conf)" ]`)
}

func renewalRestartsConsumer(c cluster) {
	c.ssh("cp1", "test -f /etc/kubernetes/manifests/borrower.yaml")
	c.replaceInConfigMap("kubeadm-config", "certificateValidityPeriod: 8760h0m0s", "certificateValidityPeriod: 17520h0m0s")
	c.kwiz(exitDone, "certs", "renew", "--yes")
	c.wantBorrowerFresh()
	c.wantText(c.kwiz(exitDone, "certs", "renew", "--yes"), "Nothing to do")
}

// TestUpgradeWithoutKubeProxy has lost the DaemonSet and kept its ConfigMap, as after a move to Cilium.
func TestUpgradeWithoutKubeProxy(t *testing.T) {
	layout := lab.Small
	layout.Spares = nil
	c := start(t, layout)
	c.kubectl("delete", "daemonset", "kube-proxy", "--namespace=kube-system", "--cascade=foreground")
	c.wantText(c.kwiz(exitDone, "upgrade", lab.NewVersion, "--nodes=cp1", "--yes"), "kwiz does not reinstall it")
	c.wantAPIServer("cp1", lab.NewVersion)
	if found := c.kubectl("get", "daemonset", "kube-proxy", "--namespace=kube-system", "--ignore-not-found"); found != "" {
		c.Errorf("kube-proxy is back: %s", found)
	}
}
