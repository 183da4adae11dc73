package forecast

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"

	"kwiz/steps/internal/kube"
)

// world is the cluster while a drain is played on it.
type world struct {
	Cluster
	drain       Drain
	nodes       []*node
	byName      map[string]*node
	byUID       map[types.UID]*pod
	inNamespace map[string][]*pod
	repellers   []*pod // those with a required anti-affinity
}

type node struct {
	kube.Node
	object   *corev1.Node // for the matchers
	draining bool
	pods     []*pod
	room     amounts
	used     amounts
	fullness float64 // of its scarcest resource
}

// pod stands for its replacement too.
type pod struct {
	kube.Pod
	on       *node // nil while it runs nowhere
	requests amounts
	repels   []term
}

// amounts are in thousandths.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		a[name] = quantity.MilliValue()
	}
	return a
}

func newWorld(c Cluster, d Drain) *world {
	w := &world{Cluster: c, drain: d, byName: map[string]*node{}, byUID: map[types.UID]*pod{}, inNamespace: map[string][]*pod{}}
	for _, n := range c.Nodes {
		n.Cordoned = n.Cordoned && (d.Together || !n.TempCordoned) // a rolling run lifts its own
		if w.addNode(n); d.Succeeded && slices.Contains(d.Nodes, n.Name) {
			w.addNode(successor(n))
		}
	}
	for _, p := range c.Pods {
		w.addPod(p)
	}
	return w
}

// successor has what an operator gave the node, and none of its state.
func successor(n kube.Node) kube.Node {
	name, labels := n.Name+"'s successor", map[string]string{}
	maps.Copy(labels, n.Labels)
	labels[corev1.LabelHostname] = name
	taints := n.LabelsAndTaints().Taints
	if n.Tainted {
		taints = n.Taints
	}
	return kube.Node{Name: name, Labels: labels, Taints: taints, Allocatable: n.Allocatable}
}

func (w *world) addNode(n kube.Node) {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
	w.byName[n.Name] = &node{Node: n, object: object, room: amountsOf(n.Allocatable), used: amounts{}}
	w.nodes = append(w.nodes, w.byName[n.Name])
}

func (w *world) addPod(from kube.Pod) {
	p := &pod{Pod: from, requests: amountsOf(resource.PodRequests(from.Object, resource.PodResourcesOptions{}))}
	p.requests[corev1.ResourcePods] = 1000
	w.byUID[p.UID], w.inNamespace[p.Namespace] = p, append(w.inNamespace[p.Namespace], p)
	if a := p.Object.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		if p.repels = w.terms(p, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution); p.repels != nil {
			w.repellers = append(w.repellers, p)
		}
	}
	if !p.Ending {
		p.moveTo(w.byName[p.Object.Spec.NodeName])
	}
}

// moveTo takes nil for nowhere.
func (p *pod) moveTo(n *node) {
	if p.on != nil {
		p.on.pods = slices.DeleteFunc(p.on.pods, func(o *pod) bool { return o == p })
		p.on.charge(p, -1)
	}
	if p.on = n; n != nil {
		n.pods = append(n.pods, p)
		n.charge(p, 1)
	}
}

func (n *node) charge(p *pod, sign int64) {
	for name, amount := range p.requests {
		n.used[name] += sign * amount
	}
	n.fullness = 0
	for name, room := range n.room {
		if room > 0 {
			n.fullness = max(n.fullness, float64(n.used[name])/float64(room))
		}
	}
}
