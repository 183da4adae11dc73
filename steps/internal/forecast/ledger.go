package forecast

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/internal/kube"
)

// hopeless is how long a pod must have been unready for the forecast to stop counting on it.
const hopeless = 5 * time.Minute

// ledger is a budget in the course of a drain. A nil one admits everything.
type ledger struct {
	kube.Budget
	healthy int    // for certain
	hope    int    // healthy, or likely to become so
	sick    []*pod // the hopeless that are still there
}

func (w *world) newLedger(b kube.Budget) *ledger {
	l := &ledger{Budget: b, healthy: b.Healthy}
	// Pods without a node may only be waiting for the uncordon that an interrupted run still owes.
	reopening := !w.drain.Together && slices.ContainsFunc(w.Nodes, func(n kube.Node) bool { return n.TempCordoned })
	for _, p := range w.inNamespace[b.Namespace] {
		if reopening && p.Object.Spec.NodeName == "" {
			continue
		}
		since := p.Condition(corev1.PodReady).LastTransitionTime
		if since.IsZero() {
			since = p.Object.CreationTimestamp
		}
		if !p.Ready && !p.Ending && w.Time.Sub(since.Time) > hopeless && b.Selects(p.Pod) {
			l.sick = append(l.sick, p)
		}
	}
	l.hope = max(b.Healthy, b.Expected-len(l.sick))
	return l
}

// admits is the eviction API's answer.
func (l *ledger) admits(p *pod) bool {
	return l == nil || !p.Ready && l.SparesUnready(l.healthy) || !l.Stale && l.counts() && l.healthy > l.Desired
}

// mayAdmit is its answer once the pods that are only starting are ready. Of a stale budget nothing bad is known.
func (l *ledger) mayAdmit(p *pod) bool {
	return slices.Contains(l.sick, p) && l.SparesUnready(l.hope) || l.Stale && l.Broken == "" || l.counts() && l.hope > l.Desired
}

// counts is false of a budget whose controller allows nothing because it does not know how many pods there should be.
func (l *ledger) counts() bool { return l.Broken == "" && l.Expected > 0 }

func (l *ledger) debit(p *pod) {
	if l == nil {
		return
	}
	if p.Ready {
		l.healthy--
	}
	if i := slices.Index(l.sick, p); i >= 0 {
		l.sick = slices.Delete(l.sick, i, i+1)
	} else {
		l.hope--
	}
}

// credit expects a replacement to be as ready as its predecessor, and hopes for better.
func (l *ledger) credit(p *pod) {
	if l == nil {
		return
	}
	if l.hope++; p.Ready {
		l.healthy++
	}
}

func (l *ledger) whyNever() Trouble {
	switch {
	case l.Broken != "":
		return Trouble{NeverAllows, l.Standing()}
	case l.Expected == 0:
		return Trouble{NeverAllows, fmt.Sprintf("the budget %s allows no eviction, since no controller says how many pods it should have", l)}
	case l.Desired >= l.Expected:
		return Trouble{NeverAllows, fmt.Sprintf("the budget %s allows no eviction even with all its pods healthy", l)}
	case len(l.sick) > 0:
		return Trouble{Exhausted, fmt.Sprintf("%s; %s has been unready for more than %.0f minutes", l.Standing(), l.sick[0], hopeless.Minutes())}
	}
	return Trouble{Exhausted, fmt.Sprintf("the budget %s is used up by pods that leave earlier and are not replaced elsewhere", l)}
}
