package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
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
