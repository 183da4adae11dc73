package apiserver

import (
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
)

// Deny makes a webhook refuse a pod's eviction, with an HTTP status.
func (c *Cluster) Deny(pod string, code int32, why string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	message := `admission webhook "guard.example" denied the request: ` + why
	c.refusals[pod] = metav1.Status{Status: metav1.StatusFailure, Code: code, Message: message}
}

func (c *Cluster) listPods(r *http.Request) runtime.Object {
	byField, err := fields.ParseSelector(r.FormValue("fieldSelector"))
	if err != nil {
		return badRequest(err)
	}
	byLabel, err := labels.Parse(r.FormValue("labelSelector"))
	if err != nil {
		return badRequest(err)
	}
	list := new(corev1.PodList)
	node, byNode := byField.RequiresExactMatch("spec.nodeName")
	for _, p := range c.pods {
		if (!byNode || p.Spec.NodeName == node) && byLabel.Matches(labels.Set(p.Labels)) {
			list.Items = append(list.Items, *p)
		}
	}
	return list
}

func (c *Cluster) findPod(r *http.Request) int {
	return slices.IndexFunc(c.pods, func(p *corev1.Pod) bool {
		return p.Namespace == r.PathValue("namespace") && p.Name == r.PathValue("name")
	})
}

func (c *Cluster) evictPod(r *http.Request) runtime.Object {
	i := c.findPod(r)
	if i < 0 {
		return notFound("pods", r)
	}
	pod, pdb := c.pods[i], c.pdb().Status
	if refusal, denied := c.refusals[pod.Name]; denied {
		return &refusal
	}
	if isLiveWeb(pod) && pod.Status.Phase == corev1.PodRunning && pdb.DisruptionsAllowed == 0 {
		const message = "Cannot evict pod as it would violate the pod's disruption budget."
		refusal := apierrors.NewTooManyRequests(message, 0).ErrStatus
		refusal.Details.Causes = []metav1.StatusCause{{
			Type: policyv1.DisruptionBudgetCause,
			Message: fmt.Sprintf("The disruption budget web needs %d healthy pods and has %d currently",
				pdb.DesiredHealthy, pdb.CurrentHealthy),
		}}
		return &refusal
	}
	if !r.URL.Query().Has("dryRun") {
		c.evictions++
		terminate(pod)
	}
	return success
}

func (c *Cluster) deletePod(r *http.Request) runtime.Object {
	i := c.findPod(r)
	if i < 0 {
		return notFound("pods", r)
	}
	options := new(metav1.DeleteOptions)
	if decode(r, options) == nil && options.GracePeriodSeconds != nil && *options.GracePeriodSeconds == 0 {
		c.pods = slices.Delete(c.pods, i, i+1)
	} else {
		terminate(c.pods[i])
	}
	return success
}

func terminate(pod *corev1.Pod) {
	if pod.DeletionTimestamp == nil {
		pod.DeletionTimestamp = new(metav1.Now())
	}
}
