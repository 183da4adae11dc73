package forecast

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/internal/lists"
)

// placement describes how a replacement pod was scheduled.
type placement struct {
	preempts bool
	trouble  Trouble
}

// place puts a replacement on the emptiest node that suits it, if there is one.
func (s *simulation) place(p *pod, home *node) placement {
	if s.whyNotCreated(p).Cause != "" {
		return placement{}
	}
	if p.NamesNode {
		p.moveTo(home)
		if p.Operator() != "" { // there is no template: the operator picks a node for each pod
			return placement{}
		}
		why := "the pod's template sets nodeName, so the pod returns despite the cordon"
		return placement{trouble: Trouble{Cause: Pinned, Why: why}}
	}
	filters := s.filters(p, false)
	var at placement
	best := s.emptiest(filters)
	if policy := p.Object.Spec.PreemptionPolicy; best == nil && (policy == nil || *policy != corev1.PreemptNever) {
		best = s.emptiest(s.filters(p, true))
		at.preempts = best != nil
	}
	if best != nil && filters.pass(home) {
		const why = "the pod tolerates the cordon, and may be scheduled on the same node again"
		at.trouble = Trouble{Cause: Tolerates, Why: why}
	}
	p.moveTo(best)
	return at
}

// emptiest finds the least full node that passes. It picks a draining node only if no other passes.
func (s *simulation) emptiest(fs filters) (best *node) {
	for _, n := range s.nodes {
		better := best == nil || best.draining && !n.draining ||
			best.draining == n.draining && n.fullness < best.fullness
		if better && fs.pass(n) {
			best = n
		}
	}
	return best
}

// comeBack is where the replacement runs once the cordon is gone: its own node, if that would take it.
func (s *simulation) comeBack(p *pod, home *node) *node {
	after := *home
	after.Problem = ""
	after.Cordoned = home.Cordoned && !s.drain.Together // a rolling run leaves an operator's cordon
	switch {
	case s.whyNotCreated(p).Cause != "":
		return nil
	case p.NamesNode || s.filters(p, false).pass(&after):
		return home
	}
	return s.emptiest(s.filters(p, false)) // it has only waited for a pod that came back
}

// whyNot says why no other node takes the pod.
func (s *simulation) whyNot(p *pod, home *node) Trouble {
	if trouble := s.whyNotCreated(p); trouble.Cause != "" {
		return trouble
	}
	others := lists.Filter(s.nodes, func(n *node) bool { return n != home })
	if len(others) == 0 {
		return Trouble{Cause: NoRoom, Why: "there is no other node"}
	}
	for _, volume := range s.volumesOf(p) {
		if !slices.ContainsFunc(others, filters{volumeFilter(volume)}.pass) {
			return Trouble{Cause: Pinned, Why: fmt.Sprintf("the pod's volume %s is only on %s", volume.Name, home.Name)}
		}
	}
	if !slices.ContainsFunc(others, filters{selectorFilter(p)}.pass) {
		return Trouble{Cause: Pinned, Why: "the pod's node selector or affinity matches only " + home.Name}
	}

	// The nodes that came nearest are named first.
	var objections []string
	nodes := map[string][]string{}
	for _, filter := range s.filters(p, false) {
		others = slices.DeleteFunc(others, func(n *node) bool {
			objection := filter(n)
			if objection != "" && nodes[objection] == nil {
				objections = slices.Insert(objections, 0, objection)
			}
			nodes[objection] = append(nodes[objection], n.Name)
			return objection != ""
		})
	}
	for i, objection := range objections {
		names := strings.Join(nodes[objection], ", ")
		if count := len(nodes[objection]); count > 3 {
			names = fmt.Sprint(count, " nodes")
		}
		objections[i] = fmt.Sprintf("%s (%s)", objection, names)
	}
	return Trouble{Cause: NoRoom, Why: "the pod fits on no other node: " + strings.Join(objections, ", ")}
}
