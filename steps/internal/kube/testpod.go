package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// testLabel is on every test pod. Its value names the pods of one verification.
const testLabel = "kwiz/verify"

// TestPod is a pause container that shows whether a node can run pods.
type TestPod struct {
	Name, Batch, Image string
	Node               Node
	Life               time.Duration // after which its kubelet ends it, should kwiz have died
}

// manifest passes the restricted Pod Security Standard, and requests nothing, so that it fits on a full node.
// It is in kube-system, which admission policies and NetworkPolicies tend to leave alone.
func (p TestPod) manifest() *corev1.Pod {
	// With an owner, one that is left behind blocks no drain.
	owner := metav1.OwnerReference{
		APIVersion: "v1", Kind: "Node", Name: p.Node.Name, UID: p.Node.UID, Controller: new(true),
	}
	amounts := func(cpu, memory string) corev1.ResourceList {
		return corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: p.Name, Namespace: metav1.NamespaceSystem, Labels: map[string]string{testLabel: p.Batch},
			OwnerReferences: []metav1.OwnerReference{owner},
		},
		Spec: corev1.PodSpec{
			NodeName:                      p.Node.Name,
			Tolerations:                   []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
			ActiveDeadlineSeconds:         new(int64(p.Life.Seconds())),
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			Containers: []corev1.Container{{
				Name: "pause", Image: p.Image, ImagePullPolicy: corev1.PullIfNotPresent,
				Resources: corev1.ResourceRequirements{Requests: amounts("0", "0"), Limits: amounts("1", "64Mi")},
				SecurityContext: &corev1.SecurityContext{
					RunAsUser: new(int64(65535)), RunAsNonRoot: new(true), ReadOnlyRootFilesystem: new(true),
					AllowPrivilegeEscalation: new(false),
					Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
					SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				},
			}},
		},
	}
}

// TestPodState is how far a test pod has come.
type TestPodState struct {
	UID     string
	IP      string // set once it runs
	Problem error  // what has kept it from running so far, if anything is known
}

const usualStart = 3 * time.Second

// EnsureTestPod creates the pod unless it exists, and says how far it has come. Its error is the API's.
func (c *Client) EnsureTestPod(ctx context.Context, p TestPod) (TestPodState, error) {
	pods := c.api.CoreV1().Pods(metav1.NamespaceSystem)
	pod, err := pods.Get(ctx, p.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = pods.Create(ctx, p.manifest(), metav1.CreateOptions{})
		if refusal := new(apierrors.StatusError); errors.As(err, &refusal) && !apierrors.IsAlreadyExists(err) {
			return TestPodState{Problem: fmt.Errorf(
				"the API server does not admit the test pod: %s", refusal.Error())}, nil
		}
		return TestPodState{}, classify(err)
	}
	if err != nil {
		return TestPodState{}, classify(err)
	}
	state := TestPodState{UID: string(pod.UID)}
	if pod.Status.Phase == corev1.PodFailed { // its kubelet has rejected it, and may take the next
		state.Problem = fmt.Errorf("%s: %s", pod.Status.Reason, pod.Status.Message)
		return state, ignoreNotFound(pods.Delete(ctx, p.Name, metav1.DeleteOptions{}))
	}
	running := func(s corev1.ContainerStatus) bool { return s.State.Running != nil }
	if slices.ContainsFunc(pod.Status.ContainerStatuses, running) {
		state.IP = pod.Status.PodIP
	} else if c.Now().Sub(pod.CreationTimestamp.Time) > usualStart { // a list of events is costly
		state.Problem = c.lastWarning(ctx, pod)
	}
	return state, nil
}

// lastWarning is the latest of a pod's Warning events. Only those say why a sandbox could not be made.
func (c *Client) lastWarning(ctx context.Context, pod *corev1.Pod) error {
	selector := "type=Warning,involvedObject.uid=" + string(pod.UID)
	events, err := c.api.CoreV1().Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: selector})
	if err != nil || len(events.Items) == 0 {
		return nil //nolint:nilerr // without events the pod is only late
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int {
		return a.LastTimestamp.Compare(b.LastTimestamp.Time)
	})
	return errors.New(last.Message)
}

// DeleteTestPods deletes a batch of test pods, and those of any batch that have outlived their Life.
func (c *Client) DeleteTestPods(ctx context.Context, batch string) error {
	pods := c.api.CoreV1().Pods(metav1.NamespaceSystem)
	all, err := pods.List(ctx, metav1.ListOptions{LabelSelector: testLabel})
	if err != nil {
		return classify(err)
	}
	for _, pod := range all.Items {
		if pod.Labels[testLabel] != batch && pod.Status.Phase != corev1.PodFailed {
			continue
		}
		err := pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
		if err = ignoreNotFound(err); err != nil {
			return err
		}
	}
	return nil
}

// HasTestPods reports whether a batch has pods that are not being deleted.
func (c *Client) HasTestPods(ctx context.Context, batch string) (bool, error) {
	options := metav1.ListOptions{LabelSelector: testLabel + "=" + batch}
	pods, err := c.api.CoreV1().Pods(metav1.NamespaceSystem).List(ctx, options)
	staying := func(p corev1.Pod) bool { return p.DeletionTimestamp == nil }
	return err == nil && slices.ContainsFunc(pods.Items, staying), classify(err)
}

// APIService is the HOST:PORT of the Service kubernetes, which every cluster has.
func (c *Client) APIService(ctx context.Context) (string, error) {
	service, err := c.api.CoreV1().Services(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return "", classify(err)
	}
	return net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(service.Spec.Ports[0].Port))), nil
}

// ReachKubelet says why the API server cannot reach a node's kubelet, as it does for logs and exec.
func (c *Client) ReachKubelet(ctx context.Context, node string) error {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	err := c.api.CoreV1().RESTClient().Get().Resource("nodes").Name(node).SubResource("proxy").
		Suffix("healthz").MaxRetries(0).Do(ctx).Error()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return errors.New("no answer")
	}
	return errors.New(strings.TrimPrefix(classify(err).Error(), "error trying to reach service: "))
}

// StartingAgents lists a node's DaemonSet pods on the host's network that are not ready.
// A CNI plugin and kube-proxy are such pods.
func (c *Client) StartingAgents(ctx context.Context, node string) (names []string, _ error) {
	list := c.api.CoreV1().Pods(metav1.NamespaceAll).List
	err := eachItem(ctx, list, metav1.ListOptions{FieldSelector: onNode(node)}, func(pod *corev1.Pod) {
		owner := metav1.GetControllerOf(pod)
		if owner != nil && owner.Kind == "DaemonSet" && pod.Spec.HostNetwork && !isReady(pod) {
			names = append(names, pod.Namespace+"/"+pod.Name)
		}
	})
	return names, err
}
