package kube

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// compactor shrinks the pods of a whole cluster, which would take tens of kilobytes each. It holds the last pod of
// each controller, with which the next one shares what they have in common.
type compactor map[types.UID]*corev1.Pod

// compact summarizes the pod, and keeps of its object what bears on eviction and scheduling. That must not be changed.
func (c compactor) compact(whole *corev1.Pod) Pod {
	p := NewPod(whole)
	pod := p.Object
	hash, isMirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	if pod.ManagedFields, pod.Annotations = nil, nil; isMirror { // the only one that a drain's filters read
		pod.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: hash}
	}
	status := pod.Status
	pod.Status = corev1.PodStatus{Phase: status.Phase, StartTime: status.StartTime, Conditions: status.Conditions}
	pod.Spec.Volumes = slices.Clone(slices.DeleteFunc(pod.Spec.Volumes, isFromAPI))
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			container := &containers[i]
			container.Command, container.Args, container.Env, container.VolumeMounts = nil, nil, nil, nil
		}
	}
	if len(pod.OwnerReferences) == 0 {
		return p
	}
	owner := pod.OwnerReferences[0].UID
	if sibling := c[owner]; sibling != nil {
		shareEqual(&pod.OwnerReferences, sibling.OwnerReferences)
		shareEqual(&pod.Spec.InitContainers, sibling.Spec.InitContainers)
		shareEqual(&pod.Spec.Containers, sibling.Spec.Containers)
		shareEqual(&pod.Spec.Volumes, sibling.Spec.Volumes)
		shareEqual(&pod.Spec.Tolerations, sibling.Spec.Tolerations)
		shareEqual(&pod.Spec.Affinity, sibling.Spec.Affinity)
		if maps.Equal(pod.Labels, sibling.Labels) {
			pod.Labels, p.Labels = sibling.Labels, sibling.Labels
		}
	}
	c[owner] = pod
	return p
}

func shareEqual[T any](own *T, other T) {
	if reflect.DeepEqual(*own, other) {
		*own = other
	}
}

// isFromAPI reports whether the volume is the same on every node.
func isFromAPI(v corev1.Volume) bool {
	return v.Projected != nil || v.ConfigMap != nil || v.Secret != nil || v.DownwardAPI != nil
}
