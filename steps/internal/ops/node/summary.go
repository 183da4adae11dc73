package node

import (
	"cmp"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/op"
)

// summary has the hosts that join and leave, and then etcd's members and the endpoint if they change.
func (c *Change) summary(members etcd.Members) []event.Change {
	f := c.Cluster
	changes := slices.Concat(
		hostChanges(c.Joining, c.joinChange), hostChanges(c.Leaving, c.leaveChange), op.MembersChange(f.Etcd, members))
	if mv, needed := c.endpointMove(); needed && (mv.To != "" || mv.NewHost != nil) {
		if mv.To == "" {
			mv.To = "the address of " + mv.NewHost.Name
		}
		moved := event.Change{Object: "controlPlaneEndpoint", From: cmp.Or(f.Kubeadm.Endpoint, f.Endpoint()), To: mv.To}
		if !slices.Contains(mv.From, f.Endpoint()) { // only some kubeconfigs name the host that leaves
			moved.Object, moved.From = "API address in kubeconfigs", finding.Some(mv.From)
		}
		changes = append(changes, moved)
	}
	return changes
}

// hostChanges gives the hosts that change alike one row. The Object of a host's change is its noun: Node or Host.
func hostChanges(hosts []*cluster.Machine, changeOf func(*cluster.Machine) event.Change) (rows []event.Change) {
	names := map[event.Change][]string{}
	for _, m := range hosts {
		change := changeOf(m)
		if names[change] == nil {
			rows = append(rows, change)
		}
		names[change] = append(names[change], m.Name)
	}
	for i, row := range rows {
		if len(names[row]) > 1 {
			rows[i].Object += "s"
		}
		rows[i].Object += " " + finding.Some(names[row])
	}
	return rows
}

func (c *Change) joinChange(m *cluster.Machine) event.Change {
	f := c.Cluster
	_, isMember := f.Member(m)
	switch {
	case !m.HasNodeRole() && isMember:
		return event.Change{Object: "Host", From: "etcd member", To: "setup completed"}
	case !m.HasNodeRole():
		return event.Change{Object: "Host", To: "added as an etcd member"}
	case !f.NeedsNode(m):
		return event.Change{Object: "Node", From: "joined", To: "setup completed"}
	}
	added := "added as a " + nodeRole(m.Is(config.ControlPlane))
	if !f.Kubeadm.Version.IsZero() {
		added += ", " + f.Kubeadm.Version.String()
	}
	return event.Change{Object: "Node", To: added}
}

func (c *Change) leaveChange(m *cluster.Machine) event.Change {
	change := event.Change{Object: "Host", To: "removed"}
	if node, isNode := c.Cluster.Node(m.Name); isNode {
		change.Object, change.From = "Node", nodeRole(node.ControlPlane)
		if !c.Departure.Dead {
			change.To = "drained, removed and reset"
		}
	} else if _, isMember := c.Cluster.Member(m); isMember {
		change.From = "etcd member"
	}
	if change.From = cmp.Or(change.From, "not in the cluster"); c.Departure.Dead {
		change.From += ", down"
	}
	return change
}

func nodeRole(controlPlane bool) string {
	if controlPlane {
		return "control plane"
	}
	return "worker"
}

// next is what the operator has to do after the change.
func (c *Change) next() (next []string) {
	if changes := c.balancerChanges(); changes != "" {
		next = append(next, "Update the load balancer behind "+c.Cluster.Endpoint()+": "+changes+".")
	}
	if c.Departure.Dead && c.Cluster.Config.Hooks.Deprovision == "" {
		next = append(next, "Wipe "+finding.Some(cluster.Names(c.Leaving))+" before any reuse: "+
			"kwiz cannot reset a host that is down, so the cluster's credentials are still on the disk.")
	}
	return next
}
