package forecast

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/internal/kube"
)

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
	l := &pdbState{Budget: b, healthy: b.Healthy}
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
			l.sick = append(l.sick, p)
		}
	}
	l.likely = max(b.Healthy, b.Expected-len(l.sick))
	return l
}

// admits is the eviction API's answer.
func (l *pdbState) admits(p *pod) bool {
	return l == nil || !p.Ready && l.SparesUnready(l.healthy) || !l.Stale && l.counts() && l.healthy > l.Desired
}

// mayAdmit is the eviction API's answer once the starting pods are ready. A stale PDB is assumed to admit.
func (l *pdbState) mayAdmit(p *pod) bool {
	sparesSick := slices.Contains(l.sick, p) && l.SparesUnready(l.likely)
	return sparesSick || l.Stale && l.Broken == "" || l.counts() && l.likely > l.Desired
}

// counts is false if the PDB's controller allows nothing because it does not know how many pods there should be.
func (l *pdbState) counts() bool { return l.Broken == "" && l.Expected > 0 }

func (l *pdbState) debit(p *pod) {
	if l == nil {
		return
	}
	if p.Ready {
		l.healthy--
	}
	if i := slices.Index(l.sick, p); i >= 0 {
		l.sick = slices.Delete(l.sick, i, i+1)
	} else {
		l.likely--
	}
}

// credit counts a replacement as healthy if the evicted pod was ready, and as likely to become so in any case.
func (l *pdbState) credit(p *pod) {
	if l == nil {
		return
	}
	l.likely++
	if p.Ready {
		l.healthy++
	}
}

func (l *pdbState) whyNever() Trouble {
	budget := "the budget " + l.String()
	switch {
	case l.Broken != "":
		return Trouble{NeverAllows, l.Standing()}
	case l.Expected == 0:
		const why = " allows no eviction, since no controller says how many pods it should have"
		return Trouble{NeverAllows, budget + why}
	case l.Desired >= l.Expected:
		return Trouble{NeverAllows, budget + " allows no eviction even with all its pods healthy"}
	case len(l.sick) > 0:
		unready := fmt.Sprintf("%s has been unready for more than %.0f minutes", l.sick[0], sickAfter.Minutes())
		return Trouble{Exhausted, l.Standing() + "; " + unready}
	}
	return Trouble{Exhausted, budget + " is used up by pods that leave earlier and are not replaced elsewhere"}
}
