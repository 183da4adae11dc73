//go:build full

package e2e

import (
	"errors"
	"strings"
	"testing"
	"time"

	"kwiz/testdata/lab"
)

// longestFailover is the most that a client of the floating address may wait when its holder stops in good order.
const longestFailover = 3 * time.Second

// TestFloatingEndpoint changes the control planes under a client that knows only the floating address.
func TestFloatingEndpoint(t *testing.T) {
	start(t, lab.Floating.Between(lab.OldVersion, lab.OldVersion)).inTurn([]step{
		{"address-leaves-a-stopping-api-server", addressLeavesAStoppingAPIServer},
		{"new-control-plane-gets-keepalived", newControlPlaneGetsKeepalived},
		{"holder-is-removed", holderIsRemoved},
	})
}

// holders are those of the hosts that have the floating address.
func (c cluster) holders(hosts ...lab.Host) (holders []lab.Host) {
	c.Helper()
	for _, h := range hosts {
		if strings.Contains(c.ssh(h, "ip -brief address show eth0"), lab.FloatingEndpoint.Address()+"/") {
			holders = append(holders, h)
		}
	}
	return holders
}

func (c cluster) holder() lab.Host {
	c.Helper()
	holders := c.holders(c.controlPlanes()...)
	if len(holders) != 1 {
		c.Fatalf("%v have the floating address, want one host", holders)
	}
	return holders[0]
}

// seamless requires that a client of the floating address loses no write meanwhile, and never waits for long.
func (c cluster) seamless(run func()) {
	c.Helper()
	c.losesNoWrite([]lab.Host{lab.FloatingEndpoint}, longestFailover, run)
	if c.Failed() {
		for _, h := range c.controlPlanes() {
			c.Logf("keepalived on %s:\n%s", h, c.ssh(h, "cat /var/log/pods/*keepalived*/*/* | grep -e STATE -e 'effective priority' || true"))
		}
	}
}

func addressLeavesAStoppingAPIServer(c cluster) {
	first := c.holder()
	c.seamless(func() {
		c.ssh(first, "pid=$(pidof kube-apiserver); kill -TERM $pid; tail --pid=$pid -f /dev/null")
		if c.holder() == first {
			c.Errorf("%s still has the address", first)
		}
		c.must(lab.Await(c.Context(), "its API server to be back", 2*time.Minute, func() error {
			_, err := c.lab.Kubectl(c.Context(), "get", "--raw=/readyz", "--server=https://"+first.Address()+":6443")
			return err
		}))
	})
}

func newControlPlaneGetsKeepalived(c cluster) {
	c.kwiz(exitDone, addArgs("cp4", "--yes")...)
	c.wantJoined("cp4")
	c.must(lab.Await(c.Context(), "cp4 to stand by for the address", 2*time.Minute, func() error {
		if log, err := c.lab.SSH(c.Context(), "cp4", "cat /var/log/pods/*keepalived*/*/*"); !strings.Contains(log, "VRRP_Script(api_server) succeeded") {
			return errors.Join(err, errors.New(log))
		}
		return nil
	}))
}

func holderIsRemoved(c cluster) {
	h := c.holder()
	c.seamless(func() { c.kwiz(exitDone, "node", "remove", string(h), "--yes") })
	c.wantRemoved(h)
	if len(c.holders(h)) > 0 {
		c.Errorf("%s has left with the address, which %s now has", h, c.holder())
	}
	c.wantServices()
}
