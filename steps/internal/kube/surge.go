package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/lists"
)

// A surge takes the label pod-template-hash off a pod. Its ReplicaSet then no longer counts it and starts another,
// while its Services and its PodDisruptionBudget still do. The Deployment is not edited, so an autoscaler or a GitOps
// controller has nothing to revert. The ReplicaSet stays the pod's owner, though not its controller, so that no GitOps
// controller prunes the pod.

// surgeMark is the annotation that keeps the label's value. To some CNI plugins, a new label is a new identity.
const surgeMark = "kwiz/surge"

const templateHash = appsv1.DefaultDeploymentUniqueLabelKey

// BeginSurge has the pod's ReplicaSet start its replacement.
func (c *Client) BeginSurge(ctx context.Context, p Pod) error {
	return c.setAdopted(ctx, p, false)
}

// UndoSurge gives a surging pod back to its ReplicaSet, which then deletes one pod: an unready one, if there is any.
func (c *Client) UndoSurge(ctx context.Context, namespace, name string) error {
	p, surging, err := c.surgingPod(ctx, namespace, name)
	if !surging {
		return err
	}
	return c.setAdopted(ctx, p, true)
}

// IsSurging reports whether there is such a pod that is surging, and is not terminating.
func (c *Client) IsSurging(ctx context.Context, namespace, name string) (bool, error) {
	_, surging, err := c.surgingPod(ctx, namespace, name)
	return surging, err
}

// SurgingPods lists a node's.
func (c *Client) SurgingPods(ctx context.Context, node string) ([]Pod, error) {
	pods, err := c.podsOn(ctx, node)
	return lists.Filter(lists.Map(pods, NewPod), func(p Pod) bool { return p.Surging && !p.Ending }), err
}

func (c *Client) surgingPod(ctx context.Context, namespace, name string) (_ Pod, surging bool, _ error) {
	pod, err := c.api.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Pod{}, false, ignoreNotFound(err)
	}
	p := NewPod(pod)
	return p, p.Surging && !p.Ending, nil
}

// setAdopted changes the label, the annotation and the owner in one request.
func (c *Client) setAdopted(ctx context.Context, p Pod, adopted bool) error {
	label, mark := new(p.Labels[templateHash]), (*string)(nil)
	if !adopted {
		label, mark = mark, label
	}
	type object = map[string]any
	metadata := object{"uid": p.UID, "labels": object{templateHash: label}, "annotations": object{surgeMark: mark}}
	if p.Owner != "" {
		metadata["ownerReferences"] = []object{{"uid": p.Owner, "controller": adopted}}
	}
	patch, _ := json.Marshal(object{"metadata": metadata}) // strings and booleans
	pods := c.api.CoreV1().Pods(p.Namespace)
	_, err := pods.Patch(ctx, p.Name, types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	return ignoreNotFound(err)
}

// asAdopted is a copy of a surging pod as it was before the surge.
func asAdopted(surging *corev1.Pod) *corev1.Pod {
	pod := *surging
	pod.Labels = map[string]string{templateHash: surging.Annotations[surgeMark]}
	maps.Copy(pod.Labels, surging.Labels)
	pod.OwnerReferences = slices.Clone(surging.OwnerReferences)
	for i, owner := range pod.OwnerReferences {
		if owner.Kind == "ReplicaSet" {
			pod.OwnerReferences[i].Controller = new(true)
		}
	}
	return &pod
}
