package rolling

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// Gather forecasts the drains of the nodes, with as many workers out at once as the pace allows.
func (p Pace) Gather(ctx context.Context, e *op.Env, nodes []string, chosen op.Selection, o evict.Options,
) (*evict.Facts, error) {
	f := e.Survey.Facts
	workers := byZone(f, lists.Reject(f.Named(nodes...), func(m *cluster.Machine) bool {
		return f.IsControlPlane(m) || f.RunsMember(m)
	}))
	if p.Canary > 0 && len(workers) > 0 {
		workers = workers[1:]
	}
	window := forecast.Window{Groups: lists.Map(zones(f, workers), cluster.Names), Size: p.size(f, chosen)}
	return evict.GatherRolling(ctx, e, nodes, window, o)
}

// size is the window among the chosen workers.
func (p Pace) size(f *cluster.Facts, chosen op.Selection) int {
	size, _ := p.window(len(lists.Filter(f.Nodes, func(n kube.Node) bool { return !n.ControlPlane && chosen.Has(n) })))
	return size
}

func zoneOf(f *cluster.Facts, m *cluster.Machine) string {
	node, _ := f.Node(m.Name)
	return node.Labels[corev1.LabelTopologyZone]
}

func byZone(f *cluster.Facts, workers []*cluster.Machine) []*cluster.Machine {
	return slices.SortedStableFunc(slices.Values(workers),
		func(a, b *cluster.Machine) int { return cmp.Compare(zoneOf(f, a), zoneOf(f, b)) })
}

// zones splits workers that are sorted byZone.
func zones(f *cluster.Facts, workers []*cluster.Machine) (groups [][]*cluster.Machine) {
	for i, m := range workers {
		if i == 0 || zoneOf(f, m) != zoneOf(f, workers[i-1]) {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], m)
	}
	return groups
}

// admit is --max-unavailable auto. It goes by the cluster as it is now, and adds no node while that cannot be read.
func admit(s *cluster.Survey) func(ctx context.Context, running, waiting []string) []string {
	return func(ctx context.Context, running, waiting []string) []string {
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
		defer cancel()
		now := forecast.Cluster{Time: s.API.Now()}
		var reading errgroup.Group
		reading.Go(func() (err error) { now.Nodes, err = s.API.Nodes(ctx); return err })
		reading.Go(func() (err error) { now.SchedulingState, err = s.API.SchedulingState(ctx, 0); return err })
		if reading.Wait() != nil {
			return nil
		}
		return forecast.Admit(now, running, waiting)
	}
}
