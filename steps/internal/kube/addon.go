package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Addon is a workload in kube-system that kubeadm upgrades. Its container has its name.
type Addon struct{ Name, resource, label string }

// The add-ons.
var (
	CoreDNS   = Addon{"coredns", "deployments", "k8s-app=kube-dns"}
	KubeProxy = Addon{"kube-proxy", "daemonsets", "k8s-app=kube-proxy"}
)

// AddonState is what an add-on runs. The zero value is one that the cluster does not have.
type AddonState struct {
	Image     string
	Available bool     // it has pods, and all of them are ready
	Ready     int      // pods
	Failing   []string // the nodes that have a pod of it which is not ready; "" for a pod without a node
	RollsOut  bool     // a change replaces its pods by itself
	Outdated  bool     // it has pods that a change has yet to replace
	IsManaged bool     // it is labelled as one that something other than kubeadm manages
}

// Addon reads an add-on's workload.
func (c *Client) Addon(ctx context.Context, a Addon) (AddonState, error) {
	body, err := c.api.AppsV1().RESTClient().Get().SetHeader("Accept", "application/json").
		Namespace(metav1.NamespaceSystem).Resource(a.resource).Name(a.Name).Do(ctx).Raw()
	if err != nil {
		return AddonState{}, ignoreNotFound(err)
	}
	var workload struct { // the fields of a Deployment and of a DaemonSet
		Metadata metav1.ObjectMeta
		Spec     struct {
			Template       corev1.PodTemplateSpec
			Paused         bool
			UpdateStrategy appsv1.DaemonSetUpdateStrategy
		}
		Status struct {
			ObservedGeneration                             int64
			AvailableReplicas, UnavailableReplicas         int
			NumberAvailable, NumberUnavailable             int
			Replicas, UpdatedReplicas                      int
			DesiredNumberScheduled, UpdatedNumberScheduled int
		}
	}
	if err := json.Unmarshal(body, &workload); err != nil {
		return AddonState{}, fmt.Errorf("kube-system/%s: %w", a.Name, err)
	}
	status := workload.Status
	state := AddonState{
		Image:     a.imageIn(workload.Spec.Template.Spec),
		Ready:     status.AvailableReplicas + status.NumberAvailable,
		RollsOut:  !workload.Spec.Paused && workload.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType,
		IsManaged: isManaged(workload.Metadata),
	}
	observed := status.ObservedGeneration >= workload.Metadata.Generation
	state.Available = observed && state.Ready > 0 && status.UnavailableReplicas+status.NumberUnavailable == 0
	state.Outdated = !observed ||
		status.UpdatedReplicas+status.UpdatedNumberScheduled < status.Replicas+status.DesiredNumberScheduled
	if state.Available {
		return state, nil
	}
	err = c.eachAddonPod(ctx, a, func(pod *corev1.Pod) {
		if !isReady(pod) {
			state.Failing = append(state.Failing, pod.Spec.NodeName)
		}
	})
	return state, err
}

func (c *Client) eachAddonPod(ctx context.Context, a Addon, visit func(*corev1.Pod)) error {
	return eachItem(ctx, c.api.CoreV1().Pods(metav1.NamespaceSystem).List, metav1.ListOptions{LabelSelector: a.label},
		visit)
}

// managerMarks are the labels and annotations of the add-on manager, Helm, Argo CD, Flux and their like.
var managerMarks = []string{
	"addonmanager.kubernetes.io/mode", "app.kubernetes.io/managed-by", "meta.helm.sh/release-name",
	"argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "kustomize.toolkit.fluxcd.io/name",
}

func isManaged(meta metav1.ObjectMeta) bool {
	isMarked := func(mark string) bool { return meta.Labels[mark]+meta.Annotations[mark] != "" }
	return len(meta.OwnerReferences) > 0 || slices.ContainsFunc(managerMarks, isMarked)
}

func (a Addon) imageIn(pod corev1.PodSpec) string {
	if i := slices.IndexFunc(pod.Containers, func(c corev1.Container) bool { return c.Name == a.Name }); i >= 0 {
		return pod.Containers[i].Image
	}
	return ""
}

// SetAddonImage changes an add-on's image, and nothing else.
func (c *Client) SetAddonImage(ctx context.Context, a Addon, image string) error {
	patch := fmt.Appendf(nil, `{"spec":{"template":{"spec":{"containers":[{"name":%q,"image":%q}]}}}}`, a.Name, image)
	return classify(c.api.AppsV1().RESTClient().Patch(types.StrategicMergePatchType).
		Namespace(metav1.NamespaceSystem).Resource(a.resource).Name(a.Name).Body(patch).Do(ctx).Error())
}

// AddonPod is a pod of an add-on.
type AddonPod struct {
	Name      string
	Node      string
	Container string // its ID
	Restarts  int
	Problem   string // why it is not ready
}

// AddonPods lists those of an add-on's pods that have the image.
func (c *Client) AddonPods(ctx context.Context, a Addon, image string) (found []AddonPod, _ error) {
	err := c.eachAddonPod(ctx, a, func(pod *corev1.Pod) {
		if a.imageIn(pod.Spec) != image || pod.DeletionTimestamp != nil {
			return
		}
		seen := AddonPod{Name: pod.Name, Node: pod.Spec.NodeName, Problem: "the pod has not started"}
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == a.Name {
				seen.Container, seen.Restarts = status.ContainerID, int(status.RestartCount)
				seen.Problem = whyNotReady(status)
			}
		}
		found = append(found, seen)
	})
	return found, err
}

// AddonLog is the end of the log of an add-on's pod, or empty if that cannot be read.
func (c *Client) AddonLog(ctx context.Context, a Addon, pod string) string {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	options := &corev1.PodLogOptions{Container: a.Name, TailLines: new(int64(10)), LimitBytes: new(int64(8192))}
	text, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).GetLogs(pod, options).DoRaw(ctx)
	if err != nil {
		return ""
	}
	return string(text)
}

func whyNotReady(status corev1.ContainerStatus) string {
	switch exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); {
	case status.Ready && status.RestartCount < 2:
		return ""
	case exit != nil:
		return fmt.Sprintf("the container exited with status %d: %s", exit.ExitCode, cmp.Or(exit.Message, exit.Reason))
	case status.State.Waiting != nil:
		return status.State.Waiting.Reason + " " + status.State.Waiting.Message
	}
	return "the readiness probe has not passed"
}
