package drain

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/op"
)

// Uncordon lets pods onto nodes, whoever cordoned them. Its facts are the nodes' names.
var Uncordon = &op.Spec[op.Selection, []string]{
	Info: op.Info{
		Name:    "uncordon",
		Short:   "Let pods onto nodes again",
		Example: "  kwiz uncordon w1 --yes",
		Menu: op.Menu{
			Group: "Nodes", Title: "Uncordon nodes", Summary: "Lets nodes take pods again.",
			Points: []string{"Pods that have moved away stay where they are."},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true,
	},
	Params:   func(o *op.Selection) []op.Param { return []op.Param{o.NamesParam(op.CordonedNodes), o.SelectorParam()} },
	Form:     func(o *op.Selection, cfg *config.Config) []op.Field { return []op.Field{o.Field(cfg)} },
	Validate: op.Selection.Validate,
	Gather:   func(ctx context.Context, e *op.Env, o op.Selection) ([]string, error) { return o.Gather(ctx, e) },
	Check:    func(f *cluster.Facts, _ op.Selection, _ []string) finding.List { return check.Reach(f) },
	Plan: func(e *op.Env, _ op.Selection, names []string) op.Plan {
		stage := op.Stage{ID: "uncordon", Title: "Uncordon", Window: op.Together}
		for _, name := range names {
			if node, _ := e.Survey.Facts.Node(name); node.Cordoned {
				stage.Lanes = append(stage.Lanes, engine.On(name, uncordon(e.Survey, name)))
			}
		}
		return op.Plan{Stages: []op.Stage{stage}}
	},
}

func uncordon(s *cluster.Survey, node string) engine.Step {
	return engine.Step{
		ID: "uncordon", Title: "Uncordon", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := s.API.Node(ctx, node)
			return !n.Cordoned, err
		},
		Do: func(ctx context.Context) error { return s.API.SetScheduling(ctx, node, kube.Open) },
	}
}
