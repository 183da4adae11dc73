// Package drain has kwiz drain and kwiz uncordon. Both need only the API, so they work on a node without SSH.
package drain

import (
	"context"
	"errors"

	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// Options are those of kwiz drain.
type Options struct {
	op.Selection
	Drain evict.Options `json:"drain,omitzero"`
}

// Drain cordons nodes and evicts their pods.
var Drain = &op.Spec[Options, *evict.Facts]{
	Info: op.Info{
		Name:    "drain",
		Short:   "Cordon nodes and evict their pods, respecting PodDisruptionBudgets",
		Example: "  kwiz drain w1 --delete-emptydir-data --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "d", Title: "Drain nodes",
			Summary: "Cordons nodes and evicts their pods.",
			Points: []string{
				"Evictions respect PodDisruptionBudgets.",
				"Pods or data that would be lost are reported before the cordon.",
				"The nodes stay cordoned until they are uncordoned.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Sessions: true, APIOnly: true,
	},
	Params: func(o *Options) []op.Param {
		return append([]op.Param{o.NamesParam(op.Nodes), o.SelectorParam()}, o.Drain.Params()...)
	},
	Form: func(o *Options, cfg *config.Config) []op.Field {
		return append([]op.Field{o.Field(cfg)}, o.Drain.Form(cfg)...)
	},
	Validate: func(o Options, cfg *config.Config) error { return errors.Join(o.Validate(cfg), o.Drain.Validate(cfg)) },
	Gather: func(ctx context.Context, e *op.Env, o Options) (*evict.Facts, error) {
		names, err := o.Gather(ctx, e)
		if err != nil {
			return nil, err
		}
		return evict.Gather(ctx, e, names, evict.Together, o.Drain)
	},
	Check: func(f *cluster.Facts, _ Options, d *evict.Facts) finding.List {
		return append(check.Reach(f), d.Check(f)...)
	},
	Plan: func(e *op.Env, o Options, d *evict.Facts) op.Plan {
		undrained := lists.Filter(d.Nodes, func(name string) bool {
			node, _ := e.Survey.Facts.Node(name)
			return !node.StaysCordoned() || len(d.Pods[name].Pods) > 0
		})
		preview := event.Preview{Summary: summary(e.Survey.Facts, o, d, undrained), Forecast: d.Preview()}
		return op.Plan{Stages: evict.Stages(e.Survey, d, undrained), Preview: preview}
	},
}

// summary has a row for the nodes that are schedulable, and one for those that are cordoned already.
func summary(f *cluster.Facts, o Options, d *evict.Facts, nodes []string) []event.Change {
	row := func(names []string, from string) []event.Change {
		pods, verb := 0, " to evict"
		for _, name := range names {
			pods += len(d.Pods[name].Pods)
		}
		if o.Drain.DisableEviction {
			verb = " to delete"
		}
		return op.NodesChange(names, from, "cordoned, "+op.Count(pods, "pod")+verb)
	}
	cordoned := lists.Filter(nodes, func(name string) bool { node, _ := f.Node(name); return node.Cordoned })
	return append(row(lists.Without(nodes, cordoned...), "schedulable"), row(cordoned, "cordoned")...)
}
