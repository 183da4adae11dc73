//go:build full

package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// TestBalanced starts two minors back, with haproxy for its endpoint.
func TestBalanced(t *testing.T) {
	start(t, lab.Balanced).inTurn([]step{
		{"broken-image-is-rolled-back", brokenImageIsRolledBack},
		{"two-minors-in-one-command", twoMinorsInOneCommand},
		{"rolling-reboot", rollingReboot},
	})
}

// brokenImageIsRolledBack has a next API server that crashes when it is to serve.
func brokenImageIsRolledBack(c cluster) {
	const image = "registry.k8s.io/kube-apiserver:" + lab.OldVersion
	c.must(c.lab.PublishScript(c.Context(), image, image, `grep -q eth0 /proc/net/dev || exec "$0.real" "$@"; echo broken >&2; exit 1`))
	c.wantText(c.kwiz(exitFailed, "upgrade", lab.NewVersion, "--yes"), "rolled back to the old control plane")

	c.must(c.lab.AwaitHealthy(c.Context(), c.layout, c.layout.Nodes()))
	for _, h := range c.layout.ControlPlanes {
		c.wantAPIServer(h, lab.OlderVersion)
	}
	c.ssh("cp1", "! ps -C kubelet -o args= | grep /run/kwiz")
	c.wantText(c.kubectl("get", "configmap", "kubeadm-config", "--namespace=kube-system", "--output=yaml"), "kubernetesVersion: "+lab.OlderVersion)
	c.wantVoters()
	c.wantNothingLeft()
	c.must(c.lab.Republish(image))
	c.must(c.lab.Forget(c.Context(), image, c.layout.ControlPlanes...))
}

func twoMinorsInOneCommand(c cluster) {
	c.changesNothing(exitDone, lab.OlderVersion+" → "+lab.OldVersion+" → "+lab.NewVersion, "upgrade", lab.NewVersion, "--dry-run")
	report, err := probe.During(c.Context(), c.lab, []lab.Host{lab.Balancer}, func() error {
		_, err := c.tryKwiz("upgrade", lab.NewVersion, "--canary=3s", "--max-unavailable=2", "--yes")
		return err
	})
	c.Log("through haproxy:", report)
	if c.must(err); report.Outage > longestOutage || report.FewestReady < fewestReady {
		c.Errorf("want an outage of at most %v, and %d replicas at the least", longestOutage, fewestReady)
	}
	c.wantUpgraded()
	c.wantCordoned()
	c.wantNothingLeft()
}

func rollingReboot(c cluster) {
	bootID := func(h lab.Host) string {
		return c.kubectl("get", "node", string(h), "--output=jsonpath={.status.nodeInfo.bootID}")
	}
	before := map[lab.Host]string{}
	for _, h := range c.layout.Nodes() {
		before[h] = bootID(h)
	}
	checked := c.TempDir() + "/checked"
	c.must(os.WriteFile(c.lab.Config(), []byte(c.config()+`hooks: {health: 'echo "$KWIZ_NODE" >>`+checked+"'}\n"), 0o600))

	syscall.Sync() // else the first host to go down flushes the whole machine's disk, and stalls every member
	c.harmless(func() error {
		_, err := c.tryKwiz("node", "reboot", "-l", "kubernetes.io/os=linux", "--run", "echo patched >>/root/patches", "--yes")
		return err
	})
	for h, node := range c.nodes() {
		if patches := c.ssh(h, "cat /root/patches"); !node.Ready || bootID(h) == before[h] || patches != "patched" {
			c.Errorf("%s is %+v, with the patches %q; its boot was %s and is %s", h, node, patches, before[h], bootID(h))
		}
	}
	if order, _ := os.ReadFile(checked); strings.Join(strings.Fields(string(order)), " ") != "cp1 cp2 cp3 w1 w2 w3" {
		c.Errorf("the health command ran for %q", order)
	}
	c.wantVoters()
	c.wantCordoned()
	c.wantNothingLeft()
	c.wantServices()
}
