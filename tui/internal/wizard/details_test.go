package wizard_test

import (
	"fmt"
	"testing"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

// newEtcd is a cluster of etcd alone.
func newEtcd() *cluster {
	c := newCluster()
	c.config.Hosts, c.status = nil, steps.Status{Cluster: "prod", Practice: true, Gauges: []event.Gauge{{Name: "etcd", Healthy: 4, Total: 5}}}
	for i := 1; i <= 5; i++ {
		h, well := config.Host{Name: fmt.Sprint("e", i), Address: fmt.Sprint("192.0.2.4", i), Roles: []config.Role{config.Etcd}}, i != 3
		c.config.Hosts = append(c.config.Hosts, h)
		c.status.Nodes = append(c.status.Nodes, steps.NodeStatus{Name: h.Name, Address: h.Address, Roles: h.Roles, Joined: true, Configured: true, Reachable: well, Ready: well})
		c.status.Etcd = append(c.status.Etcd, steps.MemberStatus{Name: h.Name, Version: "3.5.21", Healthy: well, Leader: i == 1, DBSize: 2 << 20})
	}
	return c
}

func TestEtcdAloneHasNoNodes(t *testing.T) {
	c := newEtcd()
	open(t, c, op.Request{}, func(v *session) {
		v.Golden("overview-etcd")
		v.Press("tab")
		v.Shows("┏ etcd")
		v.Press("m")
		v.Golden("operations-etcd")
		v.Press("x")
		v.Golden("details-remove-etcd")
		v.Press("esc", "a", "e6", "tab", "192.0.2.46")
		v.Shows("(•) etcd")
		v.Press("enter", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz node add e6 --address 192.0.2.46 --yes")
}

func TestAHostOfEtcdCannotBePickedForADrain(t *testing.T) {
	c := newCluster()
	c.status.Nodes = append(c.status.Nodes, newEtcd().status.Nodes[0])
	open(t, c, request("drain"), func(v *session) {
		v.Press("e1")
		v.Shows("No name matches")
		v.Press("esc", "x", "e1", " ")
		v.Shows("kwiz node remove e1")
	})
}

func TestAReplacementAsksForWhatIsMissing(t *testing.T) {
	open(t, newCluster(), request("node replace cp1 --dead"), func(v *session) {
		v.Press("enter")
		v.Golden("details-replace")
		v.Press("cp1")
		v.Shows("cp1 is named twice")
		v.Press("backspace", "4", "tab", "tab", "tab", "api:http")
		v.Shows("is not HOST or HOST:PORT")
		v.Press("ctrl+u")
		v.Shows("kwiz node replace cp1 cp4 --dead --address 192.0.2.34")
	})
}

func TestAProvisionHookNeedsNoAddress(t *testing.T) {
	c := newCluster()
	c.config.Hooks.Provision = "make-vm"
	open(t, c, request("node add"), func(v *session) {
		v.Press("w9")
		v.Shows("the provision hook creates the host")
		v.Press("enter", "enter")
		v.ends(event.Done)
	})
	wantStarted(t, c, "kwiz node add w9 --yes")
}

func TestOnlyALocalSnapshotHasAHome(t *testing.T) {
	t.Setenv("HOME", "/home/ops")
	for served, want := range map[bool][]string{false: {"on this machine", "restore /home/ops/a.db"}, true: {"the server's snapshot directory", "restore ~/a.db"}} {
		c := newCluster()
		c.served = served
		open(t, c, request("etcd restore"), func(v *session) {
			v.Press("~/a.db")
			v.Shows(want...)
		})
	}
}

func TestEtcdsVersionIsJudgedAsTyped(t *testing.T) {
	open(t, newCluster(), request("etcd upgrade"), func(v *session) {
		v.Shows("now 3.5.21")
		v.Press("newest")
		v.Shows("Invalid")
	})
}
