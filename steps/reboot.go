package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
)

func (c *Cluster) reboot(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	a := c.survey(ctx, cfg, slices.Concat(hostsNamed(cfg, r.Names), when(r.Selector != "", cfg.Hosts...)))
	var names []string
	if a.APIProblem == nil {
		var err error
		if names, err = r.selectNodes(a.Facts); err != nil {
			return a, engine.Plan{}, err
		}
		names = only(names, func(name string) bool { return r.left(name, "uncordon") })
		a.ReadEndpoint(ctx)
	}
	if a.APIProblem == nil {
		a.ReadLoads(ctx, names, r.Drain.filter())
	}
	if a.APIProblem != nil {
		return a, engine.Plan{Findings: check.ReachAPI(a.Facts)}, nil
	}
	return a, planReboot(a, r, names), nil
}

func planReboot(a act.Actor, r Request, names []string) engine.Plan {
	findings := slices.Concat(check.Reach(a.Facts, names...), check.Reboot(a.Facts, names), check.Drain(a.Facts, names, r.Drain.consent(), false))
	vital := func(m *cluster.Machine) bool { return m.APIServer().Exists() || a.RunsMember(m) }
	nodes := only(machinesNamed(a.Facts, names), func(m *cluster.Machine) bool { return m.Facts != nil })
	if r.Command == "" {
		findings = append(findings, check.Uncordoning(a.Facts, nodes)...)
	}

	roll := roll{
		Actor: a, request: r, draining: r.draining(a.Config, findings),
		drains:  func(m *cluster.Machine) bool { return r.left(m.Name, "reboot") },
		prepare: func(*cluster.Machine) []engine.Step { return nil },
		begin: func(m *cluster.Machine) []engine.Step {
			return slices.Concat(
				when(a.RunsMember(m), a.MoveLeader(m)),
				when(r.left(m.Name, "mark"), a.MarkForReboot(m, r.Command != "")),
			)
		},
		work: func(m *cluster.Machine) []engine.Step {
			return slices.Concat(
				when(r.Command != "" && r.left(m.Name, "run"), a.Maintain(m, r.Command)),
				when(r.left(m.Name, "reboot"), a.Reboot(m)),
				[]engine.Step{a.AwaitBooted(m)},
				when(m.APIServer().Exists(), a.AwaitControlPlane(m)),
			)
		},
	}
	return engine.Plan{Findings: findings, Stages: slices.Concat(
		[]engine.Stage{
			roll.recoveryStage(nodes),
			roll.healthStage(len(nodes) > 0),
			roll.oneByOne(planesStage, "Control planes", only(nodes, vital)),
		},
		roll.workers(except(nodes, vital)),
	)}
}
