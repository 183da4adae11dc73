package steps

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
)

// The stages by which hooks find their places.
const (
	admitStage       = "admit"       // after it, every host exists
	deprovisionStage = "deprovision" // until it, every host still does
	membersStage     = "members"
)

// rolling lists the stages that take one node after another out of service, and so have hooks around each lane.
var rolling = map[Operation][]string{
	Upgrade:     {planesStage, planeKubeletStage, membersStage, canaryStage, workersStage},
	RebootNode:  {planesStage, canaryStage, workersStage},
	EtcdUpgrade: {membersStage},
	Defrag:      {membersStage},
	RenewCerts:  {planesStage},
}

// variables is what every hook is told.
func (r Request) variables(cfg *config.Config) []string {
	return []string{
		"KWIZ_CLUSTER=" + cfg.Name, "KWIZ_OPERATION=" + string(r.Operation), "KWIZ_NODES=" + strings.Join(r.Names, " "),
		"KWIZ_VERSION=" + r.Version, "KWIZ_TICKET=" + r.Ticket,
	}
}

// hooking puts an operator's own commands into a plan.
type hooking struct {
	act.Actor
	request Request
}

// hook runs them only around work. owed names the hosts, and "" the operation, whose
// after-hooks an earlier run did not get to: their work may be done, but not those.
func hook(a act.Actor, plan *engine.Plan, r Request, owed []string) {
	h, hooks := hooking{a, r}, a.Config.Hooks
	nodes := h.nodesIn(plan.Stages, r.Operation)
	working := len(plan.Outline(nil).Stages) > 0
	if !working && len(owed) == 0 {
		return
	}
	var before, after []string
	if rolling[r.Operation] == nil {
		before, after = nodes, nodes
	}
	for _, s := range only(plan.Stages, func(s engine.Stage) bool { return slices.Contains(rolling[r.Operation], kindOf(s)) }) {
		for i, lane := range s.Lanes {
			if lane.NoHost || len(lane.Steps) == 0 {
				continue
			}
			s.Lanes[i].Steps = slices.Concat(h.steps("before-node", hooks.BeforeNode, lane.Host), lane.Steps, h.steps("after-node", hooks.AfterNode, lane.Host))
		}
	}
	after = slices.Concat(after, only(owed, func(name string) bool { return h.isHost(name) && !slices.Contains(nodes, name) }))

	unmade := func(name string) bool {
		return a.Machines[name] != nil && a.Machines[name].Address == "" && a.Machines[name].Problem == nil
	}
	index := func(id string, otherwise int) int {
		if at := slices.IndexFunc(plan.Stages, func(s engine.Stage) bool { return s.ID == id }); at >= 0 {
			return at
		}
		return otherwise
	}
	admitted, last := index(admitStage, -1)+1, index(deprovisionStage, len(plan.Stages))
	plan.Stages = slices.Concat(
		when(working, h.operation("before", "Before", hooks.Before, except(nodes, unmade))),
		[]engine.Stage{h.nodes("before-node", "Before each node", hooks.BeforeNode, except(before, unmade))},
		plan.Stages[:admitted],
		[]engine.Stage{h.nodes("before-new-node", "Before each node", hooks.BeforeNode, only(before, unmade))},
		plan.Stages[admitted:last],
		[]engine.Stage{h.nodes("after-node", "After each node", hooks.AfterNode, after), h.operation("after", "After", hooks.After, nodes)},
		plan.Stages[last:],
	)
}

// nodesIn lists the hosts that the request is about, and that the stages have work for.
func (h hooking) nodesIn(stages []engine.Stage, op Operation) (names []string) {
	for _, s := range stages {
		for _, lane := range s.Lanes {
			concerned := slices.Contains(h.request.Names, lane.Host) || len(h.request.Names) == 0
			if !lane.NoHost && len(lane.Steps) > 0 && (concerned && rolling[op] == nil || slices.Contains(rolling[op], kindOf(s))) {
				names = append(names, lane.Host)
			}
		}
	}
	return lists.Distinct(names)
}

func (h hooking) isHost(name string) bool {
	_, listed := h.Config.Host(name)
	_, isNode := h.Node(name)
	return listed || isNode || slices.Contains(h.request.Names, name)
}

func (h hooking) nodes(id, title string, hooks []config.Hook, names []string) engine.Stage {
	s := engine.Stage{ID: id, Title: title, Window: inTurn}
	for _, name := range names {
		s.Lanes = append(s.Lanes, engine.On(name, h.steps(id, hooks, name)...))
	}
	return s
}

// operation runs the local hooks once, and the others on each host.
func (h hooking) operation(id, title string, hooks []config.Hook, names []string) engine.Stage {
	onHost := func(hook config.Hook) bool { return hook.OnHost }
	s := h.nodes(id, title, only(hooks, onHost), names)
	s.Lanes = append([]engine.Lane{onNoHost(localLane, h.steps(id, except(hooks, onHost), "")...)}, s.Lanes...)
	return s
}

func (h hooking) steps(id string, hooks []config.Hook, name string) (steps []engine.Step) {
	m := h.Machines[name]
	if m == nil && name != "" {
		m = &cluster.Machine{Host: config.Host{Name: name}}
		if listed, found := h.Config.Host(name); found {
			m.Host = listed
		}
	}
	for i, hook := range hooks {
		wanted := len(hook.Operations) == 0 || slices.Contains(hook.Operations, string(h.request.Operation))
		if wanted && (!hook.OnHost || m.Problem == nil) { // nothing runs on the dead
			steps = append(steps, h.Hook(fmt.Sprintf("hook-%s-%d", id, i+1), hook, m, h.request.variables(h.Config)))
		}
	}
	return steps
}

// owedHooks reads the hosts out of the paths of the after-hooks among some steps.
func owedHooks(paths []string) (hosts []string) {
	for _, path := range paths {
		if parts := strings.Split(path, "/"); strings.HasPrefix(parts[len(parts)-1], "hook-after-node-") {
			hosts = append(hosts, parts[1])
		} else if strings.HasPrefix(parts[len(parts)-1], "hook-after-") {
			hosts = append(hosts, "")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(hosts)))
}
