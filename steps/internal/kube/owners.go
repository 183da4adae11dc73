package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Owners are the workloads that some pods belong to.
type Owners struct {
	Jobs         map[types.UID]*batchv1.Job
	StatefulSets map[types.UID]*appsv1.StatefulSet
	Deployments  map[string]*appsv1.Deployment // by NAMESPACE/NAME
	SharedClaims map[string]bool               // likewise; the PersistentVolumeClaims that several nodes may mount
}

// Owners lists each kind of workload that one of the pods belongs to: four lists at most, however many pods there are.
func (c *Client) Owners(ctx context.Context, pods []Pod) (Owners, error) {
	o := Owners{
		Jobs: map[types.UID]*batchv1.Job{}, StatefulSets: map[types.UID]*appsv1.StatefulSet{},
		Deployments: map[string]*appsv1.Deployment{}, SharedClaims: map[string]bool{},
	}
	all := metav1.ListOptions{}
	var reading errgroup.Group
	if slices.ContainsFunc(pods, Pod.OfJob) {
		reading.Go(func() error {
			list := c.api.BatchV1().Jobs(metav1.NamespaceAll).List
			return eachItem(ctx, list, all, func(job *batchv1.Job) { o.Jobs[job.UID] = job })
		})
	}
	if slices.ContainsFunc(pods, Pod.OfStatefulSet) {
		reading.Go(func() error {
			list := c.api.AppsV1().StatefulSets(metav1.NamespaceAll).List
			return eachItem(ctx, list, all, func(set *appsv1.StatefulSet) { o.StatefulSets[set.UID] = set })
		})
	}
	if slices.ContainsFunc(pods, func(p Pod) bool { return p.deployment() != "" }) {
		reading.Go(func() error {
			list := c.api.AppsV1().Deployments(metav1.NamespaceAll).List
			return eachItem(ctx, list, all, func(d *appsv1.Deployment) { o.Deployments[d.Namespace+"/"+d.Name] = d })
		})
	}
	if slices.ContainsFunc(pods, func(p Pod) bool { return p.deployment() != "" && p.HasClaims() }) {
		reading.Go(func() error {
			list := c.api.CoreV1().PersistentVolumeClaims(metav1.NamespaceAll).List
			return eachItem(ctx, list, all, func(claim *corev1.PersistentVolumeClaim) {
				modes := claim.Spec.AccessModes
				if slices.Contains(modes, corev1.ReadWriteMany) || slices.Equal(modes, readOnlyMany) {
					o.SharedClaims[claim.Namespace+"/"+claim.Name] = true
				}
			})
		})
	}
	err := reading.Wait()
	return o, err
}

var readOnlyMany = []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany}

// HasClaims reports whether the pod mounts a PersistentVolumeClaim.
func (p Pod) HasClaims() bool {
	isClaim := func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }
	return slices.ContainsFunc(p.Object.Spec.Volumes, isClaim)
}

// SingleWriterVolume names a volume that a Deployment's pod cannot share with a copy on another node, if it has one.
func (o Owners) SingleWriterVolume(p Pod) string {
	for _, v := range p.Object.Spec.Volumes {
		ownOrShared := isFromAPI(v) || v.EmptyDir != nil || v.Ephemeral != nil || v.HostPath != nil ||
			v.Image != nil || v.CSI != nil || v.NFS != nil
		claim := v.PersistentVolumeClaim
		if !ownOrShared && (claim == nil || !o.SharedClaims[p.Namespace+"/"+claim.ClaimName]) {
			return v.Name
		}
	}
	return ""
}

// Workload is equal for the replicas of one Deployment, or of one other controller. It is empty for a pod without any.
func (p Pod) Workload() string {
	owner := metav1.GetControllerOfNoCopy(p.Object)
	if owner == nil || owner.Kind == "Node" { // a mirror pod
		return ""
	}
	return cmp.Or(p.deployment(), string(owner.UID))
}

// IsReplica reports whether the pod is a ReplicaSet's or a StatefulSet's.
func (p Pod) IsReplica() bool { return p.controlledBy("ReplicaSet") || p.OfStatefulSet() }

// OfJob reports whether the pod is a Job's, and has yet to end.
func (p Pod) OfJob() bool { return !p.Ending && p.controlledBy("Job") }

// OfStatefulSet reports whether the pod is a StatefulSet's.
func (p Pod) OfStatefulSet() bool { return p.controlledBy("StatefulSet") }

func (p Pod) controlledBy(kind string) bool {
	owner := metav1.GetControllerOfNoCopy(p.Object)
	return owner != nil && owner.Kind == kind && isBuiltIn(*owner)
}

// deployment is NAMESPACE/NAME, or empty. A Deployment's ReplicaSet has its name, and then the template's hash.
func (p Pod) deployment() string {
	hash := p.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	if hash == "" || !p.controlledBy("ReplicaSet") {
		return ""
	}
	return p.Namespace + "/" + strings.TrimSuffix(metav1.GetControllerOfNoCopy(p.Object).Name, "-"+hash)
}

// DeploymentOf is nil for a pod that has none.
func (o Owners) DeploymentOf(p Pod) *appsv1.Deployment { return o.Deployments[p.deployment()] }

// TemplateOf is the template of the pod's Deployment or StatefulSet, or nil.
func (o Owners) TemplateOf(p Pod) *corev1.PodTemplateSpec {
	if set := o.StatefulSets[p.Owner]; set != nil {
		return &set.Spec.Template
	}
	if d := o.DeploymentOf(p); d != nil {
		return &d.Spec.Template
	}
	return nil
}

// OperatorOf is the custom resource that owns the pod, or else its Deployment or StatefulSet, as "KIND NAME".
// It is empty if there is none.
func (o Owners) OperatorOf(p Pod) string {
	if set := o.StatefulSets[p.Owner]; set != nil {
		return customOwner(set.OwnerReferences)
	}
	if d := o.DeploymentOf(p); d != nil {
		return customOwner(d.OwnerReferences)
	}
	return p.Operator()
}

// Operator is the custom resource that owns the pod itself, as "KIND NAME". It is empty if there is none.
func (p Pod) Operator() string { return customOwner(p.Object.OwnerReferences) }

func customOwner(owners []metav1.OwnerReference) string {
	for _, owner := range owners {
		if !isBuiltIn(owner) {
			return owner.Kind + " " + owner.Name
		}
	}
	return ""
}

// isBuiltIn reports whether the owner is a workload that Kubernetes itself runs. A CRD's group always has a dot.
func isBuiltIn(owner metav1.OwnerReference) bool {
	kinds := []string{"ReplicaSet", "Deployment", "StatefulSet", "DaemonSet", "Job", "CronJob", "ReplicationController"}
	return slices.Contains(kinds, owner.Kind) && !strings.Contains(owner.APIVersion, ".")
}
