package upgrade

import (
	"context"
	"slices"
	"strings"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/op"
)

// Facts is the work that an upgrade has left, and what was read for it.
type Facts struct {
	Hops      []*Hop // at least one
	Binaries  supply.Facts
	Preflight Preflight
	Addons    Addons
	Inventory kubespray.Version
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
	u.Inventory = readInventory(s.Facts, last)
	if u.Drain, err = evict.Gather(ctx, e, last.NeedDrain, evict.InTurn, o.Drain); err != nil {
		return nil, err
	}
	if u.Addons, err = readAddons(ctx, s); err != nil || len(last.Machines) == 0 {
		return u, e.NoAPI(err)
	}
	if u.Preflight, err = readPreflight(ctx, s, last.Machines, last.Target); err != nil {
		return nil, e.NoAPI(err)
	}
	return u, e.NoAPI(u.askTargets(ctx, e))
}
