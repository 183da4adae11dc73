package evict

import (
	"cmp"
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// deadline is the time that a node's drain has. Unless the operator has set it, it grows with what the pods may take.
func (o Options) deadline(t config.Timeouts, estimate forecast.Estimate) time.Duration {
	if o.hasOwnDeadline(t) {
		return cmp.Or(o.Timeout, t.Drain)
	}
	return max(t.Drain, estimate.Longest+t.Step)
}

func (o Options) hasOwnDeadline(t config.Timeouts) bool {
	return o.Timeout > 0 || t.Drain != config.Defaults().Timeouts.Drain
}

// checkDeadline warns of a node whose drain may outlast the usual deadline, or the operator's.
func (d *Facts) checkDeadline(fs *finding.List, t config.Timeouts, node string) {
	estimate := d.estimates[node]
	switch deadline := d.options.deadline(t, estimate); {
	case estimate.Longest > deadline:
		fs.Merge(finding.EvictionWaits, node,
			"the drain may take %v, but its timeout is %v: %s", estimate.Longest, deadline, estimate.Why)
	case estimate.Longest > t.Drain && !d.options.hasOwnDeadline(t):
		fs.Merge(finding.EvictionWaits, node, "the drain's timeout is raised to %v: %s", deadline, estimate.Why)
	}
}

// freshDeadline looks at the node again: by its turn in a rolling operation, it has other pods than at the review.
// If they cannot be read, the review's estimate stands.
func (d *Facts) freshDeadline(ctx context.Context, s *cluster.Survey, node string) time.Duration {
	o := d.options
	planned := o.deadline(s.Timeouts, d.estimates[node])
	if o.hasOwnDeadline(s.Timeouts) {
		return planned
	}
	pods, err := s.API.NodePods(ctx, node, o.filter())
	if err != nil || len(pods.Pods) == 0 {
		return planned
	}
	now, err := d.look(ctx, s, node, pods)
	if err == nil && !o.Surge {
		now.PDBs, err = s.API.PDBs(ctx)
	}
	if err != nil {
		return planned
	}
	return max(planned, o.deadline(s.Timeouts, forecast.Duration(now, d.running(node))))
}

// look reads what bears on a drain that is under way. Most Deployments do only for a surge.
func (d *Facts) look(ctx context.Context, s *cluster.Survey, node string, on kube.NodePods) (forecast.Cluster, error) {
	c := forecast.Cluster{Time: time.Now(), NodePods: map[string]kube.NodePods{node: on}}
	var reading errgroup.Group
	reading.Go(func() (err error) {
		c.Owners, err = s.API.Owners(ctx, lists.Filter(on.Pods, func(p kube.Pod) bool {
			return p.OfJob() || p.OfStatefulSet() || p.HasClaims() || p.Critical() || d.options.Surge
		}))
		return err
	})
	if d.options.Surge {
		reading.Go(func() (err error) { c.PDBs, err = s.API.PDBs(ctx); return err })
		reading.Go(func() (err error) { c.Services, err = s.API.Services(ctx); return err })
	}
	err := reading.Wait()
	return c, err
}

// RecoveryDeadline is the time that drained workloads get to be ready again: timeouts.ready, or by default
// more if their probes may take more.
func RecoveryDeadline(ctx context.Context, s *cluster.Survey, workloads []kube.Workload) time.Duration {
	if s.Timeouts.Ready != config.Defaults().Timeouts.Ready {
		return s.Timeouts.Ready
	}
	return max(s.Timeouts.Ready, s.API.TimeToRecover(ctx, workloads)+s.Timeouts.Step)
}
