package forecast

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/steps/internal/kube"
)

// leaver is a pod of a drain, and how far it has come.
type leaver struct {
	*pod
	home    *node
	ledger  *ledger // of its budget, if it has just one
	barred  Trouble // what refuses it, whatever a budget's count
	doubt   string  // what must mend by itself before it can go
	evicted bool
	waited  bool // for its budget
	forced  bool // it is deleted for want of an eviction
	placement
}

// play drains the nodes at once, and leaves the world as it found it.
func (w *world) play(names []string) []Prediction {
	homes := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { _, found := slices.BinarySearch(names, n.Name); return !found })
	var leavers []*leaver
	ledgers := map[*kube.Budget]*ledger{}
	for _, home := range homes {
		home.draining = true
		for _, p := range slices.SortedFunc(slices.Values(w.Loads[home.Name].Pods), kube.EvictionOrder) {
			leavers = append(leavers, w.newLeaver(w.byUID[p.UID], home, ledgers))
		}
	}
	running := slices.DeleteFunc(slices.Clone(leavers), func(l *leaver) bool { return l.Ending })
	w.empty(running)

	homeless := slices.DeleteFunc(slices.Clone(running), func(l *leaver) bool { return !l.homeless() })
	for _, l := range homeless {
		l.trouble = w.whyNot(l.pod, l.home)
	}
	for _, home := range homes {
		home.draining = false
	}
	settle(homeless, func(l *leaver) { l.moveTo(w.comeBack(l.pod, l.home)) })

	outlooks := make([]Prediction, len(leavers))
	for i, l := range leavers {
		outlooks[i] = l.outlook()
	}
	for _, l := range running {
		l.moveTo(l.home)
	}
	return outlooks
}

func (w *world) newLeaver(p *pod, home *node, ledgers map[*kube.Budget]*ledger) *leaver {
	l := &leaver{pod: p, home: home}
	if w.drain.Delete {
		return l
	}
	var covering []string
	for i := range w.Budgets {
		if b := &w.Budgets[i]; b.Covers(p.Pod) {
			if ledgers[b] == nil {
				ledgers[b] = w.newLedger(*b)
			}
			l.ledger, covering = ledgers[b], append(covering, b.String())
		}
	}
	switch objection, objected := w.Objections[p.UID]; {
	case len(covering) > 1:
		l.ledger, l.barred = nil, Trouble{Overlap, "the API refuses to evict a pod that has several budgets: " + strings.Join(covering, ", ")}
	case objected && objection.Firm:
		l.barred = Trouble{Denied, fmt.Sprint("a trial eviction was refused: ", objection.Message)}
	case objected:
		l.doubt = fmt.Sprint("a trial eviction was put off: ", objection.Message)
	}
	return l
}

// empty counts first on the pods that are healthy now, then on those that may become so, and then, if asked, on force.
func (w *world) empty(leavers []*leaver) {
	w.waves(leavers, func(l *leaver) bool {
		admitted := l.barred.Cause == "" && l.ledger.admits(l.pod)
		l.waited = l.waited || !admitted
		return admitted
	})
	w.waves(leavers, func(l *leaver) bool {
		admitted := l.barred.Cause == "" && l.ledger.mayAdmit(l.pod)
		if admitted {
			l.doubt = cmp.Or(l.doubt, l.ledger.Standing())
		}
		return admitted
	})
	w.waves(leavers, func(l *leaver) bool {
		l.barred, l.forced = l.hindrance(), w.drain.DeleteLate
		return l.forced
	})
}

// waves evicts all that may go and places their replacements, until no more may go.
func (w *world) waves(leavers []*leaver, mayGo func(*leaver) bool) {
	for went := true; went; {
		went = false
		for _, l := range leavers {
			if !l.evicted && mayGo(l) {
				l.evicted, went = true, true
				l.ledger.debit(l.pod)
				l.moveTo(nil)
			}
		}
		settle(leavers, func(l *leaver) {
			if l.placement = w.place(l.pod, l.home); l.on != nil {
				l.ledger.credit(l.pod)
			}
		})
	}
}

// settle tries to place the homeless, high priority first, for as long as one's arrival may let another in.
func settle(leavers []*leaver, place func(*leaver)) {
	for arrived := true; arrived; {
		arrived = false
		for _, l := range slices.Backward(leavers) {
			if l.homeless() {
				place(l)
				arrived = arrived || l.on != nil
			}
		}
	}
}

func (l *leaver) homeless() bool { return l.evicted && !l.Bare && l.on == nil }

// hindrance is why a pod cannot be evicted, once all that can have gone.
func (l *leaver) hindrance() Trouble {
	if l.barred.Cause != "" {
		return l.barred
	}
	return l.ledger.whyNever()
}
