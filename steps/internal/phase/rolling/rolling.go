// Package rolling takes nodes out of service one after another, for an upgrade, a reboot or new settings, and
// brings them back.
package rolling

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/op"
)

// Pace is how a roll goes through the workers. The zero value is one at a time.
type Pace struct {
	MaxUnavailable string        `json:"maxUnavailable,omitempty"` // N, or N% of the chosen workers
	Canary         time.Duration `json:"canary,omitempty"`
}

// Params lists the flags. Sessions of kwiz serve may pass them all.
func (p *Pace) Params() []op.Param {
	return []op.Param{
		{
			Flag: "max-unavailable", Value: &p.MaxUnavailable, Session: true,
			Usage: "work on up to `N`, or N%, of the workers at once, all in one zone (default 1)",
		},
		{
			Flag: "canary", Value: &p.Canary, Session: true,
			Usage: "start with one worker, and watch that worker for this long",
		},
	}
}

// Form lists the wizard's fields. With apart, a blank line comes before them.
func (p *Pace) Form(apart bool) []op.Field {
	return []op.Field{
		{
			Value: &p.MaxUnavailable, Label: "Max unavailable", Help: "how many workers at once, such as 3 or 20%",
			Hint: "1", Apart: apart,
		},
		{
			Value: &p.Canary, Label: "Canary", Help: "how long to watch the first worker, such as 10m", Hint: "none",
			Invalid: "the canary's pause is a duration, such as 90s or 10m",
		},
	}
}

// Validate checks the values of the flags.
func (p Pace) Validate() error {
	if p.Canary < 0 {
		return errors.New("--canary cannot be negative")
	}
	_, err := p.window(0)
	return err
}

// window is how many of the workers may be out at once. A percentage rounds down, but never to zero.
func (p Pace) window(workers int) (int, error) {
	digits, percent := strings.CutSuffix(cmp.Or(p.MaxUnavailable, "1"), "%")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil || n < 1 || percent && n > 100:
		return 1, fmt.Errorf(
			"--max-unavailable: %q is not a number such as 3, or a percentage such as 20%%", p.MaxUnavailable)
	case percent:
		return max(1, workers*n/100), nil
	}
	return n, nil
}

// Order is the row of a summary that says how many nodes are out of service at once. A single node needs none.
// oneByOne counts the nodes that run an API server or etcd.
func (p Pace) Order(oneByOne, workers int) []event.Change {
	order := "one node at a time"
	switch limit := cmp.Or(p.MaxUnavailable, "1"); {
	case oneByOne+workers < 2:
		return nil
	case limit == "1" || workers < 2:
	case oneByOne > 0:
		order = "control planes one at a time, then workers up to " + limit + " at a time"
	default:
		order = "up to " + limit + " at a time"
	}
	return []event.Change{{Object: "Order", To: order}}
}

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
func (r *Roll) HealthHook() op.Stage {
	return op.Once("health", "Check health", op.LocalLane, r.health(nil)...)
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
func (r *Roll) Workers(workers []*cluster.Machine, turn Turn) []op.Stage {
	s := r.Env.Survey
	zone := func(m *cluster.Machine) string {
		node, _ := s.Facts.Node(m.Name)
		return node.Labels[corev1.LabelTopologyZone]
	}
	workers = slices.Clone(workers)
	slices.SortStableFunc(workers, func(a, b *cluster.Machine) int { return cmp.Compare(zone(a), zone(b)) })
	if len(workers) > 1 && !r.KeepsPods {
		r.tainted = workers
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
	chosen := lists.Filter(s.Facts.Nodes, func(n kube.Node) bool { return !n.ControlPlane && r.Chosen.Has(n) })
	window, _ := r.Pace.window(len(chosen))
	for len(workers) > 0 {
		name := zone(workers[0])
		group := lists.Filter(workers, func(m *cluster.Machine) bool { return zone(m) == name })
		stages = append(stages, op.PerHost("workers", "Workers", window, group, turn).As(op.Rolling).For(name))
		workers = workers[len(group):]
	}
	return stages
}

// CheckUncordon finds the nodes whose --run command has failed, for a run that has no such command of its own.
func CheckUncordon(f *cluster.Facts, nodes []*cluster.Machine) (fs finding.List) {
	for _, m := range nodes {
		if node, _ := f.Node(m.Name); node.Changed && m.Jobs[host.Maintenance] != "" {
			fs.Add(finding.RunUnfinished, m.Name,
				"the --run command of an earlier reboot has not succeeded on %s, and this run would uncordon the node",
				m.Name)
		}
	}
	return fs
}

// AfterRestarts is the facts once the control planes that an earlier run left in the middle of
// a restart are back. The plan waits for them, and its guards count again before it touches another.
func AfterRestarts(f *cluster.Facts) *cluster.Facts {
	after := *f
	after.Machines, after.Etcd = maps.Clone(f.Machines), slices.Clone(f.Etcd)
	for _, m := range f.APIServers() {
		node, _ := f.Node(m.Name)
		if !m.Upgrading() && m.Jobs[host.RolloutTrial] == "" && !m.APIOverride && !node.TempCordoned {
			continue
		}
		back := *m
		back.APIProblem = nil
		after.Machines[m.Name] = &back
		if own, isMember := f.Member(m); isMember {
			own.Problem = ""
			after.Etcd = append(after.Etcd.Without(own), own)
		}
	}
	return &after
}

// CheckRestart finds what makes it unsafe to restart a node's static pods or its member of etcd.
func CheckRestart(fs *finding.List, f *cluster.Facts, m *cluster.Machine, node kube.Node) {
	// An earlier run stopped in the middle of this node.
	resumed := node.TempCordoned || m.APIOverride || m.Jobs[host.RolloutTrial] != ""
	if !resumed && !node.Ready() {
		fs.Add(finding.NodeNotReady, node.Name, "%s", node.Problem)
	} else if !resumed && m.KubeletUnit && !m.KubeletActive { // the Node is slow to tell
		fs.Add(finding.NodeNotReady, node.Name,
			"the kubelet on %s is not running, so no new static pod would start", node.Name)
	}
	if f.EtcdProblem != nil {
		fs.Add(finding.Quorum, "etcd", "%v", f.EtcdProblem)
	} else if member, isMember := f.Member(m); isMember {
		if err := f.Etcd.CanRestart(member); err != nil {
			fs.Add(finding.Quorum, m.Name, "%v", err)
		}
	}
}
