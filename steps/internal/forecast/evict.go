package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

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

func (s *simulation) newDrainedPod(p *pod, home *node, pdbs map[*kube.Budget]*pdbState) *drainedPod {
	d := &drainedPod{pod: p, home: home}
	if s.drain.Delete {
		return d
	}
	var covering []string
	for i := range s.Budgets {
		if b := &s.Budgets[i]; b.Covers(p.Pod) {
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

// pdbState is a PodDisruptionBudget's counts in the course of a drain. A nil one admits every eviction.
type pdbState struct {
	kube.Budget
	healthy int    // for certain
	likely  int    // healthy, or likely to become so
	sick    []*pod // pods unready for longer than sickAfter, and not yet evicted
}

func (s *simulation) newPDBState(b kube.Budget) *pdbState {
	st := &pdbState{Budget: b, healthy: b.Healthy}
	// Pods without a node may only be waiting for the uncordon in an interrupted run's cleanup.
	willUncordon := !s.drain.Together && slices.ContainsFunc(s.Nodes, func(n kube.Node) bool { return n.TempCordoned })
	for _, p := range s.inNamespace[b.Namespace] {
		if willUncordon && p.Object.Spec.NodeName == "" {
			continue
		}
		since := p.Condition(corev1.PodReady).LastTransitionTime
		if since.IsZero() {
			since = p.Object.CreationTimestamp
		}
		if !p.Ready && !p.Ending && s.Time.Sub(since.Time) > sickAfter && b.Selects(p.Pod) {
			st.sick = append(st.sick, p)
		}
	}
	st.likely = max(b.Healthy, b.Expected-len(st.sick))
	return st
}

// admits is the eviction API's answer.
func (st *pdbState) admits(p *pod) bool {
	return st == nil || !p.Ready && st.SparesUnready(st.healthy) || !st.Stale && st.counts() && st.healthy > st.Desired
}

// mayAdmit is the eviction API's answer once the starting pods are ready. A stale PDB is assumed to admit.
func (st *pdbState) mayAdmit(p *pod) bool {
	sparesSick := slices.Contains(st.sick, p) && st.SparesUnready(st.likely)
	return sparesSick || st.Stale && st.Broken == "" || st.counts() && st.likely > st.Desired
}

// counts is false if the PDB's controller allows nothing because it does not know how many pods there should be.
func (st *pdbState) counts() bool { return st.Broken == "" && st.Expected > 0 }

func (st *pdbState) debit(p *pod) {
	if st == nil {
		return
	}
	if p.Ready {
		st.healthy--
	}
	if i := slices.Index(st.sick, p); i >= 0 {
		st.sick = slices.Delete(st.sick, i, i+1)
	} else {
		st.likely--
	}
}

// credit counts a replacement as healthy if the evicted pod was ready, and as likely to become so in any case.
func (st *pdbState) credit(p *pod) {
	if st == nil {
		return
	}
	st.likely++
	if p.Ready {
		st.healthy++
	}
}

func (st *pdbState) whyNever() Trouble {
	name := "the budget " + st.String()
	switch {
	case st.Broken != "":
		return Trouble{NeverAllows, st.Standing()}
	case st.Expected == 0:
		const why = " allows no eviction, since no controller says how many pods it should have"
		return Trouble{NeverAllows, name + why}
	case st.Desired >= st.Expected:
		return Trouble{NeverAllows, name + " allows no eviction even with all its pods healthy"}
	case len(st.sick) > 0:
		unready := fmt.Sprintf("%s has been unready for more than %.0f minutes", st.sick[0], sickAfter.Minutes())
		return Trouble{Exhausted, st.Standing() + "; " + unready}
	}
	return Trouble{Exhausted, name + " is used up by pods that leave earlier and are not replaced elsewhere"}
}
