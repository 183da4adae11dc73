package forecast

import (
	"fmt"
	"slices"

	"kwiz/steps/internal/kube"
)

// pdbState is a PodDisruptionBudget's counts in the course of a drain. A nil one admits every eviction.
type pdbState struct {
	kube.PDB
	healthy int    // for certain
	likely  int    // healthy, or likely to become so
	sick    []*pod // pods unready for longer than sickAfter, and not yet evicted
}

func (s *simulation) newPDBState(b kube.PDB) *pdbState {
	st := &pdbState{PDB: b, healthy: b.Healthy}
	for _, p := range s.inNamespace[b.Namespace] {
		if s.isSick(p) && b.Selects(p.Pod) {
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
	name := "PodDisruptionBudget " + st.String()
	switch {
	case st.Broken != "":
		return Trouble{Cause: NeverAllows, Why: st.Standing()}
	case st.Expected == 0:
		const why = " allows no eviction, because no controller says how many pods there should be"
		return Trouble{Cause: NeverAllows, Why: name + why}
	case st.Desired >= st.Expected:
		return Trouble{Cause: NeverAllows, Why: name + " allows no eviction even with all its pods healthy"}
	case len(st.sick) > 0:
		unready := fmt.Sprintf("%s has not been ready for more than %.0f minutes", st.sick[0], sickAfter.Minutes())
		return Trouble{Cause: Exhausted, Why: st.Standing() + "; " + unready}
	}
	return Trouble{
		Cause: Exhausted,
		Why:   name + " is used up by pods that are evicted earlier and are not replaced on another node",
	}
}
