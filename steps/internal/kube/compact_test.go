package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestReplicasShareOnlyWhatIsEqual(t *testing.T) {
	pods := compactor{}
	replica := func(name, cpu, revision string) Pod {
		return pods.compact(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Labels: map[string]string{"revision": revision}, OwnerReferences: []metav1.OwnerReference{{UID: "set"}},
			},
			Spec: corev1.PodSpec{
				Containers: []corev1.Container{{
					VolumeMounts: []corev1.VolumeMount{{Name: "token-" + name}},
					Resources:    corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
				}},
				Volumes: []corev1.Volume{
					{Name: "token-" + name, VolumeSource: corev1.VolumeSource{Projected: new(corev1.ProjectedVolumeSource)}},
					{Name: "data", VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}}},
				},
			},
		})
	}
	a, b, resized := replica("a", "1", "1"), replica("b", "1", "1"), replica("c", "2", "2")
	if &a.Object.Spec.Containers[0] != &b.Object.Spec.Containers[0] {
		t.Error("equal containers are kept twice")
	}
	if cpu := resized.Object.Spec.Containers[0].Resources.Requests.Cpu(); cpu.Value() != 2 || resized.Labels["revision"] != "2" {
		t.Errorf("the third pod has %v CPUs and the labels %v", cpu, resized.Labels)
	}
	if volumes := b.Object.Spec.Volumes; len(volumes) != 1 || volumes[0].PersistentVolumeClaim.ClaimName != "b" {
		t.Errorf("the second pod has the volumes %v", volumes)
	}
}
