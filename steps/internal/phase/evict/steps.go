package evict

import (
	"cmp"
	"context"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
	"kwiz/steps/op"
)

// Evict lets the Jobs finish that it should, empties the node as fast as the PDBs allow,
// and waits until its pods' volumes are detached.
func Evict(s *cluster.Survey, d *Facts, node string) engine.Step {
	o := d.options
	removal := kube.Removal{
		Delete: o.DisableEviction, DeleteAfter: o.DeleteAfter, GracePeriod: o.GracePeriod.seconds,
		SkipWaitAfter: time.Duration(o.SkipWaitForDelete) * time.Second, Chosen: new(kube.Choices),
	}
	permissions := []string{"create pods/eviction"}
	if o.Surge {
		permissions = append(permissions, "patch pods")
	}
	var pods kube.NodePods
	return engine.Step{
		ID: "evict", Title: "Evict pods", Timeout: cmp.Or(o.Timeout, s.Timeouts.Drain), Interruptible: true,
		Permissions: permissions,
		Needs:       func(ctx context.Context) time.Duration { return d.freshDeadline(ctx, s, node) },
		Done: func(ctx context.Context) (_ bool, err error) {
			if pods, err = s.API.NodePods(ctx, node, o.filter()); err != nil || len(pods.Pods) > 0 {
				return false, err
			}
			volumes, err := s.API.Detaching(ctx, node)
			return len(volumes) == 0, err
		},
		Guard: func(context.Context) error { return d.guardLosses(node, pods) },
		Do: func(ctx context.Context) error {
			now, err := d.look(ctx, s, node, pods)
			if err != nil {
				return err
			}
			drain := d.running(node)
			removal.Await = forecast.Awaited(now, drain)
			removal.Tied, removal.Backed = forecast.Tied(now, drain), forecast.Backed(now, drain)
			s.Evictions.Add(s.API.Now(), pods.Pods)
			if err := evictWithSurge(ctx, s, node, pods.Pods, d.surged(now, drain), removal); err != nil {
				return err
			}
			back, _ := s.API.NodePods(ctx, node, o.filter()) // only for the record
			for _, pod := range back.Pods {
				if removal.Chosen.Of(pod) != event.SkipPod {
					engine.Logf(ctx, "%s was scheduled to %s despite the cordon, and stays there", pod, node)
				}
			}
			return s.API.AwaitDetached(ctx, node)
		},
	}
}

// Stages cordons all the nodes before it empties any, so that no pod moves twice.
// A drain that does not finish uncordons its node again.
func Stages(s *cluster.Survey, d *Facts, nodes []string) []op.Stage {
	cordon := op.Stage{ID: "cordon", Title: "Cordon", Window: op.Together}
	drain := op.Stage{ID: "drain", Title: "Drain", Window: op.Together}
	for _, node := range nodes {
		cordon.Lanes = append(cordon.Lanes, engine.On(node, Cordon(s, d, node)))
		drain.Lanes = append(drain.Lanes, engine.On(node, Evict(s, d, node), keepCordon(s, node)))
	}
	return []op.Stage{cordon, drain}
}
