package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/utils/ptr"

	"kwiz/engine"
	"kwiz/steps/internal/lock"
)

const leaseName = "kwiz"

// Lease is the lock.Store that is the Lease kube-system/kwiz.
type Lease struct {
	leases coordination.LeaseInterface
	now    func() time.Time // the API server's clock, because the holders' own clocks may disagree
}

// Lease returns the cluster's lock store. It makes no request.
func (c *Client) Lease() Lease {
	return Lease{c.api.CoordinationV1().Leases(metav1.NamespaceSystem), c.servers.now}
}

// Holder reads who has the lease: nil if nobody does, or it has lapsed.
func (l Lease) Holder(ctx context.Context) (*lock.Holder, error) {
	lease, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
	if err != nil || l.lapsed(lease) {
		return nil, ignoreNotFound(err)
	}
	return new(holderOf(lease)), nil
}

func holderOf(lease *coordinationv1.Lease) lock.Holder {
	a, spec := lease.Annotations, lease.Spec
	return lock.Holder{
		Run: a["kwiz/run"], Operation: a["kwiz/operation"], Ticket: a["kwiz/ticket"],
		Operator: ptr.Deref(spec.HolderIdentity, ""), Since: ptr.Deref(spec.AcquireTime, metav1.MicroTime{}).Time,
	}
}

func (l Lease) lapsed(lease *coordinationv1.Lease) bool {
	s := lease.Spec
	return s.RenewTime == nil || s.LeaseDurationSeconds == nil ||
		l.now().Sub(s.RenewTime.Time) > time.Duration(*s.LeaseDurationSeconds)*time.Second
}

// Take implements lock.Store. A released Lease is deleted, and so cannot tell how long it was idle.
func (l Lease) Take(ctx context.Context, h lock.Holder, dead []string) (idle time.Duration, _ error) {
	lease, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
	free := apierrors.IsNotFound(err)
	if err != nil && !free {
		return 0, classify(err)
	}
	if other := holderOf(lease); !free && !l.lapsed(lease) && other.Run != h.Run && !slices.Contains(dead, other.Run) {
		return 0, engine.Refuse("%s", other)
	}

	now := new(metav1.NewMicroTime(l.now()))
	lease.Name = leaseName
	lease.Annotations = map[string]string{"kwiz/run": h.Run, "kwiz/operation": h.Operation, "kwiz/ticket": h.Ticket}
	lease.Spec = coordinationv1.LeaseSpec{
		HolderIdentity: &h.Operator, AcquireTime: now, RenewTime: now,
		LeaseDurationSeconds: new(int32(lock.Duration.Seconds())),
	}
	// Of two runs that race, one gets a retryable conflict, and on its next try a refusal.
	if free {
		_, err = l.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	return 0, classify(err)
}

// Renew implements lock.Store.
func (l Lease) Renew(ctx context.Context, h lock.Holder) error {
	lease, err := l.own(ctx, h)
	if err != nil {
		return err
	}
	lease.Spec.RenewTime = new(metav1.NewMicroTime(l.now()))
	_, err = l.leases.Update(ctx, lease, metav1.UpdateOptions{})
	return engine.Retryable(classify(err)) // if it has just gone, the next read says so
}

// Interval implements lock.Store.
func (Lease) Interval() time.Duration { return 2 * time.Second }

// Release implements lock.Store.
func (l Lease) Release(ctx context.Context, h lock.Holder) error {
	lease, err := l.own(ctx, h)
	if errors.Is(err, lock.ErrLost) {
		return nil
	} else if err != nil {
		return err
	}
	unchanged := metav1.Preconditions{ResourceVersion: &lease.ResourceVersion}
	return ignoreNotFound(l.leases.Delete(ctx, leaseName, metav1.DeleteOptions{Preconditions: &unchanged}))
}

// Delete takes the lease away, whoever has it.
func (l Lease) Delete(ctx context.Context) error {
	return ignoreNotFound(l.leases.Delete(ctx, leaseName, metav1.DeleteOptions{}))
}

// own reads the lease, if it is still h's.
func (l Lease) own(ctx context.Context, h lock.Holder) (*coordinationv1.Lease, error) {
	lease, err := l.leases.Get(ctx, leaseName, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("%w: the Lease was deleted", lock.ErrLost)
	case err != nil:
		return nil, classify(err)
	case holderOf(lease).Run != h.Run:
		return nil, engine.Refuse("%w: %s", lock.ErrLost, holderOf(lease))
	}
	return lease, nil
}
