package upgrade

import (
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// summary has the control plane's version, etcd's if it changes, and the nodes that are upgraded and that are not.
func (u *Facts) summary(f *cluster.Facts, o Options, versions []event.VersionChange) (changes []event.Change) {
	last := u.lastHop()
	if len(last.Machines) == 0 {
		return slices.Concat(u.Inventory.Summary(), u.Runtime.Summary())
	}
	for _, v := range versions {
		switch {
		case v.Component == "Kubernetes" && len(last.ControlPlanes) > 0:
			if via := lists.Map(u.Hops, func(hop *Hop) release.Version { return hop.Target }); len(via) > 1 {
				v.To += ", via " + release.Join(via[:len(via)-1])
			}
		case v.Component != "etcd" || v.To == "" || v.To == v.From:
			continue
		}
		changes = append(changes, event.Change{Object: v.Component, From: v.From, To: v.To})
	}
	if names := cluster.Names(last.Kubelets); len(names) > 0 {
		now := lists.Map(names, func(name string) release.Version { node, _ := f.Node(name); return node.Kubelet })
		to := last.Target.String()
		if len(last.NeedDrain) > 0 {
			to += ", after a drain"
		}
		object := "Kubelets " + finding.Some(names)
		changes = append(changes, event.Change{Object: object, From: release.Join(now), To: to})
	}
	workers := len(lists.Reject(last.Kubelets, (*cluster.Machine).RunsAPIServer))
	order := o.Pace.Order(len(last.Kubelets)-workers, workers)
	if order != nil && canOverlap(f, u, o.Pace, last.Kubelets) {
		order[0].To = "one control plane at a time, and workers " + o.Pace.Limit()
	}
	return slices.Concat(changes, u.Runtime.Summary(), order, rolling.Time(u.takes(o), ""),
		op.NodesChange(u.notUpgraded(f), "", "not upgraded"))
}

// takes estimates the run, apart from its downloads. The figures are the lab's.
func (u *Facts) takes(o Options) (total time.Duration) {
	const controlPlane, kubelet = 25 * time.Second, 8 * time.Second
	for _, hop := range u.Hops {
		total += time.Duration(len(hop.ControlPlanes)) * controlPlane
		if len(hop.NeedDrain) > 0 {
			total += u.Drain.Schedule.Takes(kubelet) + o.Pace.Canary
		}
	}
	return total
}

// notUpgraded lists the nodes whose kubelets stay behind the target: those not selected, and those left out.
func (u *Facts) notUpgraded(f *cluster.Facts) (names []string) {
	last, upgraded := u.lastHop(), map[string]bool{}
	for _, m := range last.Kubelets {
		upgraded[m.Name] = true
	}
	for _, node := range f.Nodes {
		if !upgraded[node.Name] && node.Kubelet.Compare(last.Target) < 0 {
			names = append(names, node.Name)
		}
	}
	return names
}

// next is what the operator has to do after the upgrade.
func (u *Facts) next(f *cluster.Facts) (next []string) {
	target := u.lastHop().Target
	if names := u.notUpgraded(f); len(names) > 0 {
		next = append(next, "Upgrade "+finding.Some(names)+" later: `kwiz upgrade "+target.String()+"`.")
	}
	if u.Hops[0].From.Minor < target.Minor {
		next = append(next, "Check that the CNI plugin supports Kubernetes "+target.String()+".")
	}
	return next
}
