package apiserver

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"kwiz/steps/internal/kube"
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
	pod := c.pods[i]
	if refusal, denied := c.refusals[pod.Name]; denied {
		return &refusal
	}
	for _, pdb := range c.pdbs() {
		if !kube.NewPDB(&pdb).Covers(kube.NewPod(pod)) || pdb.Status.DisruptionsAllowed > 0 {
			continue
		}
		const message = "Cannot evict pod as it would violate the pod's disruption budget."
		refusal := apierrors.NewTooManyRequests(message, 0).ErrStatus
		refusal.Details.Causes = []metav1.StatusCause{{
			Type: policyv1.DisruptionBudgetCause,
			Message: fmt.Sprintf("The disruption budget %s needs %d healthy pods and has %d currently",
				pdb.Name, pdb.Status.DesiredHealthy, pdb.Status.CurrentHealthy),
		}}
		return &refusal
	}
	if !r.URL.Query().Has("dryRun") {
		c.evictions[pod.Labels["app"]]++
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
		grace := ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0) // a pod that asks for time uses it all
		pod.DeletionGracePeriodSeconds = &grace
		pod.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(kube.Seconds(grace))}
	}
}

// Attach gives a node a volume, bound to the claim of the same name.
func (c *Cluster) Attach(volume, node string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.volumes[volume] = node
}

// detachVolumes frees the volumes that no pod has used for a while, and those of an empty node that is out of service.
func (c *Cluster) detachVolumes() {
	maps.DeleteFunc(c.volumes, func(volume, name string) bool {
		claims := func(v corev1.Volume) bool {
			return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == volume
		}
		if c.count(func(p *corev1.Pod) bool { return slices.ContainsFunc(p.Spec.Volumes, claims) }) > 0 {
			c.lastUsed[volume] = time.Now()
		} else if last, used := c.lastUsed[volume]; used && time.Since(last) > 10*c.podDelay {
			return true
		}
		outOfService := func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService }
		node := c.nodes[name]
		return node != nil && c.count(func(p *corev1.Pod) bool { return p.Spec.NodeName == name }) == 0 &&
			slices.ContainsFunc(node.Spec.Taints, outOfService)
	})
}

func volume(name string) *corev1.PersistentVolume {
	claim := &corev1.ObjectReference{Namespace: metav1.NamespaceDefault, Name: name}
	spec := corev1.PersistentVolumeSpec{ClaimRef: claim}
	return &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
}

func getVolume(r *http.Request) runtime.Object { return volume(r.PathValue("name")) }

func (c *Cluster) listVolumes(*http.Request) runtime.Object {
	list := new(corev1.PersistentVolumeList)
	for name := range c.volumes {
		list.Items = append(list.Items, *volume(name))
	}
	return list
}

func (c *Cluster) listAttachments(*http.Request) runtime.Object {
	list := new(storagev1.VolumeAttachmentList)
	for volume, node := range c.volumes {
		source := storagev1.VolumeAttachmentSource{PersistentVolumeName: &volume}
		list.Items = append(list.Items, storagev1.VolumeAttachment{
			ObjectMeta: metav1.ObjectMeta{Name: volume, UID: types.UID(volume)},
			Spec:       storagev1.VolumeAttachmentSpec{NodeName: node, Source: source},
		})
	}
	return list
}
