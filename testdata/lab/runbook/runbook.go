// Package runbook does each operation as the Kubernetes manual says, with stock
// tools and no pause between commands. It is the baseline for kwiz's speed.
package runbook

import (
	"context"
	"maps"
	"slices"

	"kwiz/testdata/lab"
)

// first is the control plane on which the operator runs kubeadm's cluster-wide commands.
const first lab.Host = "cp1"

// Add joins a bare host.
func Add(ctx context.Context, l *lab.Lab, h lab.Host) error {
	o := operator{ctx: ctx, lab: l}
	o.installAll(h, o.on(first, "kubeadm version -o short"))
	join := o.on(first, "kubeadm token create --print-join-command") + " " + lab.IgnoreCgroupV1
	if h.IsControlPlane() {
		join += " --control-plane --certificate-key " + o.on(first, "kubeadm init phase upload-certs --upload-certs --config init.yaml | tail -1")
	}
	o.on(h, join)
	o.await(h, "create")
	o.await(h, "condition=Ready")
	return o.err
}

// Drain empties a node.
func Drain(ctx context.Context, l *lab.Lab, h lab.Host) error {
	o := operator{ctx: ctx, lab: l}
	o.drain(h)
	return o.err
}

// Remove takes a worker or a control plane out of the cluster.
func Remove(ctx context.Context, l *lab.Lab, h lab.Host) error {
	o := operator{ctx: ctx, lab: l}
	o.drain(h)
	o.on(h, "kubeadm reset -f")
	o.kubectl("delete", "node", string(h))
	return o.err
}

// Upgrade upgrades the control planes and then the kubelets, a host at a time.
func Upgrade(ctx context.Context, l *lab.Lab, version string) error {
	nodes, err := l.Nodes(ctx)
	o := operator{ctx: ctx, lab: l, err: err}
	hosts := slices.Sorted(maps.Keys(nodes)) // cp1 first, workers last
	for _, h := range hosts {
		if h.IsControlPlane() {
			o.kubeadmUpgrade(h, version)
		}
	}
	for _, h := range hosts {
		if !h.IsControlPlane() {
			o.kubeadmUpgrade(h, version)
		}
		o.drain(h)
		o.install(h, version, "kubelet", "kubectl")
		o.on(h, "systemctl restart kubelet")
		if h.IsControlPlane() {
			o.awaitSteady(h)
		}
		o.await(h, "jsonpath={.status.nodeInfo.kubeletVersion}="+version)
		o.await(h, "condition=Ready")
		o.kubectl("uncordon", string(h))
	}
	return o.err
}
