// Package upgrade has kwiz upgrade. upgrade.go is its runbook.
package upgrade

import (
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// Options are those of kwiz upgrade.
type Options struct {
	op.Selection               // the workers; none means all
	Version      string        `json:"version,omitempty"`
	Via          []string      `json:"via,omitempty"` // the releases of the minors on the way
	Pace         rolling.Pace  `json:"pace,omitzero"`
	Drain        evict.Options `json:"drain,omitzero"`
}

// Upgrade brings the cluster to a later version.
var Upgrade = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:  "upgrade",
		Short: "Upgrade the cluster, a minor at a time",
		Example: "  kwiz upgrade v1.34.3 --dry-run\n" +
			"  kwiz upgrade 1.34.3 -l pool=a --canary 10m --max-unavailable 20% --yes",
		Menu: op.Menu{
			Group: "Cluster", Title: "Upgrade the cluster",
			Summary: "Moves the cluster to a later version, a minor at a time.",
			Points: []string{
				"Programs are downloaded, and etcd is saved, before each minor.",
				"Control planes go in turn, then the kubelets.",
				"The first failure holds everything else.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return slices.Concat([]op.Param{
			{Arg: "VERSION", Value: &o.Version, Kind: op.KubernetesVersion},
			{
				Flag: "nodes", Value: &o.Names, Kind: op.Nodes, Session: true,
				Usage: "of the workers, upgrade only those with these `NAMES`",
			},
			{
				Flag: "via", Value: &o.Via, Session: true,
				Usage: "the `VERSIONS` of the minors on the way (default the mirror's newest)",
			},
		}, o.Pace.Params(), []op.Param{o.SelectorParam()}, o.Drain.Params())
	},
	Form: func(o *Options, cfg *config.Config) []op.Field {
		fields, byLabel := []op.Field{op.VersionField(&o.Version)}, len(o.Names) == 0
		if byLabel {
			fields = append(fields, op.Field{
				Value: &o.Selector, Label: "Workers", Help: "a label selector, such as pool=a",
				Hint: "all workers", Apart: true,
			})
		}
		return slices.Concat(fields, o.Pace.Form(!byLabel), o.Drain.Form(cfg))
	},
	Validate: func(o Options, cfg *config.Config) (err error) {
		for _, version := range append([]string{o.Version}, o.Via...) {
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

// Facts is the work that an upgrade has left, and what was read for it.
type Facts struct {
	Hops      []*Hop // at least one
	Binaries  supply.Facts
	Preflight Preflight
	Addons    Addons
	Drain     *evict.Facts // of the last hop
}

func (u *Facts) lastHop() *Hop { return u.Hops[len(u.Hops)-1] }

func (u *Facts) title() string {
	versions := []string{u.Hops[0].From.String()}
	for _, hop := range u.Hops {
		versions = append(versions, hop.Target.String())
	}
	return "upgrade " + strings.Join(slices.Compact(versions), " → ")
}

func gather(ctx context.Context, e *op.Env, o Options) (_ *Facts, err error) {
	s, u := e.Read(ctx, e.Config.Hosts...), new(Facts)
	if err := e.NoAPI(s.Facts.APIProblem); err != nil {
		return nil, err
	}
	if _, err := o.Resolve(s.Facts); err != nil {
		return nil, err
	}
	var skew finding.List
	if u.Hops, skew = findHops(ctx, s, o); skew != nil {
		return nil, op.Refusal(append(check.Reach(s.Facts), skew...))
	}
	for _, hop := range u.Hops {
		u.Binaries.Ask(ctx, s, hop.Machines, hop.Target, e.DryRun)
	}
	last := u.lastHop()
	if len(last.Machines) > 0 {
		u.Preflight = readPreflight(ctx, s, last.Machines, last.Target)
	}
	if u.Drain, err = evict.Gather(ctx, e, last.Drains, evict.InTurn, o.Drain); err != nil {
		return nil, err
	}
	u.Addons, err = readAddons(ctx, s)
	return u, e.NoAPI(err)
}
