package kube

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubectl/pkg/drain"

	"kwiz/steps/internal/lists"
)

// Filter chooses the pods that a drain is about.
type Filter struct {
	Selector          string
	SkipWaitForDelete int // seconds
	ChunkSize         int64
}

// Pod is a pod, with what its removal would cost.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Labels          map[string]string
	Owner           types.UID // its controller
	Bare            bool      // nothing will replace it
	EmptyDir        bool      // it has data that goes with it
	Guarded         bool      // PodDisruptionBudgets apply to it
	Ending          bool      // it has finished, or is terminating
	Ready           bool
	Surging         bool // its ReplicaSet has let go of it; see BeginSurge
	NamesNode       bool // it was created with its nodeName
	Priority        int32
	IndexFailures   int32 // so far, of its index in a Job with backoffLimitPerIndex
	Object          *corev1.Pod
}

// NewPod summarizes a pod. One that is surging is shown as its ReplicaSet's still.
func NewPod(pod *corev1.Pod) Pod {
	surging := pod.Annotations[surgeMark] != ""
	if surging {
		pod = asAdopted(pod)
	}
	finished := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	staying := !finished && pod.DeletionTimestamp == nil
	isEmptyDir := func(v corev1.Volume) bool { return v.EmptyDir != nil }
	p := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, Labels: pod.Labels, Object: pod,
		Bare: staying, Ending: !staying, Surging: surging, Priority: scheduling.PodPriority(pod),
		EmptyDir: staying && slices.ContainsFunc(pod.Spec.Volumes, isEmptyDir),
		Guarded:  staying && pod.Status.Phase != corev1.PodPending,
	}
	p.Ready = isReady(p.Object)
	failures, _ := strconv.ParseInt(pod.Annotations[batchv1.JobIndexFailureCountAnnotation], 10, 32)
	p.IndexFailures = int32(failures)
	// A nodeName that the scheduler has bound has no manager.
	p.NamesNode = slices.ContainsFunc(pod.ManagedFields, func(m metav1.ManagedFieldsEntry) bool {
		return m.Subresource == "" && m.FieldsV1 != nil &&
			bytes.Contains(m.FieldsV1.GetRawBytes(), []byte(`"f:nodeName"`))
	})
	// A DaemonSet's pod passes a drain's filters only when its DaemonSet is gone.
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind != "DaemonSet" {
		p.Owner, p.Bare = owner.UID, false
	}
	return p
}

func (p Pod) String() string { return p.Namespace + "/" + p.Name }

// Condition returns the pod's condition of that type, or zero.
func (p Pod) Condition(kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range p.Object.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Finalizers leaves out the one that the Job controller takes off every pod that has stopped. It is nil for none.
func (p Pod) Finalizers() []string {
	return lists.Distinct(lists.Without(p.Object.Finalizers, batchv1.JobTrackingFinalizer))
}

// Critical reports whether the pod is of the class system-cluster-critical or system-node-critical.
func (p Pod) Critical() bool { return p.Priority >= 2_000_000_000 }

// EvictionOrder sorts pods of low priority first, and among those the unready ones, which serve no traffic.
func EvictionOrder(a, b Pod) int {
	serving := func(p Pod) int {
		if p.Ready {
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(a.Priority, b.Priority), serving(a)-serving(b),
		cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// NodePods is what runs on a node.
type NodePods struct {
	Pods       []Pod    // to be removed
	DaemonSets []string // pods that stay, as NAMESPACE/NAME
}

// NodePods applies kubectl drain's filters to the pods of a node. It lets them all
// through and notes why kubectl would object, so that every objection can be shown at once.
func (c *Client) NodePods(ctx context.Context, node string, filter Filter) (NodePods, error) {
	return drainFilter(ctx, c.api, node, filter)
}

func drainFilter(ctx context.Context, api kubernetes.Interface, node string, filter Filter) (NodePods, error) {
	var nodePods NodePods
	helper := drain.Helper{
		Ctx: ctx, Client: api, Out: io.Discard, ErrOut: io.Discard, ChunkSize: cmp.Or(filter.ChunkSize, 500),
		PodSelector: filter.Selector, SkipWaitForDeleteTimeoutSeconds: filter.SkipWaitForDelete,
		Force: true, DeleteEmptyDirData: true, IgnoreAllDaemonSets: true,
	}
	list, errs := helper.GetPodsForDeletion(node)
	if len(errs) > 0 {
		return NodePods{}, classify(errors.Join(errs...))
	}
	nodePods.Pods = lists.Map(list.Pods(), func(pod corev1.Pod) Pod { return NewPod(&pod) })
	// kubectl reports the pods that it skipped only in a warning's text.
	for warning := range strings.SplitSeq(list.Warnings(), "; ") {
		if pods, found := strings.CutPrefix(warning, "ignoring DaemonSet-managed Pods: "); found {
			nodePods.DaemonSets = strings.Split(pods, ", ")
		}
	}
	return nodePods, nil
}

// onNode is the field selector for a node's pods, or with an empty name for unscheduled pods.
func onNode(name string) string { return fields.OneTermEqualSelector("spec.nodeName", name).String() }

func (c *Client) pods(ctx context.Context, namespace string, options metav1.ListOptions) ([]*corev1.Pod, error) {
	pods, _, err := allItems[*corev1.Pod](ctx, c.api.CoreV1().Pods(namespace).List, options)
	return pods, err
}

func (c *Client) podsOn(ctx context.Context, node string) ([]*corev1.Pod, error) {
	return c.pods(ctx, metav1.NamespaceAll, metav1.ListOptions{FieldSelector: onNode(node)})
}

// ForgetPods deletes a node's pods without waiting for a kubelet to confirm it, and names them.
func (c *Client) ForgetPods(ctx context.Context, node string) ([]string, error) {
	pods, err := c.podsOn(ctx, node)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, pod := range pods {
		now := metav1.NewPreconditionDeleteOptions(string(pod.UID))
		now.GracePeriodSeconds = new(int64(0))
		if err := ignoreNotFound(c.api.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *now)); err != nil {
			return names, err
		}
		names = append(names, pod.Namespace+"/"+pod.Name)
	}
	return names, nil
}

func isReady(pod *corev1.Pod) bool {
	return Pod{Object: pod}.Condition(corev1.PodReady).Status == corev1.ConditionTrue
}
