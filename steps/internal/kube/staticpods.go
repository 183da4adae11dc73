package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/engine"
)

// The annotations that a kubelet puts on its static pods.
const (
	configSource = "kubernetes.io/config.source"
	configHash   = "kubernetes.io/config.hash"
	configSeen   = "kubernetes.io/config.seen"
)

// Container is the container of a static pod.
type Container struct {
	Name, ID  string
	Ready     bool // by the kubelet's probes, of which the first comes 10 s or more after the start
	Inherited bool // from an earlier kubelet; the present one may yet replace it
	NoStatus  bool // the kubelet has read the manifest, and does not say whether the container runs
	probe     string
}

// HasProbe reports whether PassesProbe has anything to run.
func (c Container) HasProbe() bool { return c.probe != "" }

// ErrNoProxy is in the error of a kubelet that the API server does not reach.
var ErrNoProxy = errors.New("the kubelet does not answer")

// staticPods asks the node's kubelet. Mirror pods are second best: they lag behind,
// and after a restart still show what the kubelet before saw.
func (c *Client) staticPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	body, err := c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("pods").MaxRetries(0).DoRaw(ctx)
	if err != nil {
		return nil, engine.Retryable(fmt.Errorf("%w: %s", ErrNoProxy, classify(err).Error()))
	}
	var pods corev1.PodList
	if err := json.Unmarshal(body, &pods); err != nil {
		return nil, fmt.Errorf("the kubelet's list of pods: %w", err)
	}
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool { return p.Annotations[configSource] != "file" }), nil
}

// StaticContainers returns the components' containers, once the node's kubelet has the image that is wanted for each,
// and reports none as waiting or stopped.
func (c *Client) StaticContainers(ctx context.Context, node string, images map[string]string) ([]Container, error) {
	pods, err := c.staticPods(ctx, node)
	if err != nil {
		return nil, err
	}
	return containersOf(pods, node, images)
}

// MirroredContainers is StaticContainers by the mirror pods, for a kubelet that the API server does not reach.
// It cannot tell which kubelet has started a container.
func (c *Client) MirroredContainers(ctx context.Context, node string, images map[string]string) ([]Container, error) {
	mirrors, err := c.mirrorPods(ctx, node)
	if err != nil {
		return nil, err
	}
	containers, err := containersOf(mirrors, node, images)
	for i := range containers {
		containers[i].Inherited = true
	}
	return containers, err
}

// MirroredImages returns the images in the node's mirror pods, by the container's name.
func (c *Client) MirroredImages(ctx context.Context, node string) (map[string]string, error) {
	mirrors, err := c.mirrorPods(ctx, node)
	images := map[string]string{}
	for _, mirror := range mirrors {
		for _, container := range mirror.Spec.Containers {
			if mirror.Name == container.Name+"-"+node {
				images[container.Name] = container.Image
			}
		}
	}
	return images, err
}

func (c *Client) mirrorPods(ctx context.Context, node string) ([]corev1.Pod, error) {
	mirrors, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx,
		metav1.ListOptions{FieldSelector: onNode(node)})
	if err != nil {
		return nil, classify(err)
	}
	return slices.DeleteFunc(mirrors.Items,
		func(p corev1.Pod) bool { return p.Annotations[configSource] != "file" }), nil
}

// AlwaysRestarts reports whether the kubelet starts the pod's containers again whenever they end.
func (c *Client) AlwaysRestarts(ctx context.Context, namespace, name string) (bool, error) {
	pod, err := c.api.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return false, ignoreNotFound(err)
	}
	return pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && pod.DeletionTimestamp == nil, nil
}

func containersOf(pods []corev1.Pod, node string, images map[string]string) ([]Container, error) {
	var containers []Container
	for _, component := range slices.Sorted(maps.Keys(images)) {
		i := slices.IndexFunc(pods, func(p corev1.Pod) bool { return p.Name == component+"-"+node })
		if i < 0 {
			return nil, engine.NotYet("the kubelet does not list %s yet", component)
		}
		container, err := runningContainer(pods[i], component, images[component])
		if err != nil {
			return nil, err
		}
		containers = append(containers, container)
	}
	return containers, nil
}

func runningContainer(pod corev1.Pod, name, image string) (Container, error) {
	spec := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == name })
	if spec < 0 || pod.Spec.Containers[spec].Image != image {
		return Container{}, engine.NotYet("the kubelet has not read the new manifest of %s", name)
	}
	for _, status := range pod.Status.ContainerStatuses {
		switch {
		case status.Name != name:
		case status.State.Waiting != nil:
			return Container{}, engine.NotYet("%s is waiting: %s", name, status.State.Waiting.Reason)
		case status.State.Running == nil:
			return Container{}, engine.NotYet("%s has stopped", name)
		default:
			seen, err := time.Parse(time.RFC3339Nano, pod.Annotations[configSeen])
			return Container{
				Name: name, ID: status.ContainerID, Ready: status.Ready, probe: probeURL(pod.Spec.Containers[spec]),
				Inherited: err != nil || status.State.Running.StartedAt.Time.Before(seen),
			}, nil
		}
	}
	return Container{Name: name, NoStatus: true, probe: probeURL(pod.Spec.Containers[spec])}, nil
}

// probeURL is the URL of the container's HTTP probe, if it has one.
func probeURL(c corev1.Container) string {
	probe := cmp.Or(c.ReadinessProbe, c.LivenessProbe)
	if probe == nil || probe.HTTPGet == nil {
		return ""
	}
	get := probe.HTTPGet
	port := get.Port.String()
	for _, p := range c.Ports {
		if p.Name == port {
			port = strconv.Itoa(int(p.ContainerPort))
		}
	}
	scheme := strings.ToLower(string(cmp.Or(get.Scheme, corev1.URISchemeHTTP)))
	return scheme + "://" + net.JoinHostPort(cmp.Or(get.Host, "localhost"), port) + get.Path
}

// PassesProbe runs a container's HTTP probe on the server's host, without waiting for the kubelet to do so.
func (c *Client) PassesProbe(ctx context.Context, s Server, container Container) bool {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, container.probe, nil)
	if err != nil {
		return false
	}
	dial := func(ctx context.Context, _, address string) (net.Conn, error) { return s.Dial(ctx, address) }
	transport := http.Transport{
		DialContext:       dial,
		DisableKeepAlives: true,
		// As for the kubelet: the certificate is self-signed, and nothing is sent or read but a status.
		TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// TouchMirrorPods makes a kubelet look again at the static pods that it is replacing. Having found
// the old pod still there, it would not do so for 10 to 15 s; but it does whenever the mirror
// pod changes. The mark goes with that mirror pod, which the kubelet is about to delete.
func (c *Client) TouchMirrorPods(ctx context.Context, node string) error {
	wanted, err := c.staticPods(ctx, node)
	if err != nil {
		return err
	}
	pods := c.api.CoreV1().Pods(metav1.NamespaceSystem)
	mirrors, err := pods.List(ctx, metav1.ListOptions{LabelSelector: "tier=control-plane", FieldSelector: onNode(node)})
	if err != nil {
		return classify(err)
	}
	for _, mirror := range mirrors.Items {
		outdated := slices.ContainsFunc(wanted, func(p corev1.Pod) bool {
			return p.Name == mirror.Name && p.Annotations[configHash] != mirror.Annotations[configHash]
		})
		if outdated {
			// The UID keeps the annotation off the next mirror pod.
			const format = `{"metadata":{"uid":%q,"annotations":{"kwiz/outdated":%q}}}`
			patch := fmt.Appendf(nil, format, mirror.UID, mirror.ResourceVersion)
			if _, err := pods.Patch(ctx, mirror.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				return classify(err)
			}
		}
	}
	return nil
}
