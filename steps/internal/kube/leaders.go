package kube

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Leadership is the Lease of a component's leader election. It is zero if there is none.
type Leadership struct {
	Holder  string
	Renewed time.Time
}

// Leadership reads the Lease of the controller manager or of the scheduler.
func (c *Client) Leadership(ctx context.Context, namespace, name string) (Leadership, error) {
	lease, err := c.api.CoordinationV1().Leases(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || lease.Spec.RenewTime == nil {
		return Leadership{}, ignoreNotFound(err)
	}
	return Leadership{*lease.Spec.HolderIdentity, lease.Spec.RenewTime.Time}, nil
}

// ReleaseLeadership frees a component's Lease if that holder has it. The holder's process must have ended.
func (c *Client) ReleaseLeadership(ctx context.Context, component, holder string) error {
	leases := c.api.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, component, metav1.GetOptions{})
	if err != nil || lease.Spec.HolderIdentity == nil || *lease.Spec.HolderIdentity != holder {
		return ignoreNotFound(err)
	}
	lease.Spec.HolderIdentity = new("")
	_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
	return classify(err)
}

// DeleteStaleLeadership deletes a component's Lease unless it was renewed since a time. No successor then waits.
func (c *Client) DeleteStaleLeadership(ctx context.Context, component string, since time.Time) error {
	leases := c.api.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, component, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.After(since) {
		return ignoreNotFound(err)
	}
	return ignoreNotFound(leases.Delete(ctx, component, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion)))
}
