package bench

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/probe"
)

// onlyWhatAJoinNeeds stops the controllers that would take offence at nodes without kubelets.
const onlyWhatAJoinNeeds = `until kubectl --kubeconfig /etc/kubernetes/admin.conf get serviceaccount default; do sleep 1; done
	cd /etc/kubernetes/manifests
	sed -i 's/--controllers=.*/--controllers=bootstrapsigner,csrapproving,csrsigning/' kube-controller-manager.yaml
	until pgrep -f controllers=boo[t]; do sleep 1; done`

const (
	podsPerNode = 30
	nodeText    = `{"metadata":{"name":"n%[1]d","labels":{"kubernetes.io/hostname":"n%[1]d","pool":"p%[2]d"}},"status":{
		"conditions":[{"type":"Ready","status":"True"}],"addresses":[{"type":"InternalIP","address":%[3]q}],
		"nodeInfo":{"machineID":%[4]q,"containerRuntimeVersion":"containerd://1.6.20","kubeletVersion":"` + lab.OldVersion + `"},"allocatable":{"cpu":"16","memory":"64Gi","pods":"110"}}}`
	leaseText = `{"metadata":{"name":"n%[1]d"},"spec":{"holderIdentity":"n%[1]d","leaseDurationSeconds":86400,"renewTime":%[2]q}}`
	podText   = `{"metadata":{"name":"p%d","labels":{"app":"a%d"},
		"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"a%[2]d","uid":"a%[2]d","controller":true}]},
		"spec":{"schedulerName":"the-benchmark","nodeName":%q,"containers":[{"name":"app","image":"app","resources":{"requests":{"cpu":"100m","memory":"256Mi"}}}]}}`
)

// fill adds nodes, each with so many pods.
func fill(ctx context.Context, l *lab.Lab, from, to, each int) error {
	send, err := probe.Sender(l, "cp1")
	if err != nil {
		return err
	}
	filling, ctx := errgroup.WithContext(ctx)
	filling.SetLimit(16)
	for n := from; n < to; n++ {
		filling.Go(func() error {
			err := errors.Join(
				send(ctx, http.MethodPost, "/api/v1/nodes", fmt.Sprintf(nodeText, n, n%10, lab.Double(n).Address(), lab.Double(n).MachineID())),
				send(ctx, http.MethodPost, "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases", fmt.Sprintf(leaseText, n, time.Now().UTC().Format("2006-01-02T15:04:05.000000Z"))),
				send(ctx, http.MethodPatch, fmt.Sprint("/api/v1/nodes/n", n), `{"spec":{"taints":null}}`)) // it is born not-ready
			for p := n * podsPerNode; p < n*podsPerNode+each && err == nil; p++ {
				const pods = "/api/v1/namespaces/default/pods"
				node, app := fmt.Sprint("n", n), p%podsPerNode+n/50*podsPerNode
				if n%10 != 0 {
					err = send(ctx, http.MethodPost, pods, fmt.Sprintf(podText, p, app, node))
					continue
				}
				// One that is to be drained is bound as by the scheduler, or it would count as pinned.
				err = errors.Join(send(ctx, http.MethodPost, pods, fmt.Sprintf(podText, p, app, "")),
					send(ctx, http.MethodPost, fmt.Sprint(pods, "/p", p, "/binding"), fmt.Sprintf(`{"metadata":{"name":"p%d"},"target":{"name":%q}}`, p, node)))
			}
			return err
		})
	}
	return filling.Wait()
}
