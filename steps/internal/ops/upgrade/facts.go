package upgrade

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/containerd"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// Facts is the work that an upgrade has left, and what was read for it.
type Facts struct {
	Hops      []*Hop // at least one
	Binaries  supply.Facts
	Preflight Preflight
	Drift     Drift
	Addons    Addons
	Inventory kubespray.Version
	Runtime   containerd.Facts
	DryRun    bool
	Allow     []string     // the findings that the operator overrides
	Drain     *evict.Facts // of the last hop, and for containerd
}

func (u *Facts) lastHop() *Hop { return u.Hops[len(u.Hops)-1] }

func (u *Facts) title() string {
	versions := []string{u.Hops[0].From.String()}
	for _, hop := range u.Hops {
		versions = append(versions, hop.Target.String())
	}
	title := "upgrade " + strings.Join(slices.Compact(versions), " → ")
	if !u.Runtime.Version.IsZero() {
		title += ", containerd " + u.Runtime.Version.String()
	}
	return title
}

func gather(ctx context.Context, e *op.Env, o Options) (_ *Facts, err error) {
	s, u := e.Read(ctx, e.Config.Hosts...), &Facts{DryRun: e.DryRun, Allow: e.Allow}
	if err := e.NoAPI(s.Facts.APIProblem); err != nil {
		return nil, err
	}
	if _, err := o.Resolve(s.Facts); err != nil {
		return nil, err
	}
	var skew finding.List
	if now := s.Facts.Kubeadm.Version; o.Version == "" {
		u.Hops = []*Hop{{From: now, Target: now}}
	} else if u.Hops, skew = findHops(ctx, s, o); skew != nil {
		return nil, op.Refusal(append(check.Reach(s.Facts), skew...))
	}
	last := u.lastHop()
	if o.Version != "" {
		u.Inventory = readInventory(s.Facts, last)
	}
	if o.Containerd != "" {
		canTakePart := func(node kube.Node) bool { return cannotUpgrade(s.Facts, node) == "" }
		nodes := lists.Filter(o.runtimeNodes(s.Facts, last), canTakePart)
		u.Runtime = containerd.Read(ctx, e, release.Reported(o.Containerd), nodes)
	}
	drained := lists.Distinct(slices.Concat(last.NeedDrain, cluster.Names(u.Runtime.Machines)))
	var forecasting errgroup.Group
	forecasting.Go(func() (err error) {
		u.Drain, err = o.Pace.Gather(ctx, e, drained, o.Selection, o.Drain)
		return err
	})
	for _, hop := range u.Hops {
		u.Binaries.Ask(ctx, s, hop.Machines, hop.Target, e.DryRun)
	}
	if len(last.Machines) > 0 {
		err = u.readTargets(ctx, e)
	}
	return u, cmp.Or(forecasting.Wait(), err)
}

// readTargets reads what the new versions will find, and has them validate it.
func (u *Facts) readTargets(ctx context.Context, e *op.Env) error {
	s := e.Survey
	configMaps, err := drift.ReadConfigMaps(ctx, s)
	if err != nil {
		return e.NoAPI(err)
	}
	if len(configMaps.Kubelet) == 0 {
		missing := finding.MissingConfigMap.New(kube.KubeletConfig.String(),
			"the ConfigMap is missing or empty, and kubeadm writes each kubelet's configuration from it")
		return op.Refusal{missing}
	}
	if err := u.readPreflight(ctx, s, configMaps); err != nil {
		return e.NoAPI(err)
	}
	if u.Addons, err = readAddons(ctx, s, u.Drift.Objects); err != nil {
		return e.NoAPI(err)
	}
	return e.NoAPI(u.askTargets(ctx, e))
}
