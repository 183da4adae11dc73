package forecast

import (
	"cmp"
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
	job      jobImpact
	operated bool // an operator runs it
	awaited  bool // it is left to finish
	outlasts bool // its PDB holds it until it finishes
	evicted  bool
	waited   bool    // for its PDB
	forced   bool    // it is deleted because it cannot be evicted
	surges   bool    // its replacement starts first
	noSurge  string  // why that replacement could not
	isLast   bool    // of its workload's ready replicas, so it waits for another's replacement
	stalled  Trouble // what kept its replacement Pending until a node was uncordoned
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
	for _, d := range running {
		if d.awaited {
			d.moveTo(nil)
		}
	}
	leaving := lists.Reject(running, func(d *drainedPod) bool { return d.awaited })
	s.surge(leaving)
	s.evictAllowed(leaving)
	// In a rolling operation a node that is empty comes back, which may let the others go on.
	for !s.drain.Together && s.uncordon(emptied(homes, leaving), leaving) {
		s.evictAllowed(leaving)
	}
	s.evictHeld(leaving)
	s.markLastReplicas(leaving)
	s.uncordon(homes, leaving)
	for _, d := range running {
		d.trouble = cmp.Or(d.stalled, d.trouble)
	}

	predictions := lists.Map(pods, s.prediction)
	for _, d := range running {
		d.removed = false
		d.moveTo(d.home)
	}
	return predictions
}

// emptied lists the draining nodes that have no pod left, if some other node has.
func emptied(homes []*node, pods []*drainedPod) []*node {
	occupied := map[*node]bool{}
	for _, d := range pods {
		occupied[d.home] = occupied[d.home] || !d.evicted
	}
	if !slices.ContainsFunc(homes, func(n *node) bool { return occupied[n] }) {
		return nil
	}
	return lists.Filter(homes, func(n *node) bool { return n.draining && !occupied[n] })
}

// uncordon ends the nodes' drains, and places the replacements that are Pending. It reports whether there was a node.
func (s *simulation) uncordon(homes []*node, pods []*drainedPod) bool {
	if len(homes) == 0 {
		return false
	}
	pending := lists.Filter(pods, (*drainedPod).pending)
	for _, d := range pending {
		if d.stalled.Cause == "" {
			d.stalled = s.whyNot(d.pod, d.home)
		}
	}
	for _, home := range homes {
		home.draining = false
	}
	schedule(pending, func(d *drainedPod) {
		if d.moveTo(s.comeBack(d.pod, d.home)); d.on != nil {
			d.pdbState.credit(d.pod)
		}
	})
	return true
}

func (s *simulation) newDrainedPod(p *pod, home *node, pdbs map[*kube.PDB]*pdbState) *drainedPod {
	d := &drainedPod{pod: p, home: home, job: s.jobs[p.UID], operated: s.OperatorOf(p.Pod) != ""}
	d.awaited = s.drain.WaitForJobs && p.OfJob()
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
			d.operated = d.operated || s.addedLabel(p, *b) != ""
		}
	}
	switch objection, objected := s.Objections[p.UID]; {
	case len(covering) > 1:
		why := "the API refuses to evict a pod that has several PodDisruptionBudgets: " + strings.Join(covering, ", ")
		d.pdbState, d.blocked = nil, Trouble{Cause: Overlap, Why: why}
	case objected && objection.Firm:
		d.blocked = Trouble{Cause: Denied, Why: "a dry-run eviction was refused: " + objection.Message}
	case objected && !objection.Unanswered:
		d.doubt = "a dry-run eviction was told to retry later: " + objection.Message
	}
	return d
}

// evictAllowed evicts what the PDBs allow now, and then what they will allow once starting pods are ready.
func (s *simulation) evictAllowed(pods []*drainedPod) {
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
}

// evictHeld evicts what another controller may release, or with DeleteLate all the rest.
func (s *simulation) evictHeld(pods []*drainedPod) {
	s.waves(pods, func(d *drainedPod) bool {
		if d.blocked.Cause == "" {
			d.blocked = d.pdbState.whyNever()
			if who := s.mayRelease(d.pod, d.pdbState.PDB); who != "" && !finishes(d.Pod) {
				d.doubt = d.blocked.Why + "; " + who
				return true
			}
			d.outlasts = finishes(d.Pod) && !s.drain.DeleteLate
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
				d.evicted, d.removed, went = true, true, true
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

func (d *drainedPod) pending() bool { return d.evicted && !d.Bare && !d.job.fails && d.on == nil }

// sickAfter is how long a pod must have been unready for the forecast to stop expecting it to recover.
const sickAfter = 5 * time.Minute

// isSick adds to sickAfter the time that the pod's own probes give it to start.
func (s *simulation) isSick(p *pod) bool {
	if s.willUncordon && p.Object.Spec.NodeName == "" {
		return false
	}
	since := p.Condition(corev1.PodReady).LastTransitionTime
	if since.IsZero() {
		since = p.Object.CreationTimestamp
	}
	return !p.Ready && !p.Ending && s.Time.Sub(since.Time) > sickAfter+p.TimeToStart()
}
