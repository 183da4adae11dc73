package kube

import (
	"context"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/release"
)

// ProxiedNodes lists the nodes that have a static pod which may be a local proxy.
func (c *Client) ProxiedNodes(ctx context.Context) (nodes []string, _ error) {
	// That leaves out the pods of DaemonSets and Deployments, which are nearly all.
	unowned := metav1.ListOptions{LabelSelector: "!controller-revision-hash,!pod-template-hash"}
	pods, err := c.pods(ctx, metav1.NamespaceSystem, unowned)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if _, is := localproxy.In(pod.Spec); is && pod.Annotations[corev1.MirrorPodAnnotationKey] != "" {
			nodes = append(nodes, pod.Spec.NodeName)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes), nil
}

// RestartProxies has kube-proxy read its settings again. Its rules stay in the kernel meanwhile.
// A rolling restart would stall on any node that is down.
func (c *Client) RestartProxies(ctx context.Context) error {
	proxies := metav1.ListOptions{LabelSelector: "k8s-app=kube-proxy"}
	return classify(c.api.CoreV1().Pods(metav1.NamespaceSystem).DeleteCollection(ctx, metav1.DeleteOptions{}, proxies))
}

// RefusesTrialPod says why a pod like that of kubeadm's health check would not be admitted, by a dry run.
func (c *Client) RefusesTrialPod(ctx context.Context) (why string) {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "upgrade-health-check-"},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(999)), RunAsGroup: new(int64(999)),
			},
			Containers: []corev1.Container{{Name: "upgrade-health-check", Image: "registry.k8s.io/pause:3.10"}},
		},
	}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).Create(ctx, pod, dryRun)
	if apierrors.IsForbidden(err) {
		return err.Error()
	}
	return ""
}

// DeprecatedAPI is an API that some client uses, and that a later minor version no longer serves.
type DeprecatedAPI struct {
	Name    string // GROUP/VERSION/RESOURCE
	Removed release.Version
}

// DeprecatedAPIs lists the deprecated APIs that an API server has been asked for since it started.
func (c *Client) DeprecatedAPIs(ctx context.Context, s Server) ([]DeprecatedAPI, error) {
	samples, err := c.servers.route(s).metric(ctx, deprecatedMetric)
	return deprecatedAPIs(samples), err
}

const deprecatedMetric = "apiserver_requested_deprecated_apis"

func deprecatedAPIs(samples []sample) (apis []DeprecatedAPI) {
	for _, sample := range samples {
		if removed := release.Reported(sample.labels["removed_release"] + ".0"); !removed.IsZero() {
			name := path.Join(sample.labels["group"], sample.labels["version"], sample.labels["resource"])
			apis = append(apis, DeprecatedAPI{name, removed})
		}
	}
	return apis
}
