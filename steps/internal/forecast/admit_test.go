package forecast

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"kwiz/steps/internal/kube"
)

// model is a cluster with a scheduler of its own, which shares no code with the forecast.
type model struct {
	*rand.Rand
	cpu   map[string]int // by node, in hundreds of millicores
	nodes []string
	apps  []*app
	out   []string
	done  map[string]bool
}

type app struct {
	name           string
	cpu            int
	maxUnavailable int // 0 for no PDB
	apart          bool
	pool           []string // the nodes that it may run on
	on             []string // each replica's node
}

func newModel(seed uint64) *model {
	m := &model{Rand: rand.New(rand.NewPCG(seed, 0)), cpu: map[string]int{}, done: map[string]bool{}}
	capacity := 0
	for i := range 4 + m.IntN(16) {
		name := fmt.Sprint("w", i)
		m.nodes, m.cpu[name] = append(m.nodes, name), 40<<m.IntN(2)
		capacity += m.cpu[name]
	}
	for load, target := 0, capacity*(20+m.IntN(70))/100; load < target; {
		a := &app{name: fmt.Sprint("app", len(m.apps)), cpu: 1 + m.IntN(20), maxUnavailable: m.IntN(4), apart: m.IntN(5) == 0, pool: m.nodes}
		if m.IntN(5) == 0 {
			a.pool = m.nodes[:len(m.nodes)/2]
		}
		m.apps = append(m.apps, a)
		for range 1 + m.IntN(8) {
			if node := m.schedule(a); node != "" {
				a.on = append(a.on, node)
			}
			load += a.cpu
		}
	}
	return m
}

func (m *model) used(node string) (cpu int) {
	for _, a := range m.apps {
		cpu += a.cpu * count(a.on, node)
	}
	return cpu
}

func count(on []string, nodes ...string) int {
	return len(slices.DeleteFunc(slices.Clone(on), func(node string) bool { return !slices.Contains(nodes, node) }))
}

// schedule prefers the nodes that are done, which have no taint, and then those that are least allocated with the pod.
func (m *model) schedule(a *app) (best string) {
	score := 0
	for _, i := range m.Perm(len(a.pool)) {
		node := a.pool[i]
		free := m.cpu[node] - m.used(node) - a.cpu
		if free < 0 || slices.Contains(m.out, node) || a.apart && slices.Contains(a.on, node) {
			continue
		}
		own := 1 + 100*free/m.cpu[node]
		if m.done[node] {
			own += 300
		}
		if own > score {
			best, score = node, own
		}
	}
	return best
}

// drain moves the pods off the nodes that are out, in any order, and names one that finds no node.
func (m *model) drain() (stranded string) {
	type replica struct {
		*app
		i int
	}
	var leaving []replica
	for _, a := range m.apps {
		for i, node := range a.on {
			if slices.Contains(m.out, node) {
				leaving = append(leaving, replica{a, i})
			}
		}
	}
	for _, at := range m.Perm(len(leaving)) {
		if r := leaving[at]; m.schedule(r.app) == "" {
			stranded = r.name // it returns with its node
		} else {
			r.on[r.i] = m.schedule(r.app)
		}
	}
	return stranded
}

func (m *model) cluster() (c Cluster) {
	for i, name := range m.nodes {
		c.Nodes = append(c.Nodes, kube.Node{
			Name: name, Labels: map[string]string{host: name, "pool": fmt.Sprint(i < len(m.nodes)/2)},
			Allocatable: corev1.ResourceList{"cpu": *resource.NewScaledQuantity(int64(m.cpu[name]), -1), "pods": resource.MustParse("110")},
		})
	}
	for _, a := range m.apps {
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
		for i, node := range a.on {
			pod := &corev1.Pod{}
			pod.Name, pod.Labels = fmt.Sprint(a.name, "-", i), selector.MatchLabels
			pod.UID, pod.Spec.NodeName = types.UID(pod.Name), node
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "ReplicaSet", UID: types.UID(a.name), Controller: new(true)}}
			pod.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{
				Requests: corev1.ResourceList{"cpu": *resource.NewScaledQuantity(int64(a.cpu), -1)},
			}}}
			if len(a.pool) < len(m.nodes) {
				pod.Spec.NodeSelector = map[string]string{"pool": "true"}
			}
			if a.apart {
				pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selector, TopologyKey: host}},
				}}
			}
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			c.Pods = append(c.Pods, kube.NewPod(pod))
		}
		if replicas := int32(len(a.on)); a.maxUnavailable > 0 {
			desired := max(0, replicas-int32(a.maxUnavailable))
			c.PDBs = append(c.PDBs, kube.NewPDB(&policyv1.PodDisruptionBudget{
				Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector},
				Status: policyv1.PodDisruptionBudgetStatus{
					ExpectedPods: replicas, CurrentHealthy: replicas, DesiredHealthy: desired, DisruptionsAllowed: replicas - desired,
				},
			}))
		}
	}
	return c
}

// A node that goes alone may do any of this harm: the review has said so.
func TestNodesGoTogetherOnlyIfNoPDBBreaksAndNoPodIsStranded(t *testing.T) {
	turns, shared := 0, 0
	for seed := range uint64(500) {
		m := newModel(seed)
		for waiting := slices.Clone(m.nodes); len(waiting) > 0; {
			chosen := Admit(m.cluster(), m.out, waiting)
			if len(m.out)+len(chosen) == 0 {
				t.Fatalf("seed %d: no node is chosen while none is out", seed)
			}
			waiting = slices.DeleteFunc(waiting, func(node string) bool { return slices.Contains(chosen, node) })
			m.out = append(m.out, chosen...)
			together := len(chosen) > 0 && len(m.out) > 1
			if turns += len(chosen); together {
				shared += len(chosen)
			}
			for _, a := range m.apps {
				leaving := count(a.on, m.out...)
				onOneNode := slices.ContainsFunc(m.out, func(node string) bool { return count(a.on, node) == leaving })
				if together && !onOneNode && (leaving == len(a.on) || a.maxUnavailable > 0 && leaving > a.maxUnavailable) {
					t.Errorf("seed %d: %v are out with too much of %+v", seed, m.out, *a)
				}
			}
			if m.IntN(3) == 0 && len(chosen) > 0 { // the next choice comes before these have been drained
				continue
			}
			if stranded := m.drain(); stranded != "" && len(m.out) > 1 {
				t.Errorf("seed %d: with %v out, a pod of %s has no node", seed, m.out, stranded)
			}
			i := m.IntN(len(m.out))
			m.done[m.out[i]], m.out = true, slices.Delete(m.out, i, i+1)
		}
	}
	if shared < turns/2 {
		t.Errorf("only %d of %d nodes went beside another", shared, turns)
	}
}
