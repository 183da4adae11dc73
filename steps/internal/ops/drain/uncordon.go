package drain

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// drained lists the chosen nodes on which a drain has left something.
type drained struct {
	cordoned []string
	surging  []string // schedulable already, with a pod that is out of its ReplicaSet
}

// Uncordon lets pods onto nodes, whoever cordoned them, and undoes the surges that a run has left there.
var Uncordon = &op.Spec[op.Selection, drained]{
	Info: op.Info{
		Name:    "uncordon",
		Short:   "Mark nodes schedulable again",
		Example: "  kwiz uncordon w1 --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "u", Title: "Uncordon nodes",
			Summary: "Marks nodes schedulable again.",
			Points:  []string{"Evicted pods do not move back."},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true, APIOnly: true,
	},
	Params: func(o *op.Selection) []op.Param {
		return []op.Param{o.NamesParam(op.CordonedNodes), o.SelectorParam()}
	},
	Form:     func(o *op.Selection, cfg *config.Config) []op.Field { return []op.Field{o.Field(cfg)} },
	Validate: op.Selection.Validate,
	Gather:   gatherDrained,
	Check:    func(f *cluster.Facts, _ op.Selection, _ drained) finding.List { return check.Reach(f) },
	Plan: func(e *op.Env, _ op.Selection, d drained) op.Plan {
		stage := op.Stage{ID: "uncordon", Title: "Uncordon", Window: op.Together}
		for _, name := range slices.Concat(d.cordoned, d.surging) {
			stage.Lanes = append(stage.Lanes, engine.On(name, uncordon(e.Survey, name)))
		}
		summary := append(op.NodesChange(d.cordoned, "cordoned", "schedulable"),
			op.NodesChange(d.surging, "surge unfinished", "surge undone")...)
		return op.Plan{Stages: []op.Stage{stage}, Preview: event.Preview{Summary: summary}}
	},
}

func gatherDrained(ctx context.Context, e *op.Env, o op.Selection) (d drained, _ error) {
	names, err := o.Gather(ctx, e)
	if err != nil {
		return d, err
	}
	isCordoned := func(name string) bool { node, _ := e.Survey.Facts.Node(name); return node.Cordoned }
	d.cordoned = lists.Filter(names, isCordoned)
	for _, name := range lists.Reject(names, isCordoned) {
		pods, err := e.Survey.API.SurgingPods(ctx, name)
		if err != nil {
			return d, e.NoAPI(err)
		}
		if len(pods) > 0 {
			d.surging = append(d.surging, name)
		}
	}
	return d, nil
}

func uncordon(s *cluster.Survey, node string) engine.Step {
	return engine.Step{
		ID: "uncordon", Title: "Uncordon", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := s.API.Node(ctx, node)
			if err != nil || n.Cordoned {
				return false, err
			}
			surging, err := s.API.SurgingPods(ctx, node)
			return len(surging) == 0, err
		},
		Do: func(ctx context.Context) error {
			if err := evict.UndoSurges(ctx, s, node); err != nil {
				return err
			}
			return s.API.SetScheduling(ctx, node, kube.Open)
		},
	}
}
