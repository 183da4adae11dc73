package steps

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// hookVariables is what every hook is told.
func hookVariables(r op.Request, cfg *config.Config) []string {
	return []string{
		"KWIZ_CLUSTER=" + cfg.Name, "KWIZ_OPERATION=" + r.Name(), "KWIZ_NODES=" + strings.Join(r.Hosts(), " "),
		"KWIZ_VERSION=" + strings.Join(r.Values(op.Kind.IsVersion), ""), "KWIZ_TICKET=" + r.Ticket,
	}
}

// hooks builds the steps for the operator's own commands.
type hooks struct {
	env     *op.Env
	request op.Request
}

// withHooks puts hooks only around work. The exception is an after-hook that an earlier run did not get to.
func withHooks(e *op.Env, r op.Request, stages []op.Stage) []op.Stage {
	h, all := hooks{e, r}, e.Config.Hooks
	working := slices.ContainsFunc(stages, func(s op.Stage) bool { return slices.ContainsFunc(s.Lanes, hasSteps) })
	isAfter := func(s op.PastStep) bool { return isHook(s, "after") || isHook(s, "after-node") }
	if !working && !e.Earlier.AnyPending(isAfter) {
		return stages
	}

	hosts := h.hostsIn(stages)
	var around []string // the hosts whose node hooks run around all the work
	if r.Info().Hooks == op.AroundAllWork {
		around = hosts
	} else {
		h.wrapTurns(stages)
	}
	unprovisioned := lists.Filter(hosts, func(name string) bool {
		m := e.Survey.Facts.Machines[name]
		return m != nil && m.Address == "" && m.Problem == nil
	})
	after := slices.Concat(around, lists.Without(h.pendingHosts(), hosts...))

	var before []op.Stage
	if working {
		before = append(before, h.forOperation("before", "Before", all.Before, lists.Without(hosts, unprovisioned...)))
	}
	existing := lists.Without(around, unprovisioned...)
	before = append(before, h.forNodes("before-node", "Before-node hooks", all.BeforeNode, existing))
	admitted, last := hostsExistFromTo(stages)
	return slices.Concat(
		before,
		stages[:admitted],
		[]op.Stage{h.forNodes("before-new-node", "Before-node hooks", all.BeforeNode, unprovisioned)},
		stages[admitted:last],
		[]op.Stage{h.forNodes("after-node", "After-node hooks", all.AfterNode, after)},
		[]op.Stage{h.forOperation("after", "After", all.After, hosts)},
		stages[last:],
	)
}

// withAlwaysHooks ends a plan that has any step with the hooks that run however the run ends.
func withAlwaysHooks(e *op.Env, r op.Request, plan engine.Plan) []engine.Stage {
	steps := hooks{e, r}.steps("always", e.Config.Hooks.Always, "")
	if len(steps) == 0 || len(plan.Outline(nil).Stages) == 0 {
		return plan.Stages
	}
	lane := engine.Lane{Host: op.LocalLane, NoHost: true, Steps: steps}
	return append(plan.Stages, engine.Stage{ID: "always", Title: "Always", Lanes: []engine.Lane{lane}, Always: true})
}

// hostsExistFromTo bounds the stages in which all hosts exist: the new ones already, and the leaving ones still.
func hostsExistFromTo(stages []op.Stage) (from, to int) {
	from = slices.IndexFunc(stages, func(s op.Stage) bool { return s.Role == op.Admit }) + 1
	if to = slices.IndexFunc(stages, func(s op.Stage) bool { return s.Role == op.Deprovision }); to < 0 {
		to = len(stages)
	}
	return from, to
}

func hasSteps(lane engine.Lane) bool { return len(lane.Steps) > 0 }

func isHostWork(lane engine.Lane) bool { return !lane.NoHost && hasSteps(lane) }

// hostsIn lists the hosts that the request is about, and that the stages have work for.
func (h hooks) hostsIn(stages []op.Stage) (names []string) {
	named, inTurns := h.request.Hosts(), h.request.Info().Hooks == op.AroundEachTurn
	for _, s := range stages {
		for _, lane := range lists.Filter(s.Lanes, isHostWork) {
			isNamed := len(named) == 0 || slices.Contains(named, lane.Host)
			if inTurns && s.Role == op.Rolling || !inTurns && isNamed {
				names = append(names, lane.Host)
			}
		}
	}
	return lists.Distinct(names)
}

func (h hooks) wrapTurns(stages []op.Stage) {
	all := h.env.Config.Hooks
	for _, s := range stages {
		for i, lane := range s.Lanes {
			if s.Role == op.Rolling && isHostWork(lane) {
				before := h.steps("before-node", all.BeforeNode, lane.Host)
				s.Lanes[i].Steps = slices.Concat(before, lane.Steps, h.steps("after-node", all.AfterNode, lane.Host))
			}
		}
	}
}

func hookID(when string, i int) string { return fmt.Sprintf("hook-%s-%d", when, i+1) }

// isHook ignores the hook's number, since the operator may have edited the list before resuming.
func isHook(s op.PastStep, when string) bool {
	return strings.TrimRight(s.ID, "0123456789") == "hook-"+when+"-"
}

// pendingHosts lists the hosts whose afterNode hooks the earlier run did not get to.
func (h hooks) pendingHosts() []string {
	f := h.env.Survey.Facts
	known := slices.Concat(f.Config.Names(), cluster.NodeNames(f.Nodes), h.request.Hosts())
	slices.Sort(known)
	return lists.Filter(slices.Compact(known), func(name string) bool {
		return h.env.Earlier.AnyPending(func(s op.PastStep) bool { return s.Host == name && isHook(s, "after-node") })
	})
}

func (h hooks) forNodes(when, title string, configured []config.Hook, names []string) op.Stage {
	lane := func(name string) engine.Lane { return engine.On(name, h.steps(when, configured, name)...) }
	return op.Stage{ID: when, Title: title, Window: op.InTurn, Lanes: lists.Map(names, lane)}
}

// forOperation runs the local hooks once, and the others on each host.
func (h hooks) forOperation(when, title string, configured []config.Hook, names []string) op.Stage {
	onHost := func(hook config.Hook) bool { return hook.OnHost }
	local := engine.Lane{Host: op.LocalLane, NoHost: true, Steps: h.steps(when, lists.Reject(configured, onHost), "")}
	s := h.forNodes(when, title, lists.Filter(configured, onHost), names)
	s.Lanes = slices.Insert(s.Lanes, 0, local)
	return s
}

func (h hooks) steps(when string, configured []config.Hook, name string) (steps []engine.Step) {
	s := h.env.Survey
	m := s.Facts.Machines[name]
	if m == nil && name != "" { // a node that was not surveyed
		listed, _ := s.Facts.Config.Host(name)
		listed.Name = name
		m = &cluster.Machine{Host: listed}
	}
	for i, hook := range configured {
		wanted := len(hook.Operations) == 0 || slices.Contains(hook.Operations, h.request.Name())
		if wanted && (!hook.OnHost || m.Problem == nil) { // nothing runs on a dead host
			steps = append(steps, step.Hook(s, hookID(when, i), hook, m, h.env.HookVariables))
		}
	}
	return steps
}
