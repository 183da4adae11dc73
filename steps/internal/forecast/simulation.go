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

// simulation is the cluster while a drain is simulated on it.
type simulation struct {
	Cluster
	drain            Drain
	nodes            []*node
	byUID            map[types.UID]*pod
	inNamespace      map[string][]*pod
	withAntiAffinity []*pod // those with a required anti-affinity
	served           []servedWebhook
	ready            map[string]int               // how many pods each workload has that are ready
	services         map[types.UID][]kube.Service // by the pods' owner, as far as they were needed
	jobs             map[types.UID]jobImpact
	// Pods without a node may only be waiting for the uncordon in an interrupted run's cleanup.
	willUncordon bool
}

type node struct {
	kube.Node
	object      *corev1.Node // for the matchers
	draining    bool
	pods        []*pod
	initial     []*pod // before the simulation
	allocatable amounts
	used        amounts
	fullness    float64 // of its scarcest resource
}

// pod stands for its replacement too.
type pod struct {
	kube.Pod
	on           *node // nil while it runs nowhere
	removed      bool  // what runs, if anything, is its replacement
	workload     string
	requests     amounts
	antiAffinity []term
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

func newSimulation(c Cluster, d Drain) *simulation {
	s := &simulation{Cluster: c, drain: d, byUID: map[types.UID]*pod{}, inNamespace: map[string][]*pod{}}
	s.ready, s.services = map[string]int{}, map[types.UID][]kube.Service{}
	s.jobs = jobImpacts(c, d)
	s.willUncordon = !d.Together && slices.ContainsFunc(c.Nodes, func(n kube.Node) bool { return n.TempCordoned })
	byName := map[string]*node{}
	for _, n := range c.Nodes {
		if n.TempCordoned && !d.Together { // a rolling run removes its own cordons
			n.Cordoned = false
		}
		byName[n.Name] = s.addNode(n)
		if d.Succeeded && slices.Contains(d.Nodes, n.Name) {
			s.addNode(successor(n))
		}
	}
	for _, p := range c.Pods {
		if c.NodePods[p.Object.Spec.NodeName].Pods != nil {
			p = c.asReplaced(p)
		}
		s.addPod(p, byName[p.Object.Spec.NodeName])
	}
	s.findServedWebhooks()
	return s
}

// successor is the node that replaces n. It has the labels and taints that an operator gave n, and none of its state.
func successor(n kube.Node) kube.Node {
	name, labels := n.Name+"'s replacement", map[string]string{}
	maps.Copy(labels, n.Labels)
	labels[corev1.LabelHostname] = name
	taints := n.LabelsAndTaints().Taints
	if n.Tainted {
		taints = n.Taints
	}
	return kube.Node{Name: name, Labels: labels, Taints: taints, Allocatable: n.Allocatable}
}

func (s *simulation) addNode(n kube.Node) *node {
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}}
	added := &node{Node: n, object: object, allocatable: amountsOf(n.Allocatable), used: amounts{}}
	s.nodes = append(s.nodes, added)
	return added
}

func (s *simulation) addPod(from kube.Pod, on *node) {
	p := &pod{Pod: from, requests: amountsOf(resource.PodRequests(from.Object, resource.PodResourcesOptions{}))}
	p.requests[corev1.ResourcePods] = 1000
	s.byUID[p.UID] = p
	if p.workload = p.Workload(); p.Ready && !p.Ending {
		s.ready[p.workload]++
	}
	s.inNamespace[p.Namespace] = append(s.inNamespace[p.Namespace], p)
	if a := p.Object.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		p.antiAffinity = s.terms(p, a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if p.antiAffinity != nil {
		s.withAntiAffinity = append(s.withAntiAffinity, p)
	}
	if !p.Ending {
		p.moveTo(on)
	}
	if !p.Ending && on != nil {
		on.initial = append(on.initial, p)
	}
}

// moveTo moves the pod and its requests to n, or off its node if n is nil.
func (p *pod) moveTo(n *node) {
	if p.on != nil {
		p.on.pods = slices.DeleteFunc(p.on.pods, func(o *pod) bool { return o == p })
		p.on.charge(p, -1)
	}
	p.on = n
	if n != nil {
		n.pods = append(n.pods, p)
		n.charge(p, 1)
	}
}

func (n *node) charge(p *pod, sign int64) {
	for name, amount := range p.requests {
		n.used[name] += sign * amount
	}
	n.fullness = 0
	for name, allocatable := range n.allocatable {
		if allocatable > 0 {
			n.fullness = max(n.fullness, float64(n.used[name])/float64(allocatable))
		}
	}
}
