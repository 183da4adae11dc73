//go:build full

package e2e

import (
	"maps"
	"strings"
	"testing"

	"kwiz/testdata/lab"
)

// TestUpgradeOutlivesKwiz kills an upgrade twice and cuts its connection once.
func TestUpgradeOutlivesKwiz(t *testing.T) {
	c := start(t, lab.HA)
	servers := c.kubeletServers()
	kubeadmAtWork := func(h lab.Host) event {
		return event{Type: "log", Step: "control-planes/" + string(h) + "/upgrade", Text: "[upgrade/staticpods]"}
	}

	c.harmless(func() error {
		run := c.launch("upgrade", lab.NewVersion, "--ticket", "T1234")
		run.until(event{Type: "step.start", Step: "control-planes/cp1/detour"})
		colleague := c.kwiz(exitRefused, "drain", "w1", "--yes", "--state-dir", t.TempDir())
		for _, words := range []string{"root@", "upgrade", "T1234"} {
			c.wantText(colleague, words)
		}

		run.until(kubeadmAtWork("cp2"))
		followed := c.sameKubeadm("cp2")
		run.kill()
		run = c.launch("resume")
		run.until(kubeadmAtWork("cp2"))
		followed()

		run.until(kubeadmAtWork("cp3"))
		followed = c.sameKubeadm("cp3")
		c.cutSSH("cp3")
		run.until(event{Type: "step.retry", Step: kubeadmAtWork("cp3").Step})
		run.until(kubeadmAtWork("cp3"))
		followed()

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

// sameKubeadm checks, when the returned function is called, that h's kubeadm of now is still its only one.
func (c cluster) sameKubeadm(h lab.Host) func() {
	c.Helper()
	const list = "pgrep -f '^[^ ]*kubeadm upgrade'"
	before := c.ssh(h, list)
	return func() {
		c.Helper()
		if after := c.ssh(h, list); after != before || strings.Contains(after, "\n") {
			c.Errorf("%s's kubeadm was process %q, and is %q", h, before, after)
		}
	}
}

// cutSSH ends every connection to h but the one that does it.
func (c cluster) cutSSH(h lab.Host) {
	c.Helper()
	c.ssh(h, `kill -KILL $(pgrep -P "$(systemctl show ssh -p MainPID --value)" | grep -vx "$PPID")`)
}
