package steps

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
)

// trueMember is a member as it truly is.
type trueMember struct {
	id        uint64
	votes, up bool
}

// oracle plays a plan's steps on etcd, by Raft's arithmetic alone. It shares no rule with the planner.
type oracle struct {
	members    map[string]trueMember // by host
	stacked    bool                  // the join of a control plane brings a member
	staticPods bool                  // a change of a member's settings restarts it
	restoring  bool                  // which stops every member, and is asked to
	retried    map[string]bool       // hosts whose join begins with a reset
	played     map[string]int        // the steps that mattered, by ID
}

// count leaves the members on some hosts out of those that are up.
func (o oracle) count(away ...string) (up, voters int) {
	for host, s := range o.members {
		if s.votes {
			if voters++; s.up && !slices.Contains(away, host) {
				up++
			}
		}
	}
	return up, voters
}

func (o oracle) quorate(away ...string) bool {
	up, voters := o.count(away...)
	return 2*up > voters
}

// judge names the first step that finds or leaves etcd without a quorum.
func (o oracle) judge(plan engine.Plan) error {
	warned := slices.ContainsFunc(plan.Findings, func(f event.Finding) bool { return f.ID == "short-outage" })
	for _, stage := range plan.Stages {
		var away []string
		for _, lane := range stage.Lanes {
			if stage.Window == 1 { // in any other, the restarts of the lanes may overlap
				away = nil
			}
			for _, step := range lane.Steps {
				before, id := o.quorate(), step.ID
				if strings.HasPrefix(id, "stale-") {
					id = "stale"
				}
				switch {
				case o.restoring:
				case id == "join" && o.staticPods && o.retried[lane.Host] && o.members[lane.Host].id != 0:
					return fmt.Errorf("%s/%s/%s resets the host of a member", stage.ID, lane.Host, step.ID)
				case o.restarts(lane.Host, id):
					if step.Guard == nil && id != "defragment" { // which asks within its work
						return fmt.Errorf("%s/%s/%s has no guard", stage.ID, lane.Host, step.ID)
					}
					if strings.HasPrefix(lane.Host, "w") {
						o.played[id+" on a worker"]++
					}
					// One or two voters cannot help an outage, of which the operator must have been told.
					up, voters := o.count(slices.DeleteFunc(slices.Clone(away), func(h string) bool { return h == lane.Host })...)
					if away = append(away, lane.Host); !o.quorate(away...) && (voters > 2 || up < voters || !warned) {
						return fmt.Errorf("%s/%s/%s restarts %v, with the members %+v", stage.ID, lane.Host, step.ID, away, o.members)
					}
				case !o.apply(lane.Host, step.ID):
					continue
				case !before || !o.quorate():
					return fmt.Errorf("%s/%s/%s leaves the members %+v; there was a quorum before it: %v", stage.ID, lane.Host, step.ID, o.members, before)
				}
				o.played[id]++
			}
		}
	}
	return nil
}

// restarts reports whether a step may take the host's member away for a moment.
func (o oracle) restarts(host, step string) bool {
	if _, isMember := o.members[host]; !isMember {
		return false
	}
	switch step {
	case "upgrade-etcd", "defragment", "run", "reboot", "puppet":
		return true
	case "initial-cluster", "restart-kubelet":
		return o.staticPods
	case "join":
		return o.staticPods && !o.stacked
	}
	return false
}

// apply reports whether the step changes a member.
func (o oracle) apply(host, step string) bool {
	s, isMember := o.members[host]
	switch {
	case step == "join" && o.stacked && strings.HasPrefix(host, "cp"):
		s.votes, s.up = true, true
	case step == "add-learner" && !isMember:
	case step == "start":
		s.up = true
	case step == "promote":
		s.votes = true
	case isMember && s.up && (step == "reset" && o.staticPods || step == "stop-etcd" || step == "hold"):
		s.up = false
	case step == "remove-member":
		delete(o.members, host)
		return true
	default:
		for host, s := range o.members {
			if step == fmt.Sprintf("stale-%x", s.id) {
				delete(o.members, host)
				return true
			}
		}
		return false
	}
	o.members[host] = s
	return true
}
