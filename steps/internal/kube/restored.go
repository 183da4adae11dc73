package kube

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Annotate adds an annotation to a node.
func (c *Client) Annotate(ctx context.Context, name, key, value string) error {
	return c.patchNode(ctx, name, object{"metadata": object{"annotations": object{key: value}}})
}

// SetPodCIDRs gives a node that has none yet its ranges.
func (c *Client) SetPodCIDRs(ctx context.Context, name string, ranges []string) error {
	return c.patchNode(ctx, name, object{"spec": object{"podCIDR": ranges[0], "podCIDRs": ranges}})
}

// MarkControlPlane does what kubeadm's phase of that name does. The role comes last, as the sign that all is there.
func (c *Client) MarkControlPlane(ctx context.Context, name string, tainted, balanced bool) error {
	if tainted {
		taint := corev1.Taint{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}
		if err := c.Taint(ctx, name, taint); err != nil {
			return err
		}
	}
	labels := map[string]string{controlPlaneRole: ""}
	if !balanced {
		labels[NoBalancer] = ""
	}
	return c.Label(ctx, name, labels)
}

// EndLeadership deletes a component's Lease unless it was renewed since a time, so that no successor waits for it.
func (c *Client) EndLeadership(ctx context.Context, component string, since time.Time) error {
	leases := c.api.CoordinationV1().Leases(metav1.NamespaceSystem)
	lease, err := leases.Get(ctx, component, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || lease.Spec.RenewTime.After(since) {
		return ignoreNotFound(err)
	}
	return ignoreNotFound(leases.Delete(ctx, component, *metav1.NewRVDeletionPrecondition(lease.ResourceVersion)))
}
