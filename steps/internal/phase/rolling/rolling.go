// Package rolling takes nodes out of service one after another, for an upgrade, a reboot or new settings, and
// brings them back.
package rolling

import (
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/op"
)

// Roll is what the turns of an operation's nodes have in common.
type Roll struct {
	Env         *op.Env
	Pace        Pace
	Chosen      op.Selection // the nodes that a percentage in --max-unavailable refers to
	Drain       *evict.Facts
	RunsCommand bool // the turns run a --run command, which replaces any that an earlier reboot left unfinished
	KeepsPods   bool // no turn drains its node, so there are no pods to keep off the waiting nodes

	tainted []*cluster.Machine
}

// Turn lists one node's steps, with the work between the two parts of DrainAndUncordon.
type Turn func(*cluster.Machine) []engine.Step

// DrainAndUncordon gives the steps around a node's work. Those before drain it, unless an earlier run has. Those after
// verify and uncordon it, and hold the next node back until the workloads are as ready as they were and the health
// hook passes.
func (r *Roll) DrainAndUncordon(m *cluster.Machine, drain bool) (before, after []engine.Step) {
	s, moved := r.Env.Survey, r.movedFrom(m.Name)
	record, await := watchWorkloads(s, m.Name, moved)
	if node, _ := s.Facts.Node(m.Name); slices.Contains(r.tainted, m) || node.Has(kube.PendingMaintenance) {
		after = append(after, untaint(s, m.Name))
	}
	after = append(after, verify.BeforeUncordon(s, m.Name, r.Env.Allow), evict.RestoreScheduling(s, m.Name))
	if drain || len(moved) > 0 {
		before, after = append(before, record), append(after, await)
	}
	if drain {
		before = append(before, evict.Cordon(s, r.Drain, m.Name), evict.Evict(s, r.Drain, m.Name))
	}
	if !r.RunsCommand && m.Jobs[host.Maintenance] != "" {
		before = append(before, forgetCommand(s, m))
	}
	return before, append(after, r.health(m)...)
}

// InPlace gives the steps around work for which a node keeps its pods. Those after hold the next node back until the
// health hook passes and, if the work restarts the kubelet, until the workloads are as ready as they were.
func (r *Roll) InPlace(m *cluster.Machine, restartsKubelet bool) (before, after []engine.Step) {
	s := r.Env.Survey
	if slices.Contains(r.tainted, m) {
		after = append(after, untaint(s, m.Name))
	}
	after = append(after, r.endEarlierCordon(m.Name)...)
	if restartsKubelet { // a new kubelet may mark its pods not ready until it has probed them
		record, await := watchWorkloads(s, m.Name, r.movedFrom(m.Name))
		before, after = append(before, record), append(after, await)
	}
	return before, append(after, r.health(m)...)
}

// movedFrom lists the workloads that the resumed run has drained off a node, and not seen recover.
func (r *Roll) movedFrom(node string) []event.Item {
	if earlier := r.Env.Earlier; earlier.IsResumed() && earlier.Pending(node, awaitWorkloads) {
		return earlier.Items(node, recordWorkloads)
	}
	return nil
}

// HealthHook runs hooks.health before the first node, so that a run does not resume while the cluster is unhealthy.
// If one of the nodes is Restarting, the hook at the end of its turn takes that place.
func (r *Roll) HealthHook(turns []*cluster.Machine) op.Stage {
	steps := r.health(nil)
	if slices.ContainsFunc(turns, r.isRestarting) {
		steps = nil
	}
	return op.Once("health", "Check health", op.LocalLane, steps...)
}

// PostponedHealthHook is for the end of a turn that has no health hook otherwise.
func (r *Roll) PostponedHealthHook(m *cluster.Machine) []engine.Step {
	if !r.isRestarting(m) {
		return nil
	}
	return r.health(m)
}

func (r *Roll) isRestarting(m *cluster.Machine) bool {
	return m.RunsAPIServer() && slices.Contains(Restarting(r.Env.Survey.Facts), m)
}

// endEarlierCordon is for a node that an earlier run has drained, and this one does not. The next drain needs its room.
func (r *Roll) endEarlierCordon(name string) []engine.Step {
	uncordon, earlier := evict.UncordonIfHealthy(r.Env.Survey, name), r.Env.Earlier
	node, _ := r.Env.Survey.Facts.Node(name)
	if node.TempCordoned && (earlier.Pending(name, "uncordon") || earlier.Pending(name, uncordon.ID)) {
		return []engine.Step{uncordon}
	}
	return nil
}

// AwaitEarlierDrains uncordons the nodes whose work an earlier run has done, and waits for their workloads.
func (r *Roll) AwaitEarlierDrains(turns []*cluster.Machine) op.Stage {
	s, stage := r.Env.Survey, op.Stage{ID: "recovery", Title: "Wait for workloads", Window: op.Together}
	for _, node := range s.Facts.Nodes {
		steps := r.endEarlierCordon(node.Name)
		if moved := r.movedFrom(node.Name); len(moved) > 0 {
			record, await := watchWorkloads(s, node.Name, moved)
			steps = append(steps, record, await)
		}
		if len(steps) > 0 && !slices.Contains(turns, s.Facts.Machines[node.Name]) {
			stage.Lanes = append(stage.Lanes, engine.On(node.Name, steps...))
		}
	}
	return stage
}

// OneByOne gives the nodes their turns one at a time, as those that run etcd or an API server need.
func OneByOne(id, title string, nodes []*cluster.Machine, turn Turn) op.Stage {
	return op.PerHost(id, title, op.InTurn, nodes, turn).As(op.Rolling)
}

// Workers sends the canary ahead, and then the others through a sliding window, a zone at a time.
// Pods are also kept off the later nodes, whose turns are planned after this call.
func (r *Roll) Workers(workers []*cluster.Machine, turn Turn, later ...*cluster.Machine) []op.Stage {
	s := r.Env.Survey
	workers = byZone(s.Facts, workers)
	if len(workers) > 1 && !r.KeepsPods {
		r.tainted = slices.Concat(workers, later)
	}
	taintNode := func(m *cluster.Machine) engine.Step { return taint(s, m.Name) }
	stages := []op.Stage{op.Each("steer", "Taint PreferNoSchedule", op.Together, r.tainted, taintNode)}
	if r.Pace.Canary > 0 && len(workers) > 0 {
		canary := workers[:1]
		watch := op.PerHost("watch", "Watch the canary", op.InTurn, canary, func(m *cluster.Machine) []engine.Step {
			return append([]engine.Step{watchCanary(s, m, r.Pace.Canary)}, r.health(m)...)
		})
		stages, workers = append(stages, OneByOne("canary", "Canary", canary, turn), watch), workers[1:]
	}
	window := r.Pace.size(s.Facts, r.Chosen)
	for _, group := range zones(s.Facts, workers) {
		stage := op.PerHost("workers", "Workers", window, group, turn).As(op.Rolling).For(zoneOf(s.Facts, group[0]))
		if window == forecast.Auto {
			stage.Window, stage.Admit = 0, admit(s)
		}
		stages = append(stages, stage)
	}
	return stages
}
