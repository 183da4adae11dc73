package forecast

import (
	"cmp"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Window says which nodes of a rolling operation may be out of service at once. The zero value is one at a time.
type Window struct {
	Groups [][]string // each in the order of its turns; only nodes of one group are out together
	Size   int        // how many of them; Auto leaves that to Admit
}

// Auto is the Size of a window that takes no nodes together which would be worse off for it.
const Auto = -1

// worstInWindows replaces each pod's prediction, made for its node alone, by the worst one with other nodes out too.
func (s *simulation) worstInWindows(predictions []Prediction) []Prediction {
	w := s.drain.Window
	if w.Size <= 1 {
		return predictions
	}
	index := map[string]int{}
	for i, p := range predictions {
		index[p.Pod] = i
	}
	for _, group := range w.Groups {
		for _, names := range s.windows(group, min(w.Size, len(group))) {
			for _, p := range s.simulate(names) {
				if i := index[p.Pod]; severity(p) > severity(predictions[i]) {
					predictions[i] = causedByWindow(p, predictions[i])
				}
			}
		}
	}
	return predictions
}

// severity is 0 for a pod that comes to no harm.
func severity(p Prediction) int {
	return 1 + slices.Index([]event.Outcome{event.Returns, event.Stranded, event.Stays}, p.Outcome)
}

func causedByWindow(p, alone Prediction) Prediction {
	for i, trouble := range p.Troubles {
		if !slices.Contains(alone.Troubles, trouble) {
			p.Troubles[i].Remedy = BySmallerWindow
		}
	}
	return p
}

// windows lists sets of nodes that may be out together, each sorted. A slow node stays out while others come and go, so
// any set can occur. These are the ones in the planned order, the fullest nodes, and those that pods depend on.
func (s *simulation) windows(group []string, size int) (windows [][]string) {
	if size <= 1 {
		return nil
	}
	stride := max(1, size*len(group)/max(400, 4*len(group))) // a large cluster gets a sample
	for i := 0; i < len(group)-size; i += stride {
		windows = append(windows, group[i:i+size])
	}
	windows = append(windows, group[len(group)-size:])

	nodes := lists.Filter(s.nodes, func(n *node) bool { return slices.Contains(group, n.Name) })
	slices.SortStableFunc(nodes, func(a, b *node) int { return cmp.Compare(b.fullness, a.fullness) })
	windows = append(windows, namesOf(nodes[:min(size, len(nodes))]))
	windows = append(windows, s.lastResorts(nodes, size)...)

	seen := map[string]bool{}
	return lists.Filter(lists.Map(windows, sorted), func(names []string) bool {
		key := strings.Join(names, " ")
		defer func() { seen[key] = true }()
		return !seen[key]
	})
}

// lastResorts finds the pods that fit on so few of the group's nodes that a window can hold them all, with their own.
func (s *simulation) lastResorts(group []*node, size int) (windows [][]string) {
	const most = 100
	inGroup, tried := map[*node]bool{}, map[string]bool{}
	for _, n := range group {
		inGroup[n] = true
	}
	for _, home := range group {
		for _, p := range lists.Filter(s.NodePods[home.Name].Pods, kube.Pod.IsReplica) {
			p := s.byUID[p.UID]
			if p.Ending || len(windows) == most || tried[string(p.Owner)] && !p.OfStatefulSet() {
				continue
			}
			tried[string(p.Owner)] = true
			p.moveTo(nil)
			if others := s.fitsOnlyWithin(p, home, inGroup, size-1); len(others) > 0 {
				windows = append(windows, namesOf(append(others, home)))
			}
			p.moveTo(home)
		}
	}
	return windows
}

// fitsOnlyWithin lists the other nodes that take the pod, if they are at most so many and all in the group.
func (s *simulation) fitsOnlyWithin(p *pod, home *node, inGroup map[*node]bool, most int) (others []*node) {
	filters := s.filters(p, false)
	for _, n := range s.nodes {
		if n == home || !filters.pass(n) {
			continue
		}
		if others = append(others, n); !inGroup[n] || len(others) > most {
			return nil
		}
	}
	return others
}

func namesOf(nodes []*node) []string { return lists.Map(nodes, func(n *node) string { return n.Name }) }

func sorted(names []string) []string { return slices.Sorted(slices.Values(names)) }
