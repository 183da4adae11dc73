//go:build full

package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestPublicReports provokes what operators have reported to other projects. Each test names its report on GitHub.
func TestPublicReports(t *testing.T) {
	c := start(t, lab.Small)
	defer c.configured("timeouts: {join: 40s, ready: 60s, step: 30s}")()
	for _, s := range []step{
		{"broken-apiservice", drainsPastBrokenAPIService},
		{"not-enabled", kubeletIsNotEnabled},
		{"lost-certificate", kubeletWouldNotStartAgain},
		{"cpu-manager", cpuManagerPolicyChanges},
		{"pod-cidrs", podCIDRsRunOut},
		{"loopback-resolver", resolverIsOnLoopback},
		{"masked", kubeletIsMasked},
		{"old-bridge", bridgeHasAnOldAddress},
		{"old-ca", clusterInfoHasAnOldCA},
		{"finalizer", nodeHasAFinalizer},
		{"other-name", hostOverridesItsName},
		{"old-socket", socketAnnotationIsStale},
	} {
		c.subtest(s.name, s.test)
	}
}

// kubernetes/kubernetes#83332
func drainsPastBrokenAPIService(c cluster) {
	c.apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1beta1.metrics.k8s.io}, spec: {
		group: metrics.k8s.io, version: v1beta1, groupPriorityMinimum: 100, versionPriority: 100, insecureSkipTLSVerify: true,
		service: {namespace: kube-system, name: gone}}}`)
	defer c.kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io")
	c.kwiz(exitDone, "drain", "w1", "--yes")
	c.wantDrained("w1")
	c.kwiz(exitDone, "uncordon", "w1", "--yes")
}

// supergiant/control#949
func kubeletIsNotEnabled(c cluster) {
	c.ssh("w1", "systemctl disable kubelet containerd")
	defer c.ssh("w1", "systemctl enable kubelet containerd")
	c.changesNothing(exitRefused, "kubelet is not enabled", "node", "reboot", "w1", "--dry-run")
}

// kubernetes/kubernetes#53288 and #99645: the running kubelet has its certificate only in memory.
func kubeletWouldNotStartAgain(c cluster) {
	c.ssh("w1", "mv /var/lib/kubelet/pki/kubelet-client-current.pem /root")
	defer c.ssh("w1", "mv /root/kubelet-client-current.pem /var/lib/kubelet/pki")
	c.changesNothing(exitRefused, "kubelet-client-current.pem", "node", "reboot", "w1", "--dry-run")
}

// siderolabs/talos#7504: the kubelet does not start with a policy other than that of its checkpoint.
func cpuManagerPolicyChanges(c cluster) {
	defer c.editConfigMap("kubelet-config", "kind: KubeletConfiguration", "cpuManagerPolicy: static\nkubeReserved: {cpu: 100m}")()
	c.changesNothing(exitRefused, "cpu_manager_state", "upgrade", lab.NewVersion, "--dry-run")
}

// kubernetes/kubeadm#2597: the runtime was changed, and kubeadm's note of it was not.
func socketAnnotationIsStale(c cluster) {
	const annotate = "kubeadm.alpha.kubernetes.io/cri-socket=unix:///var/run/"
	c.kubectl("annotate", "--overwrite", "node", "cp1", annotate+"dockershim.sock")
	defer c.kubectl("annotate", "--overwrite", "node", "cp1", annotate+"containerd/containerd.sock")
	c.changesNothing(exitRefused, "dockershim.sock", "upgrade", lab.NewVersion, "--yes")
}

// kubernetes/kubernetes#114560
func podCIDRsRunOut(c cluster) {
	const manifest = " /etc/kubernetes/manifests/kube-controller-manager.yaml"
	c.ssh("cp1", `sed -i 's/^    - kube-controller-manager$/&\n    - --node-cidr-mask-size=16/'`+manifest)
	defer c.ssh("cp1", "sed -i /node-cidr-mask-size/d"+manifest)
	c.changesNothing(exitRefused, "no-pod-cidr", addArgs("w4", "--dry-run")...)
}

// kubernetes/kubeadm#1162: CoreDNS on that node would forward to itself.
func resolverIsOnLoopback(c cluster) {
	c.ssh("w4", "cp /etc/resolv.conf /root; echo 'nameserver 127.0.0.1' >/etc/resolv.conf")
	defer c.ssh("w4", "cat /root/resolv.conf >/etc/resolv.conf")
	c.changesNothing(exitRefused, "loopback-resolver", addArgs("w4", "--dry-run")...)
}

// joinsAndLeaves removes w4 however its join has gone, so that the next test has the host.
func (c cluster) joinsAndLeaves() {
	c.Helper()
	defer func() {
		if _, isNode := c.nodes()["w4"]; isNode {
			c.kwiz(exitDone, "node", "remove", "w4", "--yes")
		}
	}()
	c.wantNoWarning(c.kwiz(exitDone, addArgs("w4", "--yes")...))
	c.wantJoined("w4")
}

// SUSE/skuba#161
func kubeletIsMasked(c cluster) {
	c.ssh("w4", "systemctl mask kubelet")
	c.joinsAndLeaves()
}

// deckhouse/deckhouse#1793: kubeadm reset leaves the bridge, and the node gets another pod CIDR the next time.
func bridgeHasAnOldAddress(c cluster) {
	c.ssh("w4", "ip link delete cni0 || true; ip link add cni0 type bridge; ip address add 10.244.99.1/24 dev cni0")
	c.joinsAndLeaves()
}

// kubernetes/kubernetes#131080: the CA was replaced everywhere but in cluster-info.
func clusterInfoHasAnOldCA(c cluster) {
	patch := func(data string) {
		c.kubectl("patch", "configmap", "cluster-info", "--namespace=kube-public", "--type=merge", `--patch={"data":`+data+"}")
	}
	data := c.kubectl("get", "configmap", "cluster-info", "--namespace=kube-public", "--output=jsonpath={.data}")
	old := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.selfSigned("10.77.0.11").Certificate[0]})
	patch(regexp.MustCompile(`(authority-data: )[\w+/=]+`).ReplaceAllString(data, "${1}"+base64.StdEncoding.EncodeToString(old)))
	defer patch(data)
	c.joinsAndLeaves()
}

// rancher/rke2#1568
func nodeHasAFinalizer(c cluster) {
	c.kubectl("patch", "node", "w2", `--patch={"metadata": {"finalizers": ["lab.invalid/held"]}}`)
	out, err := c.tryKwiz("node", "remove", "w2", "--yes")
	if err == nil || !strings.Contains(out, "lab.invalid/held") {
		c.Errorf("kwiz does not fail on the finalizer: %v", err)
	}
	c.kubectl("patch", "node", "w2", "--type=merge", `--patch={"metadata": {"finalizers": null}}`)
	c.kwiz(exitDone, "node", "remove", "w2", "--yes")
	c.wantRemoved("w2")
}

// kubernetes/kubernetes#48617: the kubelet would ask for a Node that its certificate is not for.
func hostOverridesItsName(c cluster) {
	c.ssh("w4", "echo KUBELET_EXTRA_ARGS=--hostname-override=w4.novalocal >/etc/default/kubelet")
	c.wantText(c.kwiz(exitRefused, addArgs("w4", "--yes")...), "--hostname-override=w4.novalocal")
	if nodes := c.kubectl("get", "nodes", "--output=name"); strings.Contains(nodes, "w4") {
		c.Errorf("the nodes are %s", nodes)
	}
}
