package kube

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Mention is an object that has a text in it.
type Mention struct {
	Object string   // KIND NAMESPACE/NAME
	Places []string // its keys, variables or arguments; never their values
}

// Search finds the texts that match in the ConfigMaps and Opaque Secrets, and in the variables, arguments and host
// aliases of the workloads and of the pods that have no controller. Lists of hosts that bypass a proxy do not count.
// With an error, it returns what it could find.
func (c *Client) Search(ctx context.Context, matches func(text string) bool) ([]Mention, error) {
	var mu sync.Mutex
	var found []Mention
	look := func(kind string, object metav1.ObjectMeta, texts map[string]string) {
		places := slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(place string) bool {
			return strings.HasSuffix(strings.ToLower(place), "no_proxy") || !matches(texts[place])
		})
		if len(places) > 0 {
			mu.Lock()
			defer mu.Unlock()
			found = append(found, Mention{fmt.Sprintf("%s %s/%s", kind, object.Namespace, object.Name), places})
		}
	}

	const everywhere = metav1.NamespaceAll
	core, apps, all := c.api.CoreV1(), c.api.AppsV1(), metav1.ListOptions{}
	var searching errgroup.Group
	searching.Go(func() error {
		return eachItem(ctx, core.ConfigMaps(everywhere).List, all, func(cm *corev1.ConfigMap) {
			look("ConfigMap", cm.ObjectMeta, cm.Data)
		})
	})
	searching.Go(func() error {
		opaque := metav1.ListOptions{FieldSelector: "type=" + string(corev1.SecretTypeOpaque)}
		return eachItem(ctx, core.Secrets(everywhere).List, opaque, func(secret *corev1.Secret) {
			texts := map[string]string{}
			for key, value := range secret.Data {
				texts[key] = string(value)
			}
			look("Secret", secret.ObjectMeta, texts)
		})
	})
	searching.Go(func() error {
		return eachItem(ctx, apps.DaemonSets(everywhere).List, all, func(set *appsv1.DaemonSet) {
			look("DaemonSet", set.ObjectMeta, textsIn(set.Spec.Template.Spec))
		})
	})
	searching.Go(func() error {
		return eachItem(ctx, apps.Deployments(everywhere).List, all, func(deployment *appsv1.Deployment) {
			look("Deployment", deployment.ObjectMeta, textsIn(deployment.Spec.Template.Spec))
		})
	})
	searching.Go(func() error {
		return eachItem(ctx, apps.StatefulSets(everywhere).List, all, func(set *appsv1.StatefulSet) {
			look("StatefulSet", set.ObjectMeta, textsIn(set.Spec.Template.Spec))
		})
	})
	searching.Go(func() error {
		return eachItem(ctx, c.api.BatchV1().CronJobs(everywhere).List, all, func(job *batchv1.CronJob) {
			look("CronJob", job.ObjectMeta, textsIn(job.Spec.JobTemplate.Spec.Template.Spec))
		})
	})
	searching.Go(func() error {
		return eachItem(ctx, core.Pods(everywhere).List, all, func(pod *corev1.Pod) {
			if !isCoveredByOwner(pod) && pod.Status.Phase != corev1.PodSucceeded &&
				pod.Status.Phase != corev1.PodFailed {
				look("Pod", pod.ObjectMeta, textsIn(pod.Spec))
			}
		})
	})
	err := searching.Wait()
	slices.SortFunc(found, func(a, b Mention) int { return strings.Compare(a.Object, b.Object) })
	return found, err
}

// isCoveredByOwner reports whether a pod is a workload's that Search reads, or one of kubeadm's static pods.
func isCoveredByOwner(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	_, isStatic := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return owner != nil && owner.APIVersion == "apps/v1" || isStatic && pod.Labels["tier"] == "control-plane"
}

func textsIn(spec corev1.PodSpec) map[string]string {
	texts := map[string]string{}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		texts["the arguments of "+c.Name] = strings.Join(slices.Concat(c.Command, c.Args), " ")
		for _, variable := range c.Env {
			texts[variable.Name] += " " + variable.Value
		}
	}
	for _, alias := range spec.HostAliases {
		texts["hostAliases"] += " " + alias.IP
	}
	return texts
}
