package kube

import (
	"context"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/lists"
)

// Workload is a ReplicaSet or a StatefulSet, and how many of its pods were ready at one time.
type Workload struct {
	kind, namespace, name string
	ready                 int
}

func (w Workload) String() string { return w.namespace + "/" + w.name }

const readyPods = " pods ready"

// Item encodes the workload for a run's journal. ParseWorkload decodes it.
func (w Workload) Item() event.Item {
	return event.Item{Name: w.String(), State: strconv.Itoa(w.ready) + readyPods, Detail: w.kind, Done: true}
}

// ParseWorkload undoes Item.
func ParseWorkload(item event.Item) Workload {
	w := Workload{kind: item.Detail}
	w.namespace, w.name, _ = strings.Cut(item.Name, "/")
	w.ready, _ = strconv.Atoi(strings.TrimSuffix(item.State, readyPods))
	return w
}

// Workloads lists the workloads that have a pod on the node, with their counts of ready pods.
func (c *Client) Workloads(ctx context.Context, node string) ([]Workload, error) {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	var workloads []Workload
	for _, pod := range pods {
		owner := metav1.GetControllerOf(pod)
		if owner != nil && owner.APIVersion == "apps/v1" && owner.Kind != "DaemonSet" {
			workloads = append(workloads, Workload{kind: owner.Kind, namespace: pod.Namespace, name: owner.Name})
		}
	}
	workloads = lists.Distinct(workloads)
	for i, w := range workloads {
		if workloads[i].ready, _, err = c.replicas(ctx, w); err != nil {
			return nil, err
		}
	}
	return workloads, nil
}

// Recovered says why a workload has fewer ready pods than it had, unless it wants fewer by now.
func (c *Client) Recovered(ctx context.Context, w Workload) error {
	ready, wanted, err := c.replicas(ctx, w)
	if due := min(w.ready, wanted); err == nil && ready < due {
		return engine.NotYet("%s has %d of %d pods ready", w, ready, due)
	}
	return err
}

// TimeToRecover is the longest that one of the workloads may take to be ready again, by its pods' specs.
// A workload that cannot be read adds nothing.
func (c *Client) TimeToRecover(ctx context.Context, workloads []Workload) (longest time.Duration) {
	for _, w := range workloads {
		pods, wanted, _ := c.podsOf(ctx, w)
		var each time.Duration
		for _, p := range pods {
			each = max(each, p.TimeToStart())
		}
		if w.kind == "StatefulSet" {
			set, err := c.api.AppsV1().StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
			if err == nil && InOrder(set) {
				each = (each + MinReady(set)) * time.Duration(wanted-len(lists.Filter(pods, isServing)))
			}
		}
		longest = max(longest, each)
	}
	return longest
}

func isServing(p Pod) bool { return p.Ready && p.Object.DeletionTimestamp == nil }

// replicas counts the pods themselves: a workload's status is stale while the controller manager's leader changes.
func (c *Client) replicas(ctx context.Context, w Workload) (ready, wanted int, _ error) {
	pods, wanted, err := c.podsOf(ctx, w)
	return len(lists.Filter(pods, isServing)), wanted, err
}

// podsOf lists a workload's pods, and says how many it wants. One that is gone wants none.
func (c *Client) podsOf(ctx context.Context, w Workload) (_ []Pod, wanted int, _ error) {
	size, selector, err := c.scale(ctx, w)
	if err != nil {
		return nil, 0, ignoreNotFound(err)
	}
	pods, err := c.pods(ctx, w.namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(selector)})
	return lists.Map(pods, NewPod), int(*size), err
}

// scale reads a workload's replicas and selector. For a ReplicaSet it reads the Deployment's,
// because in a rollout the pods come back in another ReplicaSet.
func (c *Client) scale(ctx context.Context, w Workload) (*int32, *metav1.LabelSelector, error) {
	apps := c.api.AppsV1()
	if w.kind == "StatefulSet" {
		set, err := apps.StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		return set.Spec.Replicas, set.Spec.Selector, err
	}
	set, err := apps.ReplicaSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
	if owner := metav1.GetControllerOf(set); owner != nil && owner.Kind == "Deployment" {
		deployment, err := apps.Deployments(w.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		return deployment.Spec.Replicas, deployment.Spec.Selector, err
	}
	return set.Spec.Replicas, set.Spec.Selector, err
}
