// Package upgrade has kwiz upgrade. upgrade.go is its runbook.
package upgrade

import (
	"errors"
	"slices"

	"kwiz/steps/config"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// Options are those of kwiz upgrade.
type Options struct {
	op.Selection               // the workers; none means all
	Version      string        `json:"version,omitempty"` // empty if only containerd changes
	Via          []string      `json:"via,omitempty"`     // the releases of the minors on the way
	Containerd   string        `json:"containerd,omitempty"`
	Pace         rolling.Pace  `json:"pace,omitzero"`
	Drain        evict.Options `json:"drain,omitzero"`
}

// Upgrade brings the cluster to a later version.
var Upgrade = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:  "upgrade",
		Short: "Upgrade the cluster, one minor version at a time",
		Example: "  kwiz upgrade v1.34.3 --dry-run\n" +
			"  kwiz upgrade 1.34.3 -l pool=a --canary 10m --max-unavailable 20% --yes\n" +
			"  kwiz upgrade --containerd 2.1.5",
		Menu: op.Menu{
			Group: "Cluster", Key: "U", Title: "Upgrade the cluster",
			Summary: "Upgrades the cluster to a later version, one minor version at a time.",
			Points: []string{
				"Binaries are downloaded first. Each minor version starts with a snapshot.",
				"Control planes are upgraded one at a time, then the kubelets.",
				"The upgrade stops at the first failure.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return slices.Concat([]op.Param{
			{Arg: "VERSION", Value: &o.Version, Kind: op.KubernetesVersion},
			{
				Flag: "nodes", Value: &o.Names, Kind: op.Nodes, Session: true,
				Usage: "upgrade only the workers with these `NAMES`",
			},
			{
				Flag: "via", Value: &o.Via, Session: true,
				Usage: "the intermediate `VERSIONS`, one for each minor version (default the mirror's newest)",
			},
			{
				Flag: "containerd", Value: &o.Containerd, Session: true,
				Usage: "also replace containerd with this `VERSION`, in the same drain; Kubernetes may stay as it is",
			},
		}, o.Pace.Params(), []op.Param{o.SelectorParam()}, o.Drain.Params())
	},
	Form: func(o *Options, cfg *config.Config) []op.Field {
		fields, byLabel := []op.Field{op.VersionField(&o.Version)}, len(o.Names) == 0
		if o.Containerd != "" {
			fields[0].Missing = ""
		}
		if byLabel {
			fields = append(fields, op.Field{
				Value: &o.Selector, Label: "Workers", Help: "a label selector, such as pool=a",
				Hint: "all workers", Apart: true,
			})
		}
		return slices.Concat(fields, o.Pace.Form(!byLabel), o.Drain.Form(cfg), []op.Field{{
			Value: &o.Containerd, Label: "containerd", Help: "a version to replace containerd with, such as 2.1.5",
			Hint: "unchanged",
		}})
	},
	Validate: func(o Options, cfg *config.Config) (err error) {
		versions := append([]string{o.Version}, o.Via...)
		if o.Containerd != "" {
			versions = lists.Without(append(versions, o.Containerd), "")
		}
		for _, version := range versions {
			_, malformed := release.Parse(version)
			err = errors.Join(err, malformed)
		}
		if len(o.Names) > 0 || o.Selector != "" {
			err = errors.Join(err, o.Validate(cfg))
		}
		return errors.Join(err, o.Drain.Validate(cfg), o.Pace.Validate())
	},
	Gather: gather,
	Check:  checkUpgrade,
	Plan:   plan,
}
