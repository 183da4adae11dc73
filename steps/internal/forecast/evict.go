package forecast

import (
	"cmp"
	"slices"
	"strings"
	"time"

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
	pdbs := map[*kube.PDB]*pdbState{}
	for _, home := range homes {
		home.draining = true
		for _, p := range slices.SortedFunc(slices.Values(s.NodePods[home.Name].Pods), kube.EvictionOrder) {
			pods = append(pods, s.newDrainedPod(s.byUID[p.UID], home, pdbs))
		}
	}
	running := lists.Filter(pods, func(d *drainedPod) bool { return !d.Ending })
	s.evictAll(running)

	pending := lists.Filter(running, (*drainedPod).pending)
	for _, d := range pending {
		d.trouble = s.whyNot(d.pod, d.home)
	}
	for _, home := range homes {
		home.draining = false
	}
	schedule(pending, func(d *drainedPod) { d.moveTo(s.comeBack(d.pod, d.home)) })

	predictions := lists.Map(pods, (*drainedPod).prediction)
	for _, d := range running {
		d.moveTo(d.home)
	}
	return predictions
}

func (s *simulation) newDrainedPod(p *pod, home *node, pdbs map[*kube.PDB]*pdbState) *drainedPod {
	d := &drainedPod{pod: p, home: home}
	if s.drain.Delete {
		return d
	}
	var covering []string
	for i := range s.PDBs {
		if b := &s.PDBs[i]; b.Covers(p.Pod) {
			if pdbs[b] == nil {
				pdbs[b] = s.newPDBState(*b)
			}
			d.pdbState, covering = pdbs[b], append(covering, b.String())
		}
	}
	switch objection, objected := s.Objections[p.UID]; {
	case len(covering) > 1:
		why := "the API refuses to evict a pod that has several budgets: " + strings.Join(covering, ", ")
		d.pdbState, d.blocked = nil, Trouble{Overlap, why}
	case objected && objection.Firm:
		d.blocked = Trouble{Denied, "a trial eviction was refused: " + objection.Message}
	case objected:
		d.doubt = "a trial eviction was put off: " + objection.Message
	}
	return d
}

// evictAll evicts in three passes: what the PDBs allow now, what they will allow once starting pods are ready,
// and with DeleteLate the rest.
func (s *simulation) evictAll(pods []*drainedPod) {
	s.waves(pods, func(d *drainedPod) bool {
		admitted := d.blocked.Cause == "" && d.pdbState.admits(d.pod)
		d.waited = d.waited || !admitted
		return admitted
	})
	s.waves(pods, func(d *drainedPod) bool {
		admitted := d.blocked.Cause == "" && d.pdbState.mayAdmit(d.pod)
		if admitted {
			d.doubt = cmp.Or(d.doubt, d.pdbState.Standing())
		}
		return admitted
	})
	s.waves(pods, func(d *drainedPod) bool {
		if d.blocked.Cause == "" {
			d.blocked = d.pdbState.whyNever()
		}
		d.forced = s.drain.DeleteLate
		return d.forced
	})
}

// waves evicts all that may go and places their replacements, until no more may go.
func (s *simulation) waves(pods []*drainedPod, mayGo func(*drainedPod) bool) {
	for went := true; went; {
		went = false
		for _, d := range pods {
			if !d.evicted && mayGo(d) {
				d.evicted, went = true, true
				d.pdbState.debit(d.pod)
				d.moveTo(nil)
			}
		}
		schedule(pods, func(d *drainedPod) {
			d.placement = s.place(d.pod, d.home)
			if d.on != nil {
				d.pdbState.credit(d.pod)
			}
		})
	}
}

// schedule places pending pods, high priority first. It repeats while one pod's arrival may let another in.
func schedule(pods []*drainedPod, place func(*drainedPod)) {
	for arrived := true; arrived; {
		arrived = false
		for _, d := range slices.Backward(pods) {
			if d.pending() {
				place(d)
				arrived = arrived || d.on != nil
			}
		}
	}
}

func (d *drainedPod) pending() bool { return d.evicted && !d.Bare && d.on == nil }

// sickAfter is how long a pod must have been unready for the forecast to stop expecting it to recover.
const sickAfter = 5 * time.Minute
