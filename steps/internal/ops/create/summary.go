package create

import (
	"fmt"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// summary describes the new cluster or, once kubeadm init has finished, what is left to do.
func (p planner) summary(o Options) []event.Change {
	if p.Initialized {
		return p.remaining(o)
	}
	some := func(machines []*cluster.Machine) string { return finding.Some(cluster.Names(machines)) }
	controlPlanes := lists.Filter(p.Nodes(), func(m *cluster.Machine) bool { return m.Is(config.ControlPlane) })
	changes := []event.Change{
		{Object: "New cluster", To: "Kubernetes " + p.s.Facts.Kubeadm.Version.String()},
		{Object: "Control planes", To: some(controlPlanes)},
	}
	if workers := lists.Without(p.Nodes(), controlPlanes...); len(workers) > 0 {
		changes = append(changes, event.Change{Object: "Workers", To: some(workers)})
	}
	etcd := "stacked on the control planes"
	if len(p.Members) > 0 {
		etcd = fmt.Sprintf("%s, external, on %s", p.EtcdVersion, some(p.Members))
	}
	return append(changes,
		event.Change{Object: "etcd", To: etcd}, event.Change{Object: "controlPlaneEndpoint", To: p.Endpoint.String()})
}

func (p planner) remaining(o Options) []event.Change {
	changes := op.NodesChange(cluster.Names(lists.Filter(p.Nodes(), p.isUnproven)), "", "joined to the new cluster")
	if p.Network != nil && !p.NetworkApplied {
		changes = append(changes, event.Change{Object: "CNI plugin", To: "applied"})
	}
	if o.Kubeconfig != "" && !p.KubeconfigSaved {
		changes = append(changes, event.Change{Object: "File " + o.Kubeconfig, To: "the admin kubeconfig"})
	}
	if changes == nil {
		changes = []event.Change{{Object: "Cluster", From: "created", To: "setup completed"}}
	}
	return changes
}

// next is what the operator has to do before the cluster is of use.
func (p planner) next(o Options) []string {
	next := []string{"To use kubectl, copy " + host.AdminConf + " from " + p.First.Name + "."}
	if o.Kubeconfig != "" {
		next = []string{"To use kubectl, set KUBECONFIG to " + o.Kubeconfig + "."}
	}
	first, _ := p.s.Facts.Node(p.First.Name)
	if p.Network == nil && (!p.Initialized && !p.HasNetwork || first.LacksNetwork()) {
		next = append(next, "Install a CNI plugin with `kubectl apply -f MANIFEST`: no node is Ready without one.")
	}
	return next
}
