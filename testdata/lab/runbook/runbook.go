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

// Add joins a bare host, and runs a test pod on it.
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
	o.testPod(h)
	return o.err
}

// Drain empties a node.
func Drain(ctx context.Context, l *lab.Lab, h lab.Host) error {
	o := operator{ctx: ctx, lab: l}
	o.drain(h)
	return o.err
}

// Remove takes a worker or a control plane out of the cluster, the latter after a snapshot of etcd.
func Remove(ctx context.Context, l *lab.Lab, h lab.Host) error {
	o := operator{ctx: ctx, lab: l}
	if h.IsControlPlane() { // through etcd's gateway, since the lab's image has no etcdctl
		o.on(first, `cd /etc/kubernetes/pki/etcd
			curl -fsS --cacert ca.crt --cert healthcheck-client.crt --key healthcheck-client.key -d '{}' \
				-o /root/snapshot https://127.0.0.1:2379/v3/maintenance/snapshot
			sync /root/snapshot`)
	}
	o.drain(h)
	o.on(h, "kubeadm reset -f")
	o.kubectl("delete", "node", string(h))
	return o.err
}

// Upgrade upgrades the control planes and then the kubelets, a host at a time, and runs a test pod on each node.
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
		o.testPod(h)
		o.kubectl("uncordon", string(h))
	}
	return o.err
}

// SetAPIServerFlag follows "Reconfiguring a kubeadm cluster": the ConfigMap first, and then one control plane after
// another. The next one waits until the new API server is ready.
func SetAPIServerFlag(ctx context.Context, l *lab.Lab, controlPlanes []lab.Host, name, value string) error {
	const kubectl = "kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace=kube-system "
	const fetch = kubectl + "get configmap kubeadm-config -o jsonpath={.data.ClusterConfiguration}"
	o := operator{ctx: ctx, lab: l}
	o.on(first, fetch+` | sed '/^apiServer/,/^apiVersion/{/^apiVersion/!d}' >cluster.yaml
		echo 'apiServer: {extraArgs: [{name: `+name+`, value: "`+value+`"}]}' >>cluster.yaml
		`+kubectl+`create configmap kubeadm-config --from-file=ClusterConfiguration=cluster.yaml --dry-run=client -o yaml |
		`+kubectl+`replace -f -`)
	for _, h := range controlPlanes {
		o.on(h, fetch+` >cluster.yaml
			kubeadm init phase control-plane apiserver --config cluster.yaml
			for _ in $(seq 1500); do
				pid=$(pidof -s kube-apiserver) && grep -qz -e --`+name+`=`+value+` /proc/$pid/cmdline &&
					curl -fsk -m 1 -o /dev/null https://localhost:6443/readyz && exit
				sleep 0.2
			done
			exit 1`)
	}
	return o.err
}
