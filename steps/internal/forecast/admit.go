package forecast

import (
	"slices"
	"sort"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Admit chooses, among the waiting nodes, those that may go out of service beside the ones that are
// out. With none out, it chooses at least one. A node joins others only if, together:
//   - they have no more ready pods under a PodDisruptionBudget than that allows to go now;
//   - they leave each workload a ready replica, and have those of a StatefulSet without a PDB on one node only;
//   - their pods fit on the remaining nodes without preemption, however the scheduler spreads them.
//     Pods that no other node could ever take do not count.
func Admit(c Cluster, out, waiting []string) []string {
	return newAdmission(newSimulation(c, Drain{Together: true})).admit(out, waiting)
}

// admission is a simulation in which nodes are taken out one after another.
type admission struct {
	*simulation
	ignoresPDBs bool // and replicas, for nodes that are to be out together only once they are empty

	byName   map[string]*node
	pdbs     map[string][]*kube.PDB // by namespace
	leaving  map[*kube.PDB]int      // the ready pods on the nodes that are out
	outOf    map[string]int         // likewise, by workload
	shaken   map[string]bool        // workloads with a pod that is starting or stopping
	moves    []move
	unplaced map[*pod]bool // those that find no node whichever nodes are out
}

type move struct {
	*pod
	from *node
}

func newAdmission(s *simulation) *admission {
	a := &admission{
		simulation: s, byName: map[string]*node{}, pdbs: map[string][]*kube.PDB{},
		leaving: map[*kube.PDB]int{}, outOf: map[string]int{}, shaken: map[string]bool{},
		unplaced: map[*pod]bool{},
	}
	for _, n := range s.nodes {
		a.byName[n.Name] = n
	}
	for i, b := range s.PDBs {
		a.pdbs[b.Namespace] = append(a.pdbs[b.Namespace], &s.PDBs[i])
	}
	for _, p := range s.byUID {
		if p.Object.DeletionTimestamp != nil || !p.Ready && !p.Ending && !s.isSick(p) {
			a.shaken[p.workload] = true
		}
	}
	return a
}

// maxMisfits bounds the search: each node whose pods turn out not to fit has cost a pass over all nodes for each pod.
const maxMisfits = 20

// admit leaves the simulation as it found it.
func (a *admission) admit(out, waiting []string) []string {
	taken, candidates := a.named(out), a.named(waiting)
	// Emptier nodes come back sooner, and the pods that then move to them move only once.
	slices.SortStableFunc(candidates, func(n, o *node) int { return len(n.initial) - len(o.initial) })
	chosen := a.choose(taken, candidates)

	safe := sort.Search(len(chosen), func(i int) bool { return !a.fitsAnyhow(slices.Concat(taken, chosen[:i+1])) })
	if len(out) == 0 {
		safe = max(safe, min(1, len(chosen)))
	}
	return namesOf(chosen[:safe])
}

// named leaves out a node that is gone, which its steps will find.
func (a *admission) named(names []string) []*node {
	return lists.Without(lists.Map(names, func(name string) *node { return a.byName[name] }), nil)
}

// choose takes the candidates that the PDBs and the workloads can spare, and whose pods fit in one way at least.
func (a *admission) choose(out, candidates []*node) (chosen []*node) {
	defer func() { a.putBack(0, slices.Concat(out, chosen)...) }()
	for _, n := range out {
		n.draining = true
		a.count(n)
	}
	for _, p := range a.pending() {
		if !a.moveElsewhere(p) {
			a.unplaced[p] = true
		}
	}
	full, misfits := false, 0
	for _, n := range out {
		full = !a.empty(n) || full
	}
	for _, n := range candidates {
		isFirst := len(out)+len(chosen) == 0
		if full || misfits == maxMisfits {
			break
		}
		if !isFirst && !a.ignoresPDBs && !a.spares(n) {
			continue
		}
		before := len(a.moves)
		n.draining = true
		if fits := a.empty(n); fits || isFirst {
			full, chosen = !fits, append(chosen, n)
			a.count(n)
		} else {
			a.putBack(before, n)
			misfits++
		}
	}
	return chosen
}

// own lists the ready pods that are on the node in the cluster, wherever the simulation has moved them.
func (a *admission) own(n *node) []*pod {
	return lists.Filter(n.initial, func(p *pod) bool { return p.Ready })
}

func (a *admission) count(n *node) {
	for _, p := range a.own(n) {
		a.outOf[p.workload]++
		for _, b := range a.covering(p) {
			a.leaving[b]++
		}
	}
}

func (a *admission) covering(p *pod) []*kube.PDB {
	return lists.Filter(a.pdbs[p.Namespace], func(b *kube.PDB) bool { return b.Covers(p.Pod) })
}

// spares reports whether the PDBs and the workloads can do without the node too.
func (a *admission) spares(n *node) bool {
	leaving, outOf := map[*kube.PDB]int{}, map[string]int{}
	for _, p := range a.own(n) {
		pdbs := a.covering(p)
		for _, b := range pdbs {
			// A node with more such pods than the PDB allows drains slowly, and has the PDB to itself.
			isUntouched := a.leaving[b] == 0 && (b.Healthy >= b.Expected || b.Allowed > 0 && !a.shaken[p.workload])
			if leaving[b]++; a.leaving[b]+leaving[b] > b.Allowed && !isUntouched {
				return false
			}
		}
		if p.workload == "" || a.outOf[p.workload] == 0 && !a.shaken[p.workload] {
			continue
		}
		outOf[p.workload]++
		if a.outOf[p.workload]+outOf[p.workload] >= a.ready[p.workload] || p.OfStatefulSet() && len(pdbs) == 0 {
			return false
		}
	}
	return true
}

// pending lists the pods that the scheduler has yet to place.
func (a *admission) pending() (pods []*pod) {
	for _, from := range a.Pods {
		if p := a.byUID[from.UID]; !p.Ending && p.Object.Spec.NodeName == "" && !a.isSick(p) {
			pods = append(pods, p)
		}
	}
	return pods
}

// movable lists the node's pods that get a replacement elsewhere.
func (n *node) movable() []*pod {
	return lists.Filter(n.pods, func(p *pod) bool { return p.Owner != "" && p.workload != "" })
}

// empty moves a draining node's pods away, and reports whether all that could ever move have found room.
func (a *admission) empty(n *node) (fits bool) {
	fits = true
	for _, p := range n.movable() {
		if a.moveElsewhere(p) {
			continue
		}
		if p.NamesNode || a.whyNot(p, a.byName[p.Object.Spec.NodeName]).Cause != NoRoom {
			a.unplaced[p] = true
		} else {
			fits = false
		}
	}
	return fits
}

func (a *admission) moveElsewhere(p *pod) bool {
	a.moves = append(a.moves, move{p, p.on})
	p.moveTo(nil)
	if to := a.emptiest(a.filters(p, false)); to != nil && !to.draining && !p.NamesNode {
		p.moveTo(to)
	}
	return p.on != nil
}

// putBack undoes all moves but the first few, and the nodes' drains.
func (a *admission) putBack(keep int, nodes ...*node) {
	for _, m := range slices.Backward(a.moves[keep:]) {
		m.moveTo(m.from)
	}
	a.moves = a.moves[:keep]
	for _, n := range nodes {
		n.draining = false
	}
}
