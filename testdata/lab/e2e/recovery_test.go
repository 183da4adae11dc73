//go:build full

package e2e

import (
	"maps"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestUpgradeOutlivesKwiz kills an upgrade while the endpoint's API server restarts, while another is stopped, while
// kubeadm runs and in a drain, and cuts its connection once.
func TestUpgradeOutlivesKwiz(t *testing.T) {
	c := start(t, lab.HA)
	servers := c.kubeletServers()
	const kubeadmAtWork = "kubeadm upgrade to finish"

	c.harmless(func() error {
		run := c.launch("upgrade", lab.NewVersion, "--ticket", "T1234")
		run.until(event{Type: "step.start", Step: "control-planes/cp1/detour"})
		colleague := c.kwiz(exitRefused, "drain", "w1", "--yes", "--state-dir", t.TempDir())
		for _, words := range []string{"root@", "upgrade", "T1234"} {
			c.wantText(colleague, words)
		}

		run.until(event{Type: "log", Step: "control-planes/cp1/static-pods", Text: "closed its watches"})
		run.kill()
		run = c.launch("resume")

		run.until(event{Type: "log", Step: "control-planes/cp2/static-pods", Text: "closed its watches"})
		run.kill()
		c.ssh("cp2", "test -e /etc/kubernetes/kwiz-parked/kube-apiserver.yaml")
		run = c.launch("resume")

		run.until(starts("control-planes/cp2/static-pods"))
		letGo := c.holdKubeadm("cp2")
		run.kill()
		run = c.launch("resume")
		run.untilSays(kubeadmAtWork)
		letGo()

		run.until(starts("control-planes/cp3/static-pods"))
		letGo = c.holdKubeadm("cp3")
		c.cutSSH("cp3")
		run.until(event{Type: "step.retry", Step: "control-planes/cp3/upgrade"})
		run.untilSays(kubeadmAtWork)
		letGo()

		run.until(event{Type: "progress", Step: "workers/w1/evict"})
		run.kill()
		if !c.nodes()["w1"].Cordoned {
			t.Error("w1 is not cordoned")
		}
		return c.launch("resume").wait()
	})

	c.wantUpgraded()
	c.wantCordoned()
	c.wantNothingLeft()
	if got := c.kubeletServers(); !maps.Equal(got, servers) {
		t.Errorf("the kubelets use %v, want %v as before", got, servers)
	}
	c.changesNothing(exitDone, "Nothing to do", "resume", "--yes")
}

// TestOnlyAPIServerOutlivesKwiz kills an upgrade between the old API server and the new one.
func TestOnlyAPIServerOutlivesKwiz(t *testing.T) {
	c := start(t, lab.Layout{ControlPlanes: []lab.Host{"cp1"}})
	run := c.launch("upgrade", lab.NewVersion)
	run.until(event{Type: "log", Step: "control-planes/cp1/static-pods", Text: "closed its watches"})
	run.kill()

	c.awaitEndpoint()
	c.wantText(c.kubectl("get", "--raw", "/version"), lab.NewVersion)
	c.kwiz(exitDone, "resume", "--yes")
	c.wantUpgraded()
	c.wantNothingLeft()
}

// holdKubeadm waits for h's kubeadm upgrade node and suspends it, since it would end within seconds.
// The returned function lets it go on, once kwiz has had the time to start a second one and has not.
func (c cluster) holdKubeadm(h lab.Host) (letGo func()) {
	c.Helper()
	const held, list = " -f '^[^ ]*kubeadm upgrade node --etcd-upgrade'", "pgrep -f '^[^ ]*kubeadm upgrade'"
	before := c.ssh(h, "timeout 300 sh <<\"END\"\nuntil pkill -STOP"+held+"; do sleep 0.1; done\nEND\n"+list)
	return func() {
		c.Helper()
		if after := c.ssh(h, "sleep 3; "+list+"; pkill -CONT"+held); after != before || strings.Contains(after, "\n") {
			c.Errorf("%s's kubeadm was process %q, and is %q", h, before, after)
		}
	}
}

// cutSSH ends every connection to h but the one that does it.
func (c cluster) cutSSH(h lab.Host) {
	c.Helper()
	c.ssh(h, `kill -KILL $(pgrep -P "$(systemctl show ssh -p MainPID --value)" | grep -vx "$PPID")`)
}
