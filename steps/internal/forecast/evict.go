package forecast

import (
	"cmp"
	"slices"
	"strings"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// drainedPod is a pod of a drained node, and the state of its eviction.
type drainedPod struct {
	*pod
	home     *node
	pdbState *pdbState // of its PodDisruptionBudget (PDB), if it has exactly one
	blocked  Trouble   // what refuses its eviction, whatever the PDB's counts
	doubt    string    // what must clear up by itself before it can be evicted
	evicted  bool
	waited   bool // for its PDB
	forced   bool // it is deleted because it cannot be evicted
	placement
}

// simulate drains the nodes at once. It puts every pod back on its node before it returns.
func (s *simulation) simulate(names []string) []Prediction {
	homes := lists.Filter(s.nodes, func(n *node) bool { _, found := slices.BinarySearch(names, n.Name); return found })
	var pods []*drainedPod
	pdbs := map[*kube.Budget]*pdbState{}
	for _, home := range homes {
		home.draining = true
		for _, p := range slices.SortedFunc(slices.Values(s.Loads[home.Name].Pods), kube.EvictionOrder) {
			pods = append(pods, s.newDrainedPod(s.byUID[p.UID], home, pdbs))
		}
	}
	running := lists.Filter(pods, func(l *drainedPod) bool { return !l.Ending })
	s.evictAll(running)

	pending := lists.Filter(running, (*drainedPod).pending)
	for _, l := range pending {
		l.trouble = s.whyNot(l.pod, l.home)
	}
	for _, home := range homes {
		home.draining = false
	}
	schedule(pending, func(l *drainedPod) { l.moveTo(s.comeBack(l.pod, l.home)) })

	predictions := lists.Map(pods, (*drainedPod).prediction)
	for _, l := range running {
		l.moveTo(l.home)
	}
	return predictions
}

func (s *simulation) newDrainedPod(p *pod, home *node, pdbs map[*kube.Budget]*pdbState) *drainedPod {
	l := &drainedPod{pod: p, home: home}
	if s.drain.Delete {
		return l
	}
	var covering []string
	for i := range s.Budgets {
		if b := &s.Budgets[i]; b.Covers(p.Pod) {
			if pdbs[b] == nil {
				pdbs[b] = s.newPDBState(*b)
			}
			l.pdbState, covering = pdbs[b], append(covering, b.String())
		}
	}
	switch objection, objected := s.Objections[p.UID]; {
	case len(covering) > 1:
		why := "the API refuses to evict a pod that has several budgets: " + strings.Join(covering, ", ")
		l.pdbState, l.blocked = nil, Trouble{Overlap, why}
	case objected && objection.Firm:
		l.blocked = Trouble{Denied, "a trial eviction was refused: " + objection.Message}
	case objected:
		l.doubt = "a trial eviction was put off: " + objection.Message
	}
	return l
}

// evictAll evicts in three passes: what the PDBs allow now, what they will allow once starting pods are ready,
// and with DeleteLate the rest.
func (s *simulation) evictAll(pods []*drainedPod) {
	s.waves(pods, func(l *drainedPod) bool {
		admitted := l.blocked.Cause == "" && l.pdbState.admits(l.pod)
		l.waited = l.waited || !admitted
		return admitted
	})
	s.waves(pods, func(l *drainedPod) bool {
		admitted := l.blocked.Cause == "" && l.pdbState.mayAdmit(l.pod)
		if admitted {
			l.doubt = cmp.Or(l.doubt, l.pdbState.Standing())
		}
		return admitted
	})
	s.waves(pods, func(l *drainedPod) bool {
		if l.blocked.Cause == "" {
			l.blocked = l.pdbState.whyNever()
		}
		l.forced = s.drain.DeleteLate
		return l.forced
	})
}

// waves evicts all that may go and places their replacements, until no more may go.
func (s *simulation) waves(pods []*drainedPod, mayGo func(*drainedPod) bool) {
	for went := true; went; {
		went = false
		for _, l := range pods {
			if !l.evicted && mayGo(l) {
				l.evicted, went = true, true
				l.pdbState.debit(l.pod)
				l.moveTo(nil)
			}
		}
		schedule(pods, func(l *drainedPod) {
			l.placement = s.place(l.pod, l.home)
			if l.on != nil {
				l.pdbState.credit(l.pod)
			}
		})
	}
}

// schedule places pending pods, high priority first. It repeats while one pod's arrival may let another in.
func schedule(pods []*drainedPod, place func(*drainedPod)) {
	for arrived := true; arrived; {
		arrived = false
		for _, l := range slices.Backward(pods) {
			if l.pending() {
				place(l)
				arrived = arrived || l.on != nil
			}
		}
	}
}

func (l *drainedPod) pending() bool { return l.evicted && !l.Bare && l.on == nil }
