package apiserver

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"kwiz/steps/internal/kube"
)

// SetAddon gives coredns or kube-proxy an image, which it rolls out at once.
func (c *Cluster) SetAddon(name, image string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.addons[name] = image
	if name == kube.CoreDNS.Name && c.settings[kube.Corefile] == "" {
		c.settings[kube.Corefile] = ".:53 {\n    errors\n}\n"
	}
}

// DeleteAddon deletes an add-on's workload, and leaves its ConfigMap.
func (c *Cluster) DeleteAddon(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.addons, name)
	c.pods = slices.DeleteFunc(c.pods, func(p *corev1.Pod) bool { return strings.HasPrefix(p.Name, name+"-") })
}

// Addon is an add-on's image.
func (c *Cluster) Addon(name string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.addons[name]
}

// SetCrashing says whether the add-ons' pods crash with an image.
func (c *Cluster) SetCrashing(image string, crashing bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.crashing[image] = crashing
}

// DegradeAddons gives each add-on a second pod, on a node where it crashes with any image.
// If stalls is set, that pod holds the rollout up, and the other one keeps the image that it has now.
func (c *Cluster) DegradeAddons(node string, stalls bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.degradedOn = node
	if stalls {
		c.stalledAt = maps.Clone(c.addons)
	}
}

func (c *Cluster) addonPod(name string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Name: name, Image: c.addons[name]}}}
}

func (c *Cluster) getAddon(r *http.Request) runtime.Object {
	name := r.PathValue("name")
	meta, template := metav1.ObjectMeta{Name: name}, corev1.PodTemplateSpec{Spec: c.addonPod(name)}
	var unavailable int32
	if c.degradedOn != "" {
		unavailable = 1
	}
	switch resource := r.PathValue("resource"); {
	case c.addons[name] == "":
		return notFound(resource, r)
	case resource == "daemonsets":
		status := appsv1.DaemonSetStatus{NumberAvailable: 1, NumberUnavailable: unavailable}
		return &appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}, Status: status}
	}
	status := appsv1.DeploymentStatus{AvailableReplicas: 1, UnavailableReplicas: unavailable}
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Template: template}, Status: status}
}

// changeAddon takes only the image from an update or a patch.
func (c *Cluster) changeAddon(r *http.Request) runtime.Object {
	var written appsv1.DaemonSet
	var err error
	if r.Method == http.MethodPatch {
		err = json.NewDecoder(r.Body).Decode(&written)
	} else {
		err = decode(r, &written)
	}
	if err != nil {
		return badRequest(err)
	}
	for _, container := range written.Spec.Template.Spec.Containers {
		c.addons[container.Name] = container.Image
	}
	return c.getAddon(r)
}

// listAddonPods lists the pods of the add-on that the request selects.
func (c *Cluster) listAddonPods(r *http.Request) runtime.Object {
	byLabel := map[string]string{"k8s-app=kube-dns": "coredns", "k8s-app=kube-proxy": "kube-proxy"}
	name := byLabel[r.FormValue("labelSelector")]
	image := c.addons[name]
	if image == "" {
		return new(corev1.PodList)
	}
	running := cmp.Or(c.stalledAt[name], image)
	pods := []corev1.Pod{podOfAddon(name, running, "cp1", c.crashing[running])}
	if c.degradedOn != "" {
		pods = append(pods, podOfAddon(name, image, c.degradedOn, true))
	}
	return &corev1.PodList{Items: pods}
}

func podOfAddon(name, image, node string, crashes bool) corev1.Pod {
	status := corev1.ContainerStatus{Name: name, ContainerID: image, Ready: true}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue}
	if crashes {
		status.Ready, status.RestartCount, ready.Status = false, 3, corev1.ConditionFalse
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error"}
	}
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-" + node},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: name, Image: image}}},
		Status: corev1.PodStatus{
			Conditions: []corev1.PodCondition{ready}, ContainerStatuses: []corev1.ContainerStatus{status},
		},
	}
}
