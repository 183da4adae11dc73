//go:build full

package e2e

import (
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestVerify breaks the pod network of one node, and then the DNS of all.
func TestVerify(t *testing.T) {
	c := start(t, lab.Small)
	c.subtest("healthy", everyNodePasses)
	c.subtest("broken-cni", brokenCNITakesNoWorkload)
	c.subtest("roll-stops", failureStopsTheRoll)
	c.subtest("no-dns", clusterLacksDNS)
}

func (c cluster) wantNoWarning(out string) {
	c.Helper()
	if strings.Contains(out, "cluster-fails") || strings.Contains(out, "not-verified") {
		c.Error("kwiz has not seen every test pass")
	}
}

func everyNodePasses(c cluster) {
	before := c.state()
	out := c.kwiz(exitDone, "node", "verify", "cp1", "w1", "w2")
	c.wantNoWarning(out)
	if passed := strings.Count(out, " passed"); passed != 3*5 {
		c.Errorf("%d tests have passed, want five on each node", passed)
	}
	c.wantState(before)
	c.wantNothingLeft()
}

// brokenCNITakesNoWorkload on a host whose CNI configuration names a plugin that it lacks, which a Node does not show.
func brokenCNITakesNoWorkload(c cluster) {
	const conflist = " /etc/cni/net.d/10-lab.conflist"
	c.apply(`{apiVersion: v1, kind: Pod, metadata: {name: waiting}, spec: {terminationGracePeriodSeconds: 0,
		nodeSelector: {kubernetes.io/hostname: w4}, containers: [{name: web, image: "` + lab.WebImage + `"}]}}`)
	c.ssh("w4", "sed -i s/host-local/missing-ipam/"+conflist)
	out := c.kwiz(exitFailed, addArgs("w4", "--yes")...)
	c.wantText(out, "a pod does not start")
	c.wantText(out, "missing-ipam")
	c.wantCordoned("w4")
	if node := c.kubectl("get", "pod", "waiting", "--output=jsonpath={.spec.nodeName}"); node != "" || !c.nodes()["w4"].Ready {
		c.Errorf("the pod is on %q, and w4 is %+v", node, c.nodes()["w4"])
	}

	c.ssh("w4", "sed -i s/missing-ipam/host-local/"+conflist)
	c.wantNoWarning(c.kwiz(exitDone, "resume", "--yes"))
	c.wantJoined("w4")
	c.kubectl("wait", "pod/waiting", "--for=condition=Ready", "--timeout=2m")
	c.ssh("w4", "! grep kwiz /var/lib/kubelet/kubeadm-flags.env")
	c.kubectl("delete", "pod", "waiting")
	c.kwiz(exitDone, "node", "remove", "w4", "--yes")
}

// failureStopsTheRoll has w1 come back from a reboot with a firewall that rejects what its pods send.
func failureStopsTheRoll(c cluster) {
	const unit = "/etc/systemd/system/kubelet.service.d/reject.conf"
	c.must(c.lab.WriteFile(c.Context(), "w1", unit, "[Service]\nExecStartPre=iptables-legacy -I FORWARD -i cni0 -j REJECT\n"))
	boot := c.bootID("w2")
	out := c.kwiz(exitFailed, "node", "reboot", "w1", "w2", "--yes")
	c.wantText(out, "a pod cannot reach a pod on another node")
	c.wantText(out, "w1 stays cordoned")
	c.wantCordoned("w1")
	if c.bootID("w2") != boot {
		c.Error("w2 was rebooted too")
	}

	c.ssh("w1", "rm "+unit+"; systemctl daemon-reload; iptables-legacy -D FORWARD -i cni0 -j REJECT")
	c.kwiz(exitDone, "node", "verify", "w1") // which must not come between resume and the reboot
	c.kwiz(exitDone, "resume", "--yes")
	c.wantCordoned()
	if c.bootID("w2") == boot {
		c.Error("w2 was not rebooted")
	}
}

func clusterLacksDNS(c cluster) {
	c.kubectl("scale", "--namespace=kube-system", "deployment/coredns", "--replicas=0")
	c.kubectl("wait", "--namespace=kube-system", "pods", "--selector=k8s-app=kube-dns", "--for=delete", "--timeout=2m")
	c.wantText(c.kwiz(exitDone, "node", "verify", "w1"), "warning cluster-fails: DNS does not work in a pod")
}
