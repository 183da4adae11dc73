package steps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// Pace is how an upgrade or a reboot goes through the workers. The zero value is one at a time.
type Pace struct {
	MaxUnavailable string        `json:"maxUnavailable,omitempty"` // N, or N% of the chosen workers
	Canary         time.Duration `json:"canary,omitempty"`         // the first goes alone, and is then watched for this long
}

// window rounds down, but never to none.
func (p Pace) window(workers int) (int, error) {
	digits, percent := strings.CutSuffix(cmp.Or(p.MaxUnavailable, "1"), "%")
	n, err := strconv.Atoi(digits)
	switch {
	case err != nil || n < 1 || percent && n > 100:
		return 1, fmt.Errorf("--max-unavailable: %q is not a number such as 3, or a share such as 20%%", p.MaxUnavailable)
	case percent:
		return max(1, workers*n/100), nil
	}
	return n, nil
}

func (p Pace) validate() error {
	if p.Canary < 0 {
		return errors.New("--canary cannot be negative")
	}
	_, err := p.window(0)
	return err
}

// The stages that take one node after another out of service. An ID may go on with @ and a zone or a version.
const (
	planesStage       = "control-planes"
	planeKubeletStage = "control-plane-kubelets"
	canaryStage       = "canary"
	workersStage      = "workers"
)

// roll takes nodes out of service, works on them, and brings them back.
type roll struct {
	act.Actor
	request  Request
	draining act.Draining
	drains   func(*cluster.Machine) bool
	prepare  func(*cluster.Machine) []engine.Step // while it still serves
	begin    func(*cluster.Machine) []engine.Step // once it is empty; these leave it fit for pods
	work     func(*cluster.Machine) []engine.Step // after these it must prove healthy
}

// turn is one node's. It ends only when all is as well as before, since then the next one's begins.
func (r roll) turn(m *cluster.Machine, steered bool) []engine.Step {
	moved := r.request.movedFrom(m.Name)
	note, awaitWorkloads := r.WatchWorkloads(m.Name, moved)
	watches := r.drains(m) || len(moved) > 0
	node, _ := r.Node(m.Name)
	return slices.Concat(
		r.prepare(m),
		when(watches, note),
		when(r.drains(m), r.Cordon(m.Name, r.draining), r.Evict(m.Name, r.draining)),
		when(r.request.Command == "" && m.Jobs[host.Maintenance] != "", r.ForgetCommand(m)),
		r.begin(m),
		r.Changing(m.Name, r.work(m)),
		when(steered || node.Has(kube.PendingMaintenance), r.StopSteering(m.Name)),
		[]engine.Step{r.RestoreScheduling(m.Name)},
		when(watches, awaitWorkloads),
		r.health(m),
	)
}

func (r roll) health(m *cluster.Machine) []engine.Step {
	return when(r.Config.Hooks.Health != "", r.AwaitHealth(m, r.request.variables(r.Config)))
}

// healthStage comes before all else, so that a run that stopped for bad health does not go on in it.
func (r roll) healthStage(needed bool) engine.Stage {
	return engine.Stage{ID: "health", Title: "Check health", Lanes: when(needed, onNoHost(localLane, r.health(nil)...))}
}

// recoveryStage waits for the workloads of the nodes whose turn an earlier run has all but finished.
func (r roll) recoveryStage(turns machines) engine.Stage {
	s := engine.Stage{ID: "recovery", Title: "Workloads", Window: together}
	for _, node := range r.Nodes {
		moved := r.request.movedFrom(node.Name)
		if len(moved) > 0 && !slices.Contains(turns, r.Machines[node.Name]) {
			note, await := r.WatchWorkloads(node.Name, moved)
			s.Lanes = append(s.Lanes, engine.On(node.Name, note, await))
		}
	}
	return s
}

// oneByOne is for nodes that carry etcd or the API.
func (r roll) oneByOne(id, title string, nodes machines) engine.Stage {
	return stage(id, title, inTurn, nodes, func(m *cluster.Machine) []engine.Step { return r.turn(m, false) })
}

// workers sends the canary ahead, and then the others through a sliding window, a zone at a time.
func (r roll) workers(workers machines) []engine.Stage {
	zone := func(m *cluster.Machine) string {
		node, _ := r.Node(m.Name)
		return node.Labels[corev1.LabelTopologyZone]
	}
	workers = slices.SortedStableFunc(slices.Values(workers), func(a, b *cluster.Machine) int { return cmp.Compare(zone(a), zone(b)) })
	steered := len(workers) > 1
	turn := func(m *cluster.Machine) []engine.Step { return r.turn(m, steered) }

	stages := []engine.Stage{each("steer", "Steer pods", together, when(steered, workers...), func(m *cluster.Machine) engine.Step {
		return r.SteerAway(m.Name)
	})}
	if pause := r.request.Pace.Canary; pause > 0 && len(workers) > 0 {
		stages = append(stages, stage(canaryStage, "Canary", inTurn, workers[:1], turn),
			stage("watch", "Watch the canary", inTurn, workers[:1], func(m *cluster.Machine) []engine.Step {
				return append([]engine.Step{r.WatchCanary(m, pause)}, r.health(m)...)
			}))
		workers = workers[1:]
	}
	window, _ := r.request.Pace.window(len(only(r.Nodes, func(n kube.Node) bool { return !n.ControlPlane && r.request.chooses(n) })))
	for len(workers) > 0 {
		name := zone(workers[0])
		group := only(workers, func(m *cluster.Machine) bool { return zone(m) == name })
		stages, workers = append(stages, qualified(stage(workersStage, "Workers", window, group, turn), name)), workers[len(group):]
	}
	return stages
}

// qualified tells a stage from others of its kind.
func qualified(s engine.Stage, by string) engine.Stage {
	if by != "" {
		s.ID, s.Title = s.ID+"@"+by, s.Title+" · "+by
	}
	return s
}

func kindOf(s engine.Stage) string {
	kind, _, _ := strings.Cut(s.ID, "@")
	return kind
}
