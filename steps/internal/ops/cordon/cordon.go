// Package cordon has kwiz cordon. It needs only the API, so it works on a node without SSH.
package cordon

import (
	"context"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Cordon keeps new pods off nodes. Its facts are the nodes' names.
var Cordon = &op.Spec[op.Selection, []string]{
	Info: op.Info{
		Name:    "cordon",
		Short:   "Mark nodes unschedulable; running pods stay",
		Example: "  kwiz cordon w1 --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "c", Title: "Cordon nodes",
			Summary: "Marks nodes unschedulable, so that they get no new pods.",
			Points:  []string{"Running pods are not evicted.", "The nodes stay cordoned until they are uncordoned."},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true, APIOnly: true,
	},
	Params:   func(o *op.Selection) []op.Param { return []op.Param{o.NamesParam(op.Nodes), o.SelectorParam()} },
	Form:     func(o *op.Selection, cfg *config.Config) []op.Field { return []op.Field{o.Field(cfg)} },
	Validate: op.Selection.Validate,
	Gather:   func(ctx context.Context, e *op.Env, o op.Selection) ([]string, error) { return o.Gather(ctx, e) },
	Check:    func(f *cluster.Facts, _ op.Selection, _ []string) finding.List { return check.Reach(f) },
	Plan: func(e *op.Env, _ op.Selection, names []string) op.Plan {
		stage := op.Stage{ID: "cordon", Title: "Cordon", Window: op.Together}
		for _, name := range names {
			if node, _ := e.Survey.Facts.Node(name); !node.StaysCordoned() {
				stage.Lanes = append(stage.Lanes, engine.On(name, cordon(e.Survey, name)))
			}
		}
		open := lists.Reject(stage.Hosts(), func(name string) bool {
			node, _ := e.Survey.Facts.Node(name)
			return node.Cordoned
		})
		summary := append(op.NodesChange(open, "schedulable", "cordoned"),
			op.NodesChange(lists.Without(stage.Hosts(), open...), "temporarily cordoned", "cordoned")...)
		return op.Plan{Stages: []op.Stage{stage}, Preview: event.Preview{Summary: summary}}
	},
}

func cordon(s *cluster.Survey, name string) engine.Step {
	return engine.Step{
		ID: "cordon", Title: "Cordon", Timeout: s.Timeouts.Step, Permissions: []string{"patch nodes"},
		Done: func(ctx context.Context) (bool, error) {
			node, _, err := s.API.Node(ctx, name)
			return node.StaysCordoned(), err
		},
		Do: func(ctx context.Context) error { return s.API.SetScheduling(ctx, name, kube.Cordoned) },
	}
}
