package apiserver

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"kwiz/steps/internal/lists"
)

// reconcile does what the controllers, the scheduler and the kubelets would have
// done by now. Every request begins with it, so nothing has to run in between.
func (c *Cluster) reconcile() {
	const unschedulable = "0/%d nodes are available: all are cordoned, tainted or not ready."
	now := time.Now()
	c.pods = slices.DeleteFunc(c.pods, func(p *corev1.Pod) bool {
		node := c.nodes[p.Spec.NodeName]
		if node == nil {
			return p.Spec.NodeName != ""
		}
		stopped := p.DeletionTimestamp != nil && now.Sub(p.DeletionTimestamp.Time) >= c.podDelay/2
		return stopped && nodeReady(node) && len(p.Finalizers) == 0
	})
	c.detachVolumes()
	load := c.webPods()
	for range c.replicas - c.count(isLiveWeb) {
		c.pods = append(c.pods, newPod("default", "web", "ReplicaSet"))
	}
	for _, p := range c.pods {
		switch {
		case p.Spec.NodeName == "":
			if p.Spec.NodeName = c.leastLoaded(load); p.Spec.NodeName != "" {
				load[p.Spec.NodeName]++
				p.Status.StartTime, p.Status.Conditions = &metav1.Time{Time: now}, nil
			} else {
				p.Status.Conditions = []corev1.PodCondition{{
					Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
					Message: fmt.Sprintf(unschedulable, len(c.nodes)),
				}}
			}
		case p.Status.Phase == corev1.PodPending && now.Sub(p.Status.StartTime.Time) >= c.podDelay:
			setReady(p)
		}
	}
	c.fewestReady = min(c.fewestReady, c.readyWeb())
}

func (c *Cluster) leastLoaded(load map[string]int) (best string) {
	// Any taint on a node that takes pods is a preference, which outweighs the spread.
	cost := func(name string) int { return load[name] + c.replicas*len(c.nodes[name].Spec.Taints) }
	for _, name := range c.schedulable() {
		if best == "" || cost(name) < cost(best) {
			best = name
		}
	}
	return best
}

func (c *Cluster) pdb() policyv1.PodDisruptionBudget {
	healthy, desired := int32(c.readyWeb()), int32(max(0, c.replicas-1))
	version := fmt.Sprint(c.evictions, "-", healthy)
	return policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web", UID: "budget", ResourceVersion: version},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt32(1)),
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		},
		Status: policyv1.PodDisruptionBudgetStatus{
			ExpectedPods: int32(c.replicas), CurrentHealthy: healthy, DesiredHealthy: desired,
			DisruptionsAllowed: max(0, healthy-desired),
		},
	}
}

func (c *Cluster) getWeb(*http.Request) runtime.Object {
	spec := appsv1.ReplicaSetSpec{Replicas: new(int32(c.replicas)), Selector: c.pdb().Spec.Selector}
	return &appsv1.ReplicaSet{Spec: spec}
}

func (c *Cluster) webPods() map[string]int {
	load := map[string]int{}
	for _, p := range c.pods {
		if isLiveWeb(p) {
			load[p.Spec.NodeName]++
		}
	}
	return load
}

func (c *Cluster) readyWeb() int {
	return c.count(func(p *corev1.Pod) bool {
		return isLiveWeb(p) && p.Status.Phase == corev1.PodRunning && nodeReady(c.nodes[p.Spec.NodeName])
	})
}

func (c *Cluster) count(is func(*corev1.Pod) bool) (n int) {
	for _, p := range c.pods {
		if is(p) {
			n++
		}
	}
	return n
}

func isLiveWeb(p *corev1.Pod) bool { return p.Labels["app"] == "web" && p.DeletionTimestamp == nil }

func setReady(p *corev1.Pod) {
	p.Status.Phase = corev1.PodRunning
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
}

func nodeReady(n *corev1.Node) bool {
	return n != nil && n.Status.Conditions[0].Status == corev1.ConditionTrue
}

// schedulable names the nodes that take new pods, in order.
func (c *Cluster) schedulable() []string {
	forbids := func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	return lists.Filter(slices.Sorted(maps.Keys(c.nodes)), func(name string) bool {
		n := c.nodes[name]
		return nodeReady(n) && !n.Spec.Unschedulable && !slices.ContainsFunc(n.Spec.Taints, forbids)
	})
}
