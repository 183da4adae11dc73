package forecast

import (
	"fmt"
	"slices"

	"kwiz/steps/internal/lists"
)

// That one placement exists does not mean that the scheduler finds it: it spreads small pods over the very nodes that a
// large one needs. So a pod is safe only if the other pods cannot close all its nodes, in whatever order they come.

// fitsAnyhow reports whether that is so for all pods that move when the nodes are out.
func (a *admission) fitsAnyhow(out []*node) bool {
	moving := a.pending()
	for _, n := range out {
		n.draining, moving = true, append(moving, n.movable()...)
	}
	defer a.putBack(0, out...)
	moving = lists.Reject(moving, func(p *pod) bool { return a.unplaced[p] })
	for _, p := range moving {
		a.moves = append(a.moves, move{p, p.on})
		p.moveTo(nil)
	}
	crowd, tried := newCrowd(moving), map[string]bool{}
	for _, p := range moving {
		if tried[string(p.Owner)] && !p.OfStatefulSet() { // whose volumes differ
			continue
		}
		tried[string(p.Owner)] = true
		filters := a.filters(p, false)
		takes := func(n *node) bool { return !n.draining && filters.pass(n) }
		if !crowd.leavesSlot(p, a.nodes, takes) && !crowd.leavesNode(p, lists.Filter(a.nodes, takes)) {
			return false
		}
	}
	return true
}

// crowd is the pods that look for nodes at the same time.
type crowd struct {
	sizes    map[string]*size
	requests amounts        // of all
	replicas map[string]int // by workload
}

type size struct {
	requests amounts
	pods     int64
}

func newCrowd(pods []*pod) crowd {
	c := crowd{sizes: map[string]*size{}, requests: amounts{}, replicas: map[string]int{}}
	for _, p := range pods {
		key := fmt.Sprint(p.requests)
		if c.sizes[key] == nil {
			c.sizes[key] = &size{requests: p.requests}
		}
		c.sizes[key].pods++
		c.replicas[p.workload]++
		for name, amount := range p.requests {
			c.requests[name] += amount
		}
	}
	return c
}

// rivals counts the pods that close a node to p by their mere presence. It takes those to be p's fellow replicas.
func (c crowd) rivals(p *pod) int {
	if p.antiAffinity == nil && hostPorts(p) == nil {
		return 0
	}
	return c.replicas[p.workload] - 1
}

// leavesSlot counts room in slots of p's size, of which each pod takes as many as it overlaps.
// That is exact if all are alike.
func (c crowd) leavesSlot(p *pod, nodes []*node, takes func(*node) bool) bool {
	if c.rivals(p) > 0 {
		return false
	}
	var needed int64
	for _, s := range c.sizes {
		var each int64
		for name, own := range p.requests {
			if own > 0 {
				each = max(each, (s.requests[name]+own-1)/own)
			}
		}
		needed += each * s.pods
	}
	for _, n := range nodes {
		if !takes(n) {
			continue
		}
		slots := needed
		for name, own := range p.requests {
			if own > 0 {
				slots = min(slots, (n.allocatable[name]-n.used[name])/own)
			}
		}
		if needed -= slots; needed <= 0 {
			return true
		}
	}
	return false
}

// leavesNode counts how many of p's nodes the others could close, with each resource spent on the tightest nodes.
// That is the closer bound for a large pod among small ones.
func (c crowd) leavesNode(p *pod, open []*node) bool {
	closed := c.rivals(p)
	for name, own := range p.requests {
		if own == 0 {
			continue
		}
		slack := lists.Map(open, func(n *node) int64 { return n.allocatable[name] - n.used[name] - own })
		slices.Sort(slack)
		left := c.requests[name] - own
		for i := 0; i < len(slack) && left > slack[i]; i++ {
			left -= slack[i] + 1
			closed++
		}
	}
	return closed < len(open)
}
