package kube

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/component-helpers/resource"
)

// NodeDetails is what kubectl describe node tells. Its times are by this machine's clock.
type NodeDetails struct {
	Conditions []NodeCondition
	Taints     []string
	Resources  []NodeResource
	Pods       []NodePod   // those in trouble first
	Events     []NodeEvent // the latest first
}

// NodeCondition is one of a Node's conditions.
type NodeCondition struct {
	Type, Status, Message string
	Since                 time.Time
	Bad                   bool
}

// NodeResource is what the pods request, and what the node has for them: millicores, bytes or pods.
type NodeResource struct {
	Name                   string
	Requested, Allocatable int64
}

// NodePod is a pod, as kubectl get pods shows it.
type NodePod struct {
	Name, Ready, Status string
	Restarts            int
	Created             time.Time
	Bad                 bool
}

// NodeEvent is an Event about a Node.
type NodeEvent struct {
	Time            time.Time
	Reason, Message string
	Warning         bool
}

// NodeDetails reads a node, its pods and its events.
func (c *Client) NodeDetails(ctx context.Context, name string) (d NodeDetails, _ error) {
	var (
		reading errgroup.Group
		node    *corev1.Node
		pods    []*corev1.Pod
	)
	reading.Go(func() (err error) {
		node, err = c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		return classify(err)
	})
	reading.Go(func() (err error) { pods, err = c.podsOn(ctx, name); return err })
	reading.Go(func() (err error) { d.Events, err = c.nodeEvents(ctx, name); return err })
	if err := reading.Wait(); err != nil {
		return d, err
	}

	for _, condition := range node.Status.Conditions {
		good := corev1.ConditionFalse
		if condition.Type == corev1.NodeReady {
			good = corev1.ConditionTrue
		}
		isKnown := condition.Type == corev1.NodeReady || slices.Contains(pressures, condition.Type)
		d.Conditions = append(d.Conditions, NodeCondition{
			Type: string(condition.Type), Status: string(condition.Status), Message: condition.Message,
			Since: c.localTime(condition.LastTransitionTime.Time), Bad: isKnown && condition.Status != good,
		})
	}
	for _, taint := range node.Spec.Taints {
		d.Taints = append(d.Taints, taint.ToString())
	}
	for _, pod := range pods {
		d.Pods = append(d.Pods, c.nodePod(pod))
	}
	rank := map[bool]int{true: -1}
	slices.SortFunc(d.Pods, func(a, b NodePod) int {
		return cmp.Or(rank[a.Bad]-rank[b.Bad], cmp.Compare(a.Name, b.Name))
	})
	d.Resources = requested(node.Status.Allocatable, pods)
	return d, nil
}

// localTime ignores a difference between the clocks that may only be the Date header's rounding.
func (c *Client) localTime(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-time.Until(c.Now()).Truncate(2 * time.Second))
}

func requested(allocatable corev1.ResourceList, pods []*corev1.Pod) []NodeResource {
	cpu := NodeResource{Name: "cpu", Allocatable: allocatable.Cpu().MilliValue()}
	memory := NodeResource{Name: "memory", Allocatable: allocatable.Memory().Value()}
	count := NodeResource{Name: "pods", Allocatable: allocatable.Pods().Value()}
	for _, pod := range pods {
		if phase := pod.Status.Phase; phase != corev1.PodSucceeded && phase != corev1.PodFailed {
			requests := resource.PodRequests(pod, resource.PodResourcesOptions{})
			cpu.Requested += requests.Cpu().MilliValue()
			memory.Requested += requests.Memory().Value()
			count.Requested++
		}
	}
	return []NodeResource{cpu, memory, count}
}

func (c *Client) nodePod(pod *corev1.Pod) NodePod {
	p := NodePod{
		Name: NewPod(pod).String(), Status: cmp.Or(pod.Status.Reason, string(pod.Status.Phase)),
		Created: c.localTime(pod.CreationTimestamp.Time),
		Bad:     !isReady(pod) && pod.Status.Phase != corev1.PodSucceeded,
	}
	ready := 0
	for _, s := range pod.Status.ContainerStatuses {
		if s.Ready {
			ready++
		}
	}
	for _, s := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if p.Restarts += int(s.RestartCount); s.State.Waiting != nil {
			p.Status = cmp.Or(s.State.Waiting.Reason, p.Status)
		}
	}
	if pod.DeletionTimestamp != nil {
		p.Status = "Terminating"
	}
	p.Ready = fmt.Sprintf("%d/%d", ready, len(pod.Spec.Containers))
	return p
}

func (c *Client) nodeEvents(ctx context.Context, name string) (events []NodeEvent, _ error) {
	selector := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "Node", "involvedObject.name": name})
	list, options := c.api.CoreV1().Events(metav1.NamespaceDefault).List, metav1.ListOptions{}
	options.FieldSelector = selector.String()
	err := eachItem(ctx, list, options, func(e *corev1.Event) {
		at := c.localTime(cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time))
		events = append(events, NodeEvent{at, e.Reason, e.Message, e.Type == corev1.EventTypeWarning})
	})
	slices.SortStableFunc(events, func(a, b NodeEvent) int { return b.Time.Compare(a.Time) })
	return events, err
}
