package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/release"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane" // a label and a taint
	// cordonMark is the annotation that is set with a temporary cordon. It lets a later run
	// tell the cordon of a run that was killed from an operator's own.
	cordonMark = "kwiz/temporary-cordon"
	// changedMark is its value once work on the node has begun. From then on only a healthy node is uncordoned.
	changedMark = "changed"
	// unverifiedMark is its value on a new node, and on one that has failed its tests. No cleanup uncordons those.
	unverifiedMark = "unverified"
)

// PendingMaintenance taints a node that is yet to be drained.
var PendingMaintenance = corev1.Taint{Key: "kwiz/awaits-turn", Effect: corev1.TaintEffectPreferNoSchedule}

// Joining taints a new node from its registration until it is cordoned, since a kubelet cannot register cordoned.
var Joining = corev1.Taint{Key: "kwiz/joining", Effect: corev1.TaintEffectNoSchedule}

// Node is what kwiz uses of a Node object.
type Node struct {
	Name         string
	UID          types.UID
	Created      time.Time
	Addresses    []string
	Labels       map[string]string
	MachineID    string
	UUID         string
	BootID       string
	Kubelet      release.Version
	Runtime      string // as containerd://1.7.28
	OS, Kernel   string
	Pressures    []string // the conditions that hold and should not, such as DiskPressure
	Taints       []corev1.Taint
	PodCIDRs     []string
	Finalizers   []string
	Allocatable  corev1.ResourceList
	Problem      string // why it is not Ready; empty if it is
	Silent       bool   // its Ready condition is Unknown: the kubelet has stopped reporting
	ControlPlane bool
	Tainted      bool // it has the control plane taint
	Cordoned     bool
	TempCordoned bool // kwiz cordoned it, and the cleanup has not uncordoned it yet
	Changed      bool // kwiz has begun to change it since that cordon
	Unverified   bool // only passing its tests ends that cordon
}

// Ready reports whether the node's Ready condition holds.
func (n Node) Ready() bool { return n.Problem == "" }

// Has reports whether the node has a taint of that key and effect.
func (n Node) Has(taint corev1.Taint) bool {
	return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// LabelsAndTaints is the labels and taints that an operator gives a node.
type LabelsAndTaints struct {
	Labels map[string]string
	Taints []corev1.Taint

	Balanced bool // a control plane that lacks NoBalancer
}

// NoBalancer is the label with which kubeadm keeps a control plane out of the load balancers of Services.
const NoBalancer = corev1.LabelNodeExcludeBalancers

// IsBalanced reports whether the node is a control plane that has had NoBalancer taken off.
func (n Node) IsBalanced() bool {
	_, excluded := n.Labels[NoBalancer]
	return n.ControlPlane && !excluded
}

// LabelsAndTaints leaves out those that describe the machine or its state, and those that kubeadm sets.
func (n Node) LabelsAndTaints() LabelsAndTaints {
	labels := maps.Clone(n.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return isSystemKey(key) && (key != NoBalancer || n.ControlPlane)
	})
	taints := slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return isSystemKey(t.Key) })
	return LabelsAndTaints{labels, taints, n.IsBalanced()}
}

func isSystemKey(key string) bool {
	switch domain, _, _ := strings.Cut(key, "/"); domain {
	case "kubernetes.io", "beta.kubernetes.io", "node.kubernetes.io", "node.cloudprovider.kubernetes.io":
		return true
	case "feature.node.kubernetes.io", "nfd.node.kubernetes.io",
		"cpu-model.node.kubevirt.io", "cpu-feature.node.kubevirt.io":
		return true // discovered hardware
	}
	return key == controlPlaneRole || key == PendingMaintenance.Key || key == Joining.Key
}

// TopologyKeys lists the labels that CSI drivers have given a node.
func (c *Client) TopologyKeys(ctx context.Context, name string) (keys []string, _ error) {
	node, err := c.api.StorageV1().CSINodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, classify(err)
	}
	for _, driver := range node.Spec.Drivers {
		keys = append(keys, driver.TopologyKeys...)
	}
	return keys, nil
}

// With adds taints that are written KEY[=VALUE]:EFFECT. Each replaces any of the same key and effect.
func (d LabelsAndTaints) With(taints []string) LabelsAndTaints {
	d.Taints = slices.Clone(d.Taints)
	for _, text := range taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taint := corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)}
		d.Taints = append(slices.DeleteFunc(d.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	}
	return d
}

var pressures = []corev1.NodeConditionType{
	corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
}

func summarize(n *corev1.Node) Node {
	_, controlPlane := n.Labels[controlPlaneRole]
	mark, marked := n.Annotations[cordonMark]
	info := n.Status.NodeInfo
	node := Node{
		Name: n.Name, UID: n.UID, Created: n.CreationTimestamp.Time,
		Labels: n.Labels, Taints: n.Spec.Taints, Allocatable: n.Status.Allocatable,
		PodCIDRs: n.Spec.PodCIDRs, Finalizers: n.Finalizers,
		MachineID: info.MachineID, BootID: info.BootID, UUID: info.SystemUUID,
		Kubelet:      release.Reported(info.KubeletVersion),
		Runtime:      info.ContainerRuntimeVersion,
		OS:           info.OSImage,
		Kernel:       info.KernelVersion,
		Problem:      "the kubelet has not reported yet",
		ControlPlane: controlPlane,
		Tainted:      slices.ContainsFunc(n.Spec.Taints, isControlPlaneTaint),
		Cordoned:     n.Spec.Unschedulable,
		TempCordoned: n.Spec.Unschedulable && marked,
		Changed:      n.Spec.Unschedulable && (mark == changedMark || mark == unverifiedMark),
		Unverified:   n.Spec.Unschedulable && mark == unverifiedMark,
	}
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			node.Addresses = append(node.Addresses, a.Address)
		}
	}
	for _, c := range n.Status.Conditions {
		if slices.Contains(pressures, c.Type) && c.Status == corev1.ConditionTrue {
			node.Pressures = append(node.Pressures, string(c.Type))
		}
		if c.Type == corev1.NodeReady {
			node.Silent = c.Status == corev1.ConditionUnknown
			node.Problem = c.Reason + ": " + c.Message
			if c.Status == corev1.ConditionTrue {
				node.Problem = ""
			}
		}
	}
	return node
}

func isControlPlaneTaint(t corev1.Taint) bool { return t.Key == controlPlaneRole }

// Nodes lists the nodes by name.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	var nodes []Node
	add := func(n *corev1.Node) { nodes = append(nodes, summarize(n)) }
	err := eachItem(ctx, c.api.CoreV1().Nodes().List, metav1.ListOptions{}, add)
	slices.SortFunc(nodes, func(a, b Node) int { return strings.Compare(a.Name, b.Name) })
	return nodes, err
}

// Node reads one node.
func (c *Client) Node(ctx context.Context, name string) (node Node, exists bool, err error) {
	n, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return Node{}, false, ignoreNotFound(err)
	}
	return summarize(n), true, nil
}

// Remembers reports whether the cluster still has events of a node; it keeps them for about an hour.
func (c *Client) Remembers(ctx context.Context, name string) (bool, error) {
	selector := fields.SelectorFromSet(fields.Set{"involvedObject.kind": "Node", "involvedObject.name": name})
	options := metav1.ListOptions{FieldSelector: selector.String(), Limit: 1}
	events, err := c.api.CoreV1().Events(metav1.NamespaceDefault).List(ctx, options)
	return err == nil && len(events.Items) > 0, classify(err)
}

// StaysCordoned is false for the temporary cordon of a run, whose cleanup would uncordon the node.
func (n Node) StaysCordoned() bool { return n.Cordoned && !n.TempCordoned }

// Scheduling is whether a node takes new pods.
type Scheduling int

// The states of scheduling.
const (
	Open         Scheduling = iota
	TempCordoned            // cordoned until the cleanup uncordons it
	Changed                 // cordoned until kwiz has seen the node healthy
	Unverified              // cordoned until a run has verified the node
	Cordoned                // until an operator says otherwise
)

// SetScheduling cordons or uncordons a node.
func (c *Client) SetScheduling(ctx context.Context, name string, s Scheduling) error {
	mark := map[Scheduling]any{TempCordoned: "true", Changed: changedMark, Unverified: unverifiedMark}[s]
	return c.patchNode(ctx, name, object{
		"metadata": object{"annotations": object{cordonMark: mark}},
		"spec":     object{"unschedulable": s != Open},
	})
}

// Label adds labels to a node.
func (c *Client) Label(ctx context.Context, name string, labels map[string]string) error {
	return c.patchNode(ctx, name, object{"metadata": object{"labels": labels}})
}

// RemoveLabel takes a label off a node.
func (c *Client) RemoveLabel(ctx context.Context, name, key string) error {
	return c.patchNode(ctx, name, object{"metadata": object{"labels": object{key: nil}}})
}

// Untaint removes the control plane taint from a node.
func (c *Client) Untaint(ctx context.Context, name string) error {
	return c.editTaints(ctx, name, isControlPlaneTaint)
}

// Taint adds taints to a node.
func (c *Client) Taint(ctx context.Context, name string, more ...corev1.Taint) error {
	return c.editTaints(ctx, name, Node{Taints: more}.Has, more...)
}

// RemoveTaint removes a taint from a node. It is no error if the node or the taint is absent.
func (c *Client) RemoveTaint(ctx context.Context, name string, taint corev1.Taint) error {
	return ignoreNotFound(c.editTaints(ctx, name, Node{Taints: []corev1.Taint{taint}}.Has))
}

func (c *Client) editTaints(ctx context.Context, name string, drop func(corev1.Taint) bool, add ...corev1.Taint) error {
	n, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return classify(err)
	}
	return c.patchNode(ctx, name, object{
		"metadata": object{"resourceVersion": n.ResourceVersion}, // the list is replaced whole
		"spec":     object{"taints": append(slices.DeleteFunc(n.Spec.Taints, drop), add...)},
	})
}

// DeleteNode deletes the Node object, if it exists.
func (c *Client) DeleteNode(ctx context.Context, name string) error {
	return ignoreNotFound(c.api.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
}

type object = map[string]any

func (c *Client) patchNode(ctx context.Context, name string, patch object) error {
	body, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	_, err = c.api.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, body, metav1.PatchOptions{})
	return classify(err)
}

// LacksNetwork reports whether the node's kubelet is waiting for a CNI plugin.
func (n Node) LacksNetwork() bool { return strings.Contains(n.Problem, "NetworkReady=false") }

// OutOfService tells Kubernetes that a node is off, so that its volumes may go elsewhere at once.
var OutOfService = corev1.Taint{
	Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute,
}

// Heartbeat is when a node's kubelet last renewed its lease, by its own clock, and how often it does.
type Heartbeat struct {
	Last  time.Time
	Every time.Duration
}

// Heartbeat reads a node's lease. Without one it is zero.
func (c *Client) Heartbeat(ctx context.Context, node string) (Heartbeat, error) {
	lease, err := c.api.CoordinationV1().Leases(corev1.NamespaceNodeLease).Get(ctx, node, metav1.GetOptions{})
	if err != nil || lease.Spec.RenewTime == nil || lease.Spec.LeaseDurationSeconds == nil {
		return Heartbeat{}, ignoreNotFound(err)
	}
	return Heartbeat{lease.Spec.RenewTime.Time, time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second / 4}, nil
}
