package op

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
)

// Hosts lists the lanes of the stage that have steps.
func (s Stage) Hosts() []string {
	busy := lists.Filter(s.Lanes, func(lane engine.Lane) bool { return len(lane.Steps) > 0 })
	return lists.Map(busy, func(lane engine.Lane) string { return lane.Host })
}

// NodesChange is a row of a summary for nodes that change alike. There is no row without nodes.
func NodesChange(names []string, from, to string) []event.Change {
	if len(names) == 0 {
		return nil
	}
	return []event.Change{{Object: finding.Nodes(names), From: from, To: to}}
}

// MembersChange is the row for etcd's members, if their names change.
func MembersChange(before, after etcd.Members) []event.Change {
	names := func(members etcd.Members) string {
		return strings.Join(slices.Sorted(slices.Values(lists.Map(members, etcd.Member.String))), ", ")
	}
	if names(before) == names(after) {
		return nil
	}
	return []event.Change{{Object: "etcd members", From: names(before), To: cmp.Or(names(after), "none")}}
}

// Count is "1 pod" or "2 pods".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// summarized drops the summary, results and next steps of a plan without work.
// A continued run may have only waits and checks left, which change nothing: its summary names their stages.
func (p Plan) summarized(continued bool) Plan {
	busy := lists.Filter(p.Stages, func(s Stage) bool { return len(s.Hosts()) > 0 })
	switch {
	case len(busy) == 0:
		p.Preview.Summary, p.Results, p.Next = nil, nil, nil
	case len(p.Preview.Summary) == 0 && continued:
		titles := lists.Distinct(lists.Map(busy, func(s Stage) string { return s.Title }))
		p.Preview.Summary = []event.Change{{Object: "Remaining stages", To: finding.Some(titles)}}
	}
	return p
}
