package steps

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

func (c *Cluster) uncordon(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	a := act.Actor{Survey: c.fleet.Glance(ctx, cfg)}
	if a.APIProblem != nil {
		return a, engine.Plan{Findings: check.ReachAPI(a.Facts)}, nil
	}
	names, err := r.selectNodes(a.Facts)
	return a, planUncordon(a, names), err
}

func planUncordon(a act.Actor, names []string) engine.Plan {
	uncordon := engine.Stage{ID: "uncordon", Title: "Uncordon", Window: together}
	for _, name := range names {
		node, _ := a.Node(name)
		uncordon.Lanes = append(uncordon.Lanes, engine.On(name, when(node.Cordoned, a.Uncordon(name))...))
	}
	return engine.Plan{Findings: check.Reach(a.Facts), Stages: []engine.Stage{uncordon}}
}
