// Package verifynode has kwiz node verify.
package verifynode

import (
	"context"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/op"
)

// Verify runs the tests that follow a join, an upgrade or a reboot. Its facts are the nodes' names.
var Verify = &op.Spec[op.Selection, []string]{
	Info: op.Info{
		Name:    "node verify",
		Short:   "Test that nodes can run a pod that reaches the cluster",
		Example: "  kwiz node verify w1 w2\n  kwiz node verify -l pool=a",
		Menu: op.Menu{
			Group: "Nodes", Key: "v", Title: "Verify nodes",
			Summary: "Tests that nodes can run a pod that reaches the cluster.",
			Points: []string{
				"The pod must reach a pod on another node, a Service and DNS.",
				"The API server must reach the kubelet.",
				"Only test pods are created, and they are deleted afterwards.",
			},
		},
		NeedsNodes: true, Lock: op.ReadOnly, Resume: op.Never, Sessions: true, APIOnly: true,
	},
	Params:   func(o *op.Selection) []op.Param { return []op.Param{o.NamesParam(op.Nodes), o.SelectorParam()} },
	Form:     func(o *op.Selection, cfg *config.Config) []op.Field { return []op.Field{o.Field(cfg)} },
	Validate: op.Selection.Validate,
	Gather: func(ctx context.Context, e *op.Env, o op.Selection) ([]string, error) {
		names, err := o.Gather(ctx, e)
		if err == nil {
			e.Survey.ReadHosts(ctx, e.Config.Named(names...))
		}
		return names, err
	},
	Check: func(f *cluster.Facts, _ op.Selection, names []string) finding.List {
		fs := check.Reach(f, names...)
		for _, name := range names {
			if m := f.Machines[name]; m == nil {
				fs.Add(finding.NotConfigured, name, "%v", cluster.ErrUnlisted)
			} else {
				check.Identity(&fs, f, m)
			}
		}
		return fs
	},
	Plan: func(e *op.Env, _ op.Selection, names []string) op.Plan {
		stage := op.Stage{ID: "verify", Title: "Verify", Window: op.Together}
		for _, name := range names {
			stage.Lanes = append(stage.Lanes, engine.On(name, verify.Step(e.Survey, name, e.Allow)))
		}
		return op.Plan{
			Stages:  []op.Stage{stage},
			Preview: event.Preview{Summary: op.NodesChange(names, "", "tested with temporary pods; not changed")},
			Results: op.NodesChange(names, "", "tested: pod network, Service, DNS, kubelet"),
		}
	},
}
