package kube

import (
	"context"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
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

func workloadOf(replica Pod) Workload {
	owner := metav1.GetControllerOfNoCopy(replica.Object)
	return Workload{kind: owner.Kind, namespace: replica.Namespace, name: owner.Name}
}

// Workloads lists the workloads that have a pod on the node, with their counts of ready pods.
func (c *Client) Workloads(ctx context.Context, node string) ([]Workload, error) {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	workloads := lists.Distinct(lists.Map(lists.Filter(lists.Map(pods, NewPod), Pod.IsReplica), workloadOf))
	var reading errgroup.Group
	reading.SetLimit(maxInFlight)
	for i, w := range workloads {
		reading.Go(func() error {
			replicas, err := c.replicasOf(ctx, w)
			workloads[i].ready = len(lists.Filter(replicas.pods, isServing))
			return err
		})
	}
	return workloads, reading.Wait()
}

// Recovered says why a workload has fewer ready pods than it had, unless it wants fewer by now.
// Where the run has evicted more of its pods since the node was drained, their replacements are another node's matter.
func (c *Client) Recovered(ctx context.Context, w Workload, drained time.Time) error {
	replicas, err := c.replicasOf(ctx, w)
	ready, later := 0, 0
	for _, p := range replicas.pods {
		if isServing(p) {
			ready++
		} else if !p.Ending && p.Object.CreationTimestamp.After(drained) && c.departures.since(p, drained) {
			later++
		}
	}
	if due := min(w.ready, replicas.wanted); err == nil && ready+later < due {
		return engine.NotYet("%s has %d of %d pods ready", w, ready, due)
	}
	return err
}

// TimeToRecover is the longest that one of the workloads may take to be ready again, by its pods' specs.
// A workload that cannot be read adds nothing.
func (c *Client) TimeToRecover(ctx context.Context, workloads []Workload) (longest time.Duration) {
	for _, w := range workloads {
		r, _ := c.replicasOf(ctx, w)
		var each time.Duration
		for _, p := range r.pods {
			each = max(each, p.TimeToStart())
		}
		if w.kind == "StatefulSet" {
			set, err := c.api.AppsV1().StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
			if err == nil && InOrder(set) {
				each = (each + MinReady(set)) * time.Duration(r.wanted-len(lists.Filter(r.pods, isServing)))
			}
		}
		longest = max(longest, each)
	}
	return longest
}

func isServing(p Pod) bool { return p.Ready && p.Object.DeletionTimestamp == nil }

// replicas is a workload's pods themselves: its status is stale while the controller manager's leader changes.
type replicas struct {
	pods     []Pod
	wanted   int // none, if the workload is gone
	minReady time.Duration
}

func (c *Client) replicasOf(ctx context.Context, w Workload) (replicas, error) {
	spec, err := c.specOf(ctx, w)
	if err != nil {
		return replicas{}, ignoreNotFound(err)
	}
	pods, err := c.pods(ctx, w.namespace, metav1.ListOptions{LabelSelector: metav1.FormatLabelSelector(spec.Selector)})
	return replicas{lists.Map(pods, NewPod), int(*spec.Replicas), Seconds(int64(spec.MinReadySeconds))}, err
}

// specOf reads what the kinds of workload have in common. For a ReplicaSet it reads the Deployment's,
// because in a rollout the pods come back in another ReplicaSet.
func (c *Client) specOf(ctx context.Context, w Workload) (appsv1.ReplicaSetSpec, error) {
	apps := c.api.AppsV1()
	if w.kind == "StatefulSet" {
		set, err := apps.StatefulSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
		return appsv1.ReplicaSetSpec{Replicas: set.Spec.Replicas, Selector: set.Spec.Selector}, err
	}
	set, err := apps.ReplicaSets(w.namespace).Get(ctx, w.name, metav1.GetOptions{})
	if owner := metav1.GetControllerOf(set); owner != nil && owner.Kind == "Deployment" {
		deployment, err := apps.Deployments(w.namespace).Get(ctx, owner.Name, metav1.GetOptions{})
		set.Spec.Replicas, set.Spec.Selector = deployment.Spec.Replicas, deployment.Spec.Selector
		return set.Spec, err
	}
	return set.Spec, err
}
