package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/release"
)

const (
	controlPlaneRole = "node-role.kubernetes.io/control-plane" // a label and a taint
	// cordonMark is set together with a cordon that is meant to be lifted again. It lets
	// a later run tell the cordon of one that was killed from an operator's own.
	cordonMark = "kwiz/temporary-cordon"
	// changedMark is its value once work on the node has begun. From then on only a healthy node is uncordoned.
	changedMark = "changed"
)

// PendingMaintenance taints a node that is yet to be drained.
var PendingMaintenance = corev1.Taint{Key: "kwiz/awaits-turn", Effect: corev1.TaintEffectPreferNoSchedule}

// Node is what kwiz uses of a Node object.
type Node struct {
	Name         string
	Addresses    []string
	Labels       map[string]string
	MachineID    string
	UUID         string
	BootID       string
	Kubelet      release.Version
	Runtime      string // as containerd://1.7.28
	Taints       []corev1.Taint
	Allocatable  corev1.ResourceList
	Problem      string // why it is not Ready; empty if it is
	Silent       bool   // the cluster has given up hearing from it
	ControlPlane bool
	Tainted      bool // as a control plane
	Cordoned     bool
	TempCordoned bool // kwiz cordoned it, and has yet to put that back
	Changed      bool // and has begun to work on it since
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
}

// LabelsAndTaints leaves out what describes the machine or its state, and what kubeadm sets.
func (n Node) LabelsAndTaints() LabelsAndTaints {
	own := func(key string) bool {
		domain, _, _ := strings.Cut(key, "/")
		return key == controlPlaneRole || key == PendingMaintenance.Key || slices.Contains([]string{"kubernetes.io", "beta.kubernetes.io", "node.kubernetes.io", "node.cloudprovider.kubernetes.io"}, domain)
	}
	d := LabelsAndTaints{maps.Clone(n.Labels), slices.DeleteFunc(slices.Clone(n.Taints), func(t corev1.Taint) bool { return own(t.Key) })}
	maps.DeleteFunc(d.Labels, func(key, _ string) bool { return own(key) })
	return d
}

// With adds taints that are written KEY[=VALUE]:EFFECT. They outrank those that it has.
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

func summarize(n *corev1.Node) Node {
	_, controlPlane := n.Labels[controlPlaneRole]
	mark, marked := n.Annotations[cordonMark]
	node := Node{
		Name: n.Name, Labels: n.Labels, Taints: n.Spec.Taints, MachineID: n.Status.NodeInfo.MachineID, BootID: n.Status.NodeInfo.BootID,
		UUID:         n.Status.NodeInfo.SystemUUID,
		Kubelet:      release.Reported(n.Status.NodeInfo.KubeletVersion),
		Runtime:      n.Status.NodeInfo.ContainerRuntimeVersion,
		Allocatable:  n.Status.Allocatable,
		Problem:      "it has not reported yet",
		ControlPlane: controlPlane,
		Tainted:      slices.ContainsFunc(n.Spec.Taints, isControlPlaneTaint),
		Cordoned:     n.Spec.Unschedulable,
		TempCordoned: n.Spec.Unschedulable && marked,
		Changed:      n.Spec.Unschedulable && mark == changedMark,
	}
	for _, a := range n.Status.Addresses {
		if a.Type == corev1.NodeInternalIP {
			node.Addresses = append(node.Addresses, a.Address)
		}
	}
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady {
			node.Silent = c.Status == corev1.ConditionUnknown
			if node.Problem = c.Reason + ": " + c.Message; c.Status == corev1.ConditionTrue {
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
	err := eachItem(ctx, c.api.CoreV1().Nodes().List, metav1.ListOptions{}, func(n *corev1.Node) { nodes = append(nodes, summarize(n)) })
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
	events, err := c.api.CoreV1().Events(metav1.NamespaceDefault).List(ctx, metav1.ListOptions{FieldSelector: selector.String(), Limit: 1})
	return err == nil && len(events.Items) > 0, sorted(err)
}

// Scheduling is whether a node takes new pods.
type Scheduling int

// The states of scheduling.
const (
	Open         Scheduling = iota
	TempCordoned            // cordoned until kwiz puts it back
	Changed                 // cordoned until kwiz has seen the node healthy
	Cordoned                // until an operator says otherwise
)

// SetScheduling cordons or uncordons a node.
func (c *Client) SetScheduling(ctx context.Context, name string, s Scheduling) error {
	mark := map[Scheduling]any{TempCordoned: "true", Changed: changedMark}[s]
	return c.patchNode(ctx, name, object{
		"metadata": object{"annotations": object{cordonMark: mark}},
		"spec":     object{"unschedulable": s != Open},
	})
}

// Label adds labels to a node.
func (c *Client) Label(ctx context.Context, name string, labels map[string]string) error {
	return c.patchNode(ctx, name, object{"metadata": object{"labels": labels}})
}

// Untaint lets workloads onto a control plane.
func (c *Client) Untaint(ctx context.Context, name string) error {
	return c.editTaints(ctx, name, func(taints []corev1.Taint) []corev1.Taint { return slices.DeleteFunc(taints, isControlPlaneTaint) })
}

// Taint adds taints to a node.
func (c *Client) Taint(ctx context.Context, name string, more ...corev1.Taint) error {
	return c.editTaints(ctx, name, func(taints []corev1.Taint) []corev1.Taint {
		return append(slices.DeleteFunc(taints, Node{Taints: more}.Has), more...)
	})
}

// RemoveTaint takes a taint off a node, if there are both.
func (c *Client) RemoveTaint(ctx context.Context, name string, taint corev1.Taint) error {
	return ignoreNotFound(c.editTaints(ctx, name, func(taints []corev1.Taint) []corev1.Taint {
		return slices.DeleteFunc(taints, Node{Taints: []corev1.Taint{taint}}.Has)
	}))
}

func (c *Client) editTaints(ctx context.Context, name string, edit func([]corev1.Taint) []corev1.Taint) error {
	n, err := c.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return sorted(err)
	}
	return c.patchNode(ctx, name, object{
		"metadata": object{"resourceVersion": n.ResourceVersion}, // the list is replaced whole
		"spec":     object{"taints": edit(n.Spec.Taints)},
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
	return sorted(err)
}

// LacksNetwork reports whether the node's kubelet is waiting for a network plug-in.
func (n Node) LacksNetwork() bool { return strings.Contains(n.Problem, "NetworkReady=false") }
