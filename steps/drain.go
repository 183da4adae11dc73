package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

// Draining and uncordoning need the API alone, so they work on a node that SSH cannot reach.

func (c *Cluster) drain(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	a := act.Actor{Survey: c.fleet.Glance(ctx, cfg)}
	if a.APIProblem == nil {
		var err error
		if r.Names, err = r.selectNodes(a.Facts); err != nil {
			return a, engine.Plan{}, err
		}
		a.ReadLoads(ctx, r.Names, r.Drain.filter())
	}
	if a.APIProblem != nil {
		return a, engine.Plan{Findings: check.ReachAPI(a.Facts)}, nil
	}
	return a, planDrain(a, r), nil
}

func planDrain(a act.Actor, r Request) engine.Plan {
	findings := slices.Concat(check.Reach(a.Facts), check.Drain(a.Facts, r.Names, r.Drain.consent(), true))
	busy := only(r.Names, func(name string) bool {
		node, _ := a.Node(name)
		return !node.Cordoned || node.TempCordoned || len(a.Loads[name].Pods) > 0
	})
	return engine.Plan{Findings: findings, Stages: drainStages(a, busy, r.draining(a.Config, findings))}
}

// drainStages cordons all the nodes before it empties any, so that no pod moves twice.
// A drain that does not finish lifts its cordon again.
func drainStages(a act.Actor, nodes []string, d act.Draining) []engine.Stage {
	cordon := engine.Stage{ID: "cordon", Title: "Cordon", Window: together}
	evict := engine.Stage{ID: "drain", Title: "Drain", Window: together}
	for _, node := range nodes {
		cordon.Lanes = append(cordon.Lanes, engine.On(node, a.Cordon(node, d)))
		evict.Lanes = append(evict.Lanes, engine.On(node, a.Evict(node, d), a.KeepCordon(node)))
	}
	return []engine.Stage{cordon, evict}
}
