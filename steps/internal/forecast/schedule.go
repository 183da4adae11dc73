package forecast

import (
	"slices"
	"time"

	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// Schedule is how a rolling operation usually goes, where Estimate is its worst case.
type Schedule struct {
	groups []groupSchedule
	AtOnce int // the most nodes that are out together
}

type groupSchedule struct {
	nodes      int
	out        int           // how many nodes can be out together
	draining   int           // how many of those can be draining
	drains     time.Duration // of all nodes, one after another
	behindAPDB time.Duration // of all pods under the slowest PDB
}

// Usual works out a rolling drain's Schedule, from how long its pods took to start.
func Usual(c Cluster, d Drain) (schedule Schedule) {
	var s *simulation
	alone := slices.Clone(d.Nodes)
	for _, names := range d.Window.Groups {
		g := c.usualFor(names)
		g.out = min(max(1, d.Window.Size), len(names))
		if g.draining = g.out; d.Window.Size == Auto && len(names) > 1 {
			if s == nil {
				s = newSimulation(c, Drain{Together: true})
			}
			emptied := newAdmission(s)
			emptied.ignoresPDBs = true
			g.out, g.draining = len(emptied.admit(nil, names)), len(newAdmission(s).admit(nil, names))
		}
		schedule.groups, alone = append(schedule.groups, g), lists.Without(alone, names...)
		schedule.AtOnce = max(schedule.AtOnce, g.out)
	}
	schedule.groups = append(schedule.groups, c.usualFor(alone))
	return schedule
}

// Takes is the time for all nodes, if each needs so much work between its drain and its uncordon.
func (s Schedule) Takes(work time.Duration) (total time.Duration) {
	for _, g := range s.groups {
		if g.nodes == 0 {
			continue
		}
		out := max(1, g.out)
		turn, rounds := g.drains/time.Duration(g.nodes)+work, (g.nodes+out-1)/out
		total += max(time.Duration(rounds)*turn, g.drains/time.Duration(max(1, g.draining))+work, g.behindAPDB+work)
	}
	return total
}

func (c Cluster) usualFor(names []string) groupSchedule {
	g, total := groupSchedule{nodes: len(names)}, map[*kube.PDB]time.Duration{}
	for _, name := range names {
		var slowest time.Duration
		behind := map[*kube.PDB]time.Duration{}
		for _, p := range c.NodePods[name].Pods {
			slowest = max(slowest, time.Second+p.PreStopSleep())
			if i := slices.IndexFunc(c.PDBs, func(b kube.PDB) bool { return b.Covers(p) }); i >= 0 {
				b := &c.PDBs[i]
				turn := p.UsualStart() / time.Duration(max(1, b.Expected-b.Desired))
				behind[b], total[b] = behind[b]+turn, total[b]+turn
				slowest, g.behindAPDB = max(slowest, behind[b]+p.PreStopSleep()), max(g.behindAPDB, total[b])
			}
		}
		g.drains += slowest
	}
	return g
}
