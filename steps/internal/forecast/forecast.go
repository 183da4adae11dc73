// Package forecast simulates a drain, with the rules of the eviction API and
// the scheduler's filters, and says what becomes of every pod. It does no I/O.
//
// It knows where a replacement fits, not which of those nodes the scheduler will prefer.
package forecast

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/resource"

	"kwiz/engine/event"
	"kwiz/steps/internal/kube"
)

// Cluster is what a forecast starts from.
type Cluster struct {
	Time  time.Time
	Nodes []kube.Node
	Loads map[string]kube.NodePods // of the nodes to drain
	kube.SchedulingState
}

// Drain is the drain to simulate.
type Drain struct {
	Nodes      []string
	Together   bool // all stay cordoned; else each is drained alone, from the cluster as it is now, and uncordoned
	Succeeded  bool // a replacement for each node joins first
	Delete     bool // pods are deleted instead of evicted
	DeleteLate bool // pods that cannot be evicted are deleted in the end
}

// Prediction is a pod's outcome, and the problems that deserve a finding.
type Prediction struct {
	event.PodForecast
	Troubles []Trouble
}

// Trouble is worded without its pod's name, so that pods can share it.
type Trouble struct {
	Cause Cause
	Why   string
}

// Cause is a kind of trouble.
type Cause string

// What keeps a pod from leaving.
const (
	NeverAllows Cause = "never-allows" // its PodDisruptionBudget (PDB) allows no eviction, even with all pods healthy
	Overlap     Cause = "overlap"      // it has several PDBs
	Exhausted   Cause = "exhausted"    // its PDB is used up by pods that will not come back
	Denied      Cause = "denied"       // a webhook or a policy refuses the eviction
	NotYet      Cause = "not-yet"      // something that time may cure, and the drain cannot
)

// What keeps its replacement from running elsewhere.
const (
	Pinned    Cause = "pinned"
	NoRoom    Cause = "no-room"
	Tolerates Cause = "tolerates" // it tolerates the cordon
)

// Of forecasts a drain: node by node, each one's pods in the order of their eviction.
func Of(c Cluster, d Drain) []Prediction {
	if len(d.Nodes) == 0 {
		return nil
	}
	s, names := newSimulation(c, d), slices.Sorted(slices.Values(d.Nodes))
	if d.Together {
		return s.simulate(names)
	}
	var predictions []Prediction
	for _, name := range names {
		predictions = append(predictions, s.simulate([]string{name})...)
	}
	return predictions
}

// prediction describes where the simulation has left a pod.
func (d *drainedPod) prediction() Prediction {
	o := Prediction{PodForecast: event.PodForecast{Node: d.home.Name, Pod: d.String()}}
	switch {
	case d.Ending:
		o.Outcome, o.Reason = event.Ends, "it has finished or is terminating"
		return o
	case !d.evicted:
		o.Outcome, o.Reason, o.Troubles = event.Stays, d.blocked.Why, []Trouble{d.blocked}
		return o
	}

	var reasons []string
	switch {
	case d.forced:
		o.Troubles = []Trouble{{NotYet, d.blocked.Why + "; --delete-after deletes it"}}
		reasons = []string{"to be deleted, since " + d.blocked.Why}
	case d.doubt != "":
		o.Troubles, reasons = []Trouble{{NotYet, d.doubt}}, []string{d.doubt}
	case d.waited:
		reasons = []string{"budget " + d.pdbState.Name}
	}
	switch {
	case d.Bare:
		o.Outcome, reasons = event.Lost, append(reasons, "no controller replaces it")
	case d.on == nil:
		o.Outcome = event.Stranded
	case d.on == d.home:
		o.Outcome = event.Returns
	case reasons != nil:
		o.Outcome, reasons = event.Waits, append(reasons, d.destination())
	default:
		o.Outcome, reasons = event.Moves, append(reasons, d.destination())
	}
	if d.trouble.Cause != "" {
		o.Troubles, reasons = append(o.Troubles, d.trouble), append(reasons, d.trouble.Why)
	}
	if d.EmptyDir {
		reasons = append(reasons, "its emptyDir data is lost")
	}
	isHostPath := func(v corev1.Volume) bool { return v.HostPath != nil }
	if d.on != d.home && slices.ContainsFunc(d.Object.Spec.Volumes, isHostPath) {
		reasons = append(reasons, "its hostPath data stays behind")
	}
	o.Reason = strings.Join(reasons, "; ")
	return o
}

func (d *drainedPod) destination() string {
	if d.preempts {
		return "fits on " + d.on.Name + " by preempting"
	}
	return "fits on " + d.on.Name
}

// simulation is the cluster while a drain is simulated on it.
type simulation struct {
	Cluster
	drain            Drain
	nodes            []*node
	byUID            map[types.UID]*pod
	inNamespace      map[string][]*pod
	withAntiAffinity []*pod // those with a required anti-affinity
}

type node struct {
	kube.Node
	object      *corev1.Node // for the matchers
	draining    bool
	pods        []*pod
	allocatable amounts
	used        amounts
	fullness    float64 // of its scarcest resource
}

// pod stands for its replacement too.
type pod struct {
	kube.Pod
	on           *node // nil while it runs nowhere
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
		s.addPod(p, byName[p.Object.Spec.NodeName])
	}
	return s
}

// successor is the node that replaces n. It has the labels and taints that an operator gave n, and none of its state.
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
