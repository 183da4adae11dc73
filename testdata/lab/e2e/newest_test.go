//go:build full

package e2e

import (
	"testing"

	"kwiz/testdata/lab"
)

// TestNewest takes the newest Kubernetes through all but an upgrade. Services and DNS must work after each step.
func TestNewest(t *testing.T) {
	steps := []step{
		{"add-worker", add("w4")},
		{"add-control-plane", add("cp4")},
		{"drain-and-uncordon", drainAndUncordon},
		{"remove-worker", remove("w4")},
		{"remove-control-plane", remove("cp4")},
		{"renew-certificates", renewExpiring},
		{"replace-dead-control-plane", replaceDeadEndpoint},
		{"replace-worker", replaceWorker},
		{"snapshot-and-restore", restoreStacked},
	}
	for i, s := range steps {
		steps[i].test = func(c cluster) {
			s.test(c)
			c.wantServices()
		}
	}
	c := start(t, lab.HA.Between(lab.NewestVersion, lab.NewestVersion))
	c.wantText(c.ssh("cp1", "/proc/$(pgrep -x etcd)/exe --version"), "etcd Version: 3.7.")
	c.inTurn(steps)
}
