package apiserver

import (
	"net/http"
	"path"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Object is a Job, a PodDisruptionBudget or a webhook's configuration, on which no controller acts.
type Object interface {
	metav1.Object
	runtime.Object
}

// Put stores an object in the namespace default, or replaces the one of its name. The name is its UID too.
func (c *Cluster) Put(object Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	object.SetNamespace(metav1.NamespaceDefault)
	object.SetUID(types.UID(object.GetName()))
	c.objects = slices.DeleteFunc(c.objects, func(o Object) bool { return o.GetUID() == object.GetUID() })
	c.objects = append(c.objects, object.DeepCopyObject().(Object))
}

// UpdatePod changes a pod, and reports whether it exists.
func (c *Cluster) UpdatePod(name string, change func(*corev1.Pod)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.pods, func(p *corev1.Pod) bool { return p.Name == name })
	if i >= 0 {
		change(c.pods[i])
	}
	return i >= 0
}

// OnEviction has a webhook see every eviction request, before the PodDisruptionBudgets do. It may take its time.
func (c *Cluster) OnEviction(webhook func(r *http.Request, pod string)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.webhook = webhook
}

// admit calls the webhook without the cluster's lock.
func (c *Cluster) admit(r *http.Request) {
	c.mu.Lock()
	webhook := c.webhook
	c.mu.Unlock()
	if webhook != nil && path.Base(r.URL.Path) == "eviction" {
		webhook(r, r.PathValue("name"))
	}
}

// stored lists the objects of one type.
func stored[T any](c *Cluster) (items []T) {
	for _, object := range c.objects {
		if item, is := any(object).(*T); is {
			items = append(items, *item)
		}
	}
	return items
}

func (c *Cluster) listJobs(*http.Request) runtime.Object {
	return &batchv1.JobList{Items: stored[batchv1.Job](c)}
}

func (c *Cluster) listWebhooks(r *http.Request) runtime.Object {
	if r.PathValue("resource") == "mutatingwebhookconfigurations" {
		return new(admissionv1.MutatingWebhookConfigurationList)
	}
	return &admissionv1.ValidatingWebhookConfigurationList{Items: stored[admissionv1.ValidatingWebhookConfiguration](c)}
}

func (c *Cluster) listPDBs(*http.Request) runtime.Object {
	return &policyv1.PodDisruptionBudgetList{Items: c.pdbs()}
}

func (c *Cluster) pdbs() []policyv1.PodDisruptionBudget {
	return append(stored[policyv1.PodDisruptionBudget](c), c.deploymentPDBs()...)
}
