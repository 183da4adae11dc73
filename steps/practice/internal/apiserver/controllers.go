package apiserver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
	for _, d := range c.deployments {
		c.scale(d)
	}
	for _, p := range c.pods {
		switch {
		case p.Spec.NodeName == "":
			if p.Spec.NodeName = c.leastLoaded(p); p.Spec.NodeName != "" {
				p.Status.StartTime = &metav1.Time{Time: now}
				p.Status.Conditions = []corev1.PodCondition{
					{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(now)},
				}
			} else {
				c.unschedulable[p.Name] = true
				p.Status.Conditions = []corev1.PodCondition{{
					Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
					Message: fmt.Sprintf(unschedulable, len(c.nodes)),
				}}
			}
		case p.Status.Phase == corev1.PodPending && now.Sub(p.Status.StartTime.Time) >= c.podDelay:
			setReady(p)
		}
	}
	ready := c.readyByApp()
	for _, d := range c.deployments {
		d.fewestReady = min(d.fewestReady, ready[d.Name])
	}
}

// leastLoaded goes by the taints, which on a node that takes pods are preferences, then by CPU, then by the spread.
func (c *Cluster) leastLoaded(pod *corev1.Pod) (best string) {
	used, alike := map[string]int64{}, map[string]int{}
	for _, p := range c.pods {
		used[p.Spec.NodeName] += milliCPU(p)
		if p.Labels["app"] == pod.Labels["app"] && p.DeletionTimestamp == nil {
			alike[p.Spec.NodeName]++
		}
	}
	taints := func(name string) int { return len(c.nodes[name].Spec.Taints) }
	for _, name := range c.schedulable() {
		if used[name]+milliCPU(pod) > c.nodes[name].Status.Allocatable.Cpu().MilliValue() {
			continue
		}
		if best == "" || cmp.Or(taints(name)-taints(best), int(used[name]-used[best]), alike[name]-alike[best]) < 0 {
			best = name
		}
	}
	return best
}

func milliCPU(p *corev1.Pod) (sum int64) {
	for _, container := range p.Spec.Containers {
		sum += container.Resources.Requests.Cpu().MilliValue()
	}
	return sum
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

func (c *Cluster) readyByApp() map[string]int {
	ready := map[string]int{}
	for _, p := range c.pods {
		if p.DeletionTimestamp == nil && p.Status.Phase == corev1.PodRunning && nodeReady(c.nodes[p.Spec.NodeName]) {
			ready[p.Labels["app"]]++
		}
	}
	return ready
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
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	p.Status.Conditions = append([]corev1.PodCondition{ready}, p.Status.Conditions...)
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
