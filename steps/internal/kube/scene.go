package kube

import (
	"context"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// SchedulingState is what decides whether pods may leave their nodes, and where their replacements fit.
type SchedulingState struct {
	Pods       []Pod // of all nodes, and of none
	Budgets    []Budget
	Volumes    map[string]*corev1.PersistentVolume // by claim, as NAMESPACE/NAME
	Namespaces map[string]map[string]string        // their labels
	Objections map[types.UID]Objection             // by pod; see DryRunEvictions
}

// SchedulingState reads all but the objections.
func (c *Client) SchedulingState(ctx context.Context, podsPerPage int64) (SchedulingState, error) {
	s := SchedulingState{Volumes: map[string]*corev1.PersistentVolume{}, Namespaces: map[string]map[string]string{}}
	core := c.api.CoreV1()
	var reading errgroup.Group
	reading.Go(func() error {
		return eachItem(ctx, core.Pods(metav1.NamespaceAll).List, metav1.ListOptions{Limit: podsPerPage}, func(pod *corev1.Pod) {
			s.Pods = append(s.Pods, NewPod(pod))
			pod.ManagedFields, pod.Annotations = nil, mirrorMark(pod) // half of its size
		})
	})
	reading.Go(func() error {
		return eachItem(ctx, c.api.PolicyV1().PodDisruptionBudgets(metav1.NamespaceAll).List, metav1.ListOptions{}, func(pdb *policyv1.PodDisruptionBudget) {
			s.Budgets = append(s.Budgets, NewBudget(pdb))
		})
	})
	reading.Go(func() error {
		return eachItem(ctx, core.PersistentVolumes().List, metav1.ListOptions{}, func(pv *corev1.PersistentVolume) { s.Volumes[claimOn(pv)] = pv })
	})
	reading.Go(func() error {
		return eachItem(ctx, core.Namespaces().List, metav1.ListOptions{}, func(ns *corev1.Namespace) { s.Namespaces[ns.Name] = ns.Labels })
	})
	err := reading.Wait()
	return s, err
}

// mirrorMark is the one annotation that a drain goes by.
func mirrorMark(pod *corev1.Pod) map[string]string {
	if hash, is := pod.Annotations[corev1.MirrorPodAnnotationKey]; is {
		return map[string]string{corev1.MirrorPodAnnotationKey: hash}
	}
	return nil
}
