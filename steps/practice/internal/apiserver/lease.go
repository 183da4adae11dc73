package apiserver

import (
	"errors"
	"net/http"
	"strconv"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// getHeartbeat gives the lease of a node. A kubelet renews it as it starts, and then every ten seconds.
func (c *Cluster) getHeartbeat(r *http.Request) runtime.Object {
	const every = 10 * time.Second
	node := c.nodes[r.PathValue("name")]
	if node == nil {
		return notFound("leases", r)
	}
	last := c.reported[node.Name]
	if nodeReady(node) {
		last = last.Add(time.Since(last).Truncate(every))
	}
	return &coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{
		RenewTime: &metav1.MicroTime{Time: last}, LeaseDurationSeconds: new(int32(4 * every / time.Second)),
	}}
}

// Besides the nodes', the cluster has room for one Lease, which is all that kwiz uses.

// ChangeLease replaces the Lease, or its absence, with what change returns.
func (c *Cluster) ChangeLease(change func(*coordinationv1.Lease) *coordinationv1.Lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.storeLease(change(c.lease.DeepCopy()))
}

func (c *Cluster) storeLease(lease *coordinationv1.Lease) {
	if c.lease = lease; lease != nil {
		c.revision++
		lease.ResourceVersion = strconv.Itoa(c.revision)
	}
}

func (c *Cluster) getLease(r *http.Request) runtime.Object {
	if c.lease == nil {
		return notFound("leases", r)
	}
	return c.lease
}

func (c *Cluster) writeLease(r *http.Request) runtime.Object {
	lease, current := new(coordinationv1.Lease), ""
	if err := decode(r, lease); err != nil {
		return badRequest(err)
	}
	if c.lease != nil {
		current = c.lease.ResourceVersion
	}
	if lease.ResourceVersion != current {
		modified := errors.New("the object has been modified")
		return &apierrors.NewConflict(coordinationv1.Resource("leases"), lease.Name, modified).ErrStatus
	}
	c.storeLease(lease)
	return lease
}

func (c *Cluster) deleteLease(*http.Request) runtime.Object {
	c.lease = nil
	return success
}
