package upgrade

import (
	"context"
	"slices"
	"strings"

	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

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
	way := []string{u.Hops[0].From.String()}
	for _, hop := range u.Hops {
		way = append(way, hop.Target.String())
	}
	return "upgrade " + strings.Join(slices.Compact(way), " → ")
}

func gather(ctx context.Context, e *op.Env, o Options) (_ *Facts, err error) {
	s, u := e.Read(ctx, e.Config.Hosts...), new(Facts)
	if err := e.NoAPI(s.Facts.APIProblem); err != nil {
		return nil, err
	}
	if _, err := o.Resolve(s.Facts); err != nil {
		return nil, err
	}
	var noWay finding.List
	if u.Hops, noWay = findHops(ctx, s, o); noWay != nil {
		return nil, op.Refusal(append(check.Reach(s.Facts), noWay...))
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

// Hop is what is left of an upgrade by a patch or by one minor, wherever an earlier run stopped.
type Hop struct {
	From, Target release.Version

	Nodes         []kube.Node        // all that are not finished
	Machines      []*cluster.Machine // those of them that can take part
	First         *cluster.Machine   // where kubeadm upgrade apply has yet to run, if anywhere
	ControlPlanes []*cluster.Machine // whose static pods are not finished; First leads
	Kubelets      []*cluster.Machine // whose kubelets are not finished; the control planes lead
	Drains        []string           // those of them whose kubelet is still the old one
}

// takesPart includes every control plane, whichever nodes were chosen: no kubelet may get ahead of one.
func (o Options) takesPart(node kube.Node) bool { return node.ControlPlane || o.Has(node) }

// NewHop finds what is left to do on the way to target.
func NewHop(f *cluster.Facts, o Options, target release.Version) *Hop {
	hop := &Hop{From: f.Kubeadm.Version, Target: target}
	if servers := f.APIServers(); f.Kubeadm.Version != target {
		// An apply that was cut short is continued where it began.
		hop.First = servers[max(0, slices.IndexFunc(servers, func(m *cluster.Machine) bool { return m.Upgrading() }))]
	}
	nodes, isControlPlane := lists.Filter(f.Nodes, o.takesPart), func(n kube.Node) bool { return n.ControlPlane }
	for _, node := range slices.Concat(lists.Filter(nodes, isControlPlane), lists.Reject(nodes, isControlPlane)) {
		m := f.Machines[node.Name]
		read := m != nil && m.WasRead()
		podsLeft := node.ControlPlane && read && (m == hop.First || !step.ControlPlaneAt(m.Facts, target) || m.Upgrading())
		kubeletLeft := node.Kubelet != target || node.TempCordoned || read && m.APIOverride
		if !podsLeft && !kubeletLeft {
			continue
		}
		hop.Nodes = append(hop.Nodes, node)
		if !node.Kubelet.IsZero() && node.Kubelet.Compare(hop.From) < 0 {
			hop.From = node.Kubelet
		}
		if !read || cannotUpgrade(f, node) != "" {
			continue
		}
		hop.Machines = append(hop.Machines, m)
		if m == hop.First {
			hop.ControlPlanes = slices.Insert(hop.ControlPlanes, 0, m)
		} else if podsLeft {
			hop.ControlPlanes = append(hop.ControlPlanes, m)
		}
		if kubeletLeft {
			hop.Kubelets = append(hop.Kubelets, m)
		}
		if node.Kubelet != target {
			hop.Drains = append(hop.Drains, node.Name)
		}
	}
	return hop
}

// findHops lists the rest of an upgrade that has begun, and then a hop for each minor. Or it finds why there is no way.
func findHops(ctx context.Context, s *cluster.Survey, o Options) (hops []*Hop, _ finding.List) {
	f, target := s.Facts, release.Reported(o.Version)
	stays := func(name string) bool {
		node, _ := f.Node(name)
		return !o.takesPart(node) || cannotUpgrade(f, node) != ""
	}
	if skew := CheckSkew(f, target, stays); skew != nil {
		return nil, skew
	}
	oldest, newest := controlPlaneVersions(f)
	lags := func(n kube.Node) bool { return !stays(n.Name) && !n.Kubelet.IsZero() && n.Kubelet.Minor < newest.Minor }
	if target.Minor > newest.Minor && (oldest.Minor < newest.Minor || slices.ContainsFunc(f.Nodes, lags)) {
		hops = append(hops, NewHop(f, o, newest))
	}
	for minor := newest.NextMinor(); minor.Minor < target.Minor; minor = minor.NextMinor() {
		via, err := releaseOf(ctx, s, minor, o.Via)
		if via.IsZero() {
			return nil, noRelease(target, minor, err)
		}
		hops = append(hops, NewHop(f, o, via))
	}
	return append(hops, NewHop(f, o, target)), nil
}

// releaseOf chooses the release of a minor that is only passed through: one of via, or the mirror's newest.
func releaseOf(ctx context.Context, s *cluster.Survey, minor release.Version, via []string) (release.Version, error) {
	for _, text := range via {
		if v := release.Reported(text); v.Major == minor.Major && v.Minor == minor.Minor {
			return v, nil
		}
	}
	return latest(ctx, s, minor)
}
