package apiserver

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
)

// ServiceAddress is that of the Service kubernetes.
const ServiceAddress = "10.96.0.1"

var apiService = &corev1.Service{
	Spec: corev1.ServiceSpec{ClusterIP: ServiceAddress, Ports: []corev1.ServicePort{{Port: 443}}},
}

// BreakCNI has a node make no sandbox for a pod from now on, with that error. An empty one repairs it.
func (c *Cluster) BreakCNI(node, message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.brokenCNI[node] = message
}

// createPod takes a pod that names its node, and starts it at once unless that node cannot.
func (c *Cluster) createPod(r *http.Request) runtime.Object {
	pod := new(corev1.Pod)
	if err := decode(r, pod); err != nil {
		return badRequest(err)
	}
	if c.nodes[pod.Spec.NodeName] == nil {
		return badRequest(errors.New("the practice cluster takes only pods that name a node"))
	}
	if slices.ContainsFunc(c.pods, func(p *corev1.Pod) bool { return p.Name == pod.Name }) {
		return &apierrors.NewAlreadyExists(corev1.Resource("pods"), pod.Name).ErrStatus
	}
	pod.UID, pod.CreationTimestamp = types.UID(rand.String(16)), metav1.Now()
	c.pods = append(c.pods, pod)
	return pod
}

func (c *Cluster) getPod(r *http.Request) runtime.Object {
	i := c.findPod(r)
	if i < 0 {
		return notFound("pods", r)
	}
	pod := c.pods[i]
	if node := pod.Spec.NodeName; pod.Status.Phase == "" && nodeReady(c.nodes[node]) && c.brokenCNI[node] == "" {
		setReady(pod)
		pod.Status.PodIP = fmt.Sprintf("10.244.%d.%d", i/250, 1+i%250)
		running := corev1.ContainerState{Running: new(corev1.ContainerStateRunning)}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: running}}
	}
	return pod
}

// listSystemPods knows the test pods by their label, and leaves other selectors to the add-ons.
func (c *Cluster) listSystemPods(r *http.Request) runtime.Object {
	if strings.HasPrefix(r.FormValue("labelSelector"), "kwiz/") {
		return c.listPods(r)
	}
	return c.listAddonPods(r)
}

func (c *Cluster) listPodEvents(r *http.Request) runtime.Object {
	events := new(corev1.EventList)
	for _, pod := range c.pods {
		if message := c.brokenCNI[pod.Spec.NodeName]; message != "" &&
			strings.HasSuffix(r.FormValue("fieldSelector"), "="+string(pod.UID)) {
			events.Items = append(events.Items, corev1.Event{Message: "Failed to create pod sandbox: " + message})
		}
	}
	return events
}

func (c *Cluster) kubeletHealth(r *http.Request) runtime.Object {
	if !nodeReady(c.nodes[r.PathValue("name")]) {
		return badRequest(errors.New("error trying to reach service: connection refused"))
	}
	return success
}

// Forbid has the API deny, when it is asked beforehand, a verb on a resource.
func (c *Cluster) Forbid(verb, resource string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forbidden = append(c.forbidden, verb+" "+resource, "* *")
}

func (c *Cluster) reviewAccess(r *http.Request) runtime.Object {
	review := new(authorizationv1.SelfSubjectAccessReview)
	if err := decode(r, review); err != nil {
		return badRequest(err)
	}
	asked := review.Spec.ResourceAttributes
	review.Status.Allowed = !slices.Contains(c.forbidden, asked.Verb+" "+asked.Resource)
	return review
}
