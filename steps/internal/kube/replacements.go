package kube

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// DryRunReplacements creates a pod from each owner's template as a dry run, and returns the objections by owner.
// Admission looks only at new pods, so one that runs may have long been forbidden. It takes one request's timeout.
func (c *Client) DryRunReplacements(ctx context.Context, pods []Pod, owners Owners) map[types.UID]Objection {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	objections, asked := map[types.UID]Objection{}, map[types.UID]bool{}
	var mu sync.Mutex
	var asking errgroup.Group
	asking.SetLimit(maxInFlight)
	for _, p := range pods {
		template := owners.nextTemplate(p)
		if template == nil || p.Ending || asked[p.Owner] {
			continue
		}
		asked[p.Owner] = true
		asking.Go(func() error {
			if objection, objected := replacementObjection(c.dryRunReplacement(ctx, p, template)); objected {
				mu.Lock()
				defer mu.Unlock()
				objections[p.Owner] = objection
			}
			return nil
		})
	}
	_ = asking.Wait()
	return objections
}

// nextTemplate is what the pod's replacement is made from. It is nil if that is not certain, as during a rollout.
func (o Owners) nextTemplate(p Pod) *corev1.PodTemplateSpec {
	if job := o.Jobs[p.Owner]; job != nil {
		return &job.Spec.Template
	}
	if set := o.StatefulSets[p.Owner]; set != nil {
		onDelete := set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
		if onDelete || set.Status.UpdateRevision == p.Labels[appsv1.StatefulSetRevisionLabel] {
			return &set.Spec.Template
		}
	}
	if d := o.DeploymentOf(p); d != nil && d.Status.UpdatedReplicas == d.Status.Replicas {
		return &d.Spec.Template
	}
	return nil
}

// dryRunReplacement asks as the owner's controller: a policy may well treat an administrator's pods differently.
func (c *Client) dryRunReplacement(ctx context.Context, p Pod, template *corev1.PodTemplateSpec) error {
	owner := metav1.GetControllerOf(p.Object)
	owner.BlockOwnerDeletion = nil
	pod := &corev1.Pod{Spec: *template.Spec.DeepCopy()}
	pod.GenerateName, pod.Labels, pod.Annotations = owner.Name+"-", p.Labels, template.Annotations
	pod.OwnerReferences = []metav1.OwnerReference{*owner}
	for _, v := range p.Object.Spec.Volumes { // a StatefulSet adds those of its claim templates
		inTemplate := slices.ContainsFunc(pod.Spec.Volumes, func(o corev1.Volume) bool { return o.Name == v.Name })
		if v.PersistentVolumeClaim != nil && !inTemplate {
			pod.Spec.Volumes = append(pod.Spec.Volumes, v)
		}
	}
	controller := "system:serviceaccount:kube-system:" + strings.ToLower(owner.Kind) + "-controller"
	return c.api.CoreV1().RESTClient().Post().Namespace(p.Namespace).Resource("pods").MaxRetries(0).
		Param("dryRun", metav1.DryRunAll).SetHeader(authenticationv1.ImpersonateUserHeader, controller).
		Body(pod).Do(ctx).Error()
}

var (
	deniedByPolicy = regexp.MustCompile(`denied (the )?request`)
	// RBAC's refusal is about kwiz's own request.
	inconclusive = regexp.MustCompile(`status unknown for quota|User "[^"]+" cannot`)
	// generatedName differs from one request to the next.
	generatedName = regexp.MustCompile(`^pods "[^"]*" is forbidden: `)
)

func replacementObjection(err error) (_ Objection, objected bool) {
	if err == nil || inconclusive.MatchString(err.Error()) || namespaceTerminating(err) {
		return Objection{}, false
	}
	if strings.Contains(err.Error(), "exceeded quota") {
		return Objection{OverQuota: true}, true
	}
	firm := apierrors.IsForbidden(err) || deniedByPolicy.MatchString(err.Error())
	message := generatedName.ReplaceAllString(err.Error(), "")
	return Objection{Message: message, Firm: firm}, firm || refusedByWebhookFailure(err)
}
