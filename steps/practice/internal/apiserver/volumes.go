package apiserver

import (
	"maps"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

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
