package evict

import (
	"cmp"
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// Cordon keeps new pods off a node, until keepCordon or RestoreScheduling, or
// else until the run ends. An operator's own cordon is never taken over.
func Cordon(s *cluster.Survey, d *Facts, node string) engine.Step {
	var now kube.Node
	return engine.Step{
		ID: "cordon", Title: "Cordon", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, exists, err := s.API.Node(ctx, node)
			now = n
			return !exists || n.Cordoned && !n.TempCordoned, err
		},
		Guard: func(ctx context.Context) error {
			pods, err := s.API.NodePods(ctx, node, d.options.filter())
			return cmp.Or(err, d.guardLosses(node, pods))
		},
		Do: func(ctx context.Context) error {
			if err := cordonCleanup.Add(ctx, node); err != nil || now.Changed {
				return err
			}
			return s.API.SetScheduling(ctx, node, kube.TempCordoned)
		},
	}
}

// Evict empties a node, as fast as the budgets allow, and waits until its pods' volumes are detached.
func Evict(s *cluster.Survey, d *Facts, node string) engine.Step {
	var pods kube.NodePods
	return engine.Step{
		ID: "evict", Title: "Evict pods", Timeout: cmp.Or(d.options.Timeout, s.Timeouts.Drain), Interruptible: true,
		Done: func(ctx context.Context) (_ bool, err error) {
			if pods, err = s.API.NodePods(ctx, node, d.options.filter()); err != nil || len(pods.Pods) > 0 {
				return false, err
			}
			volumes, err := s.API.Detaching(ctx, node)
			return len(volumes) == 0, err
		},
		Guard: func(context.Context) error { return d.guardLosses(node, pods) },
		Do: func(ctx context.Context) error {
			if err := s.API.Evict(ctx, node, pods.Pods, d.options.removal()); err != nil {
				return err
			}
			back, _ := s.API.NodePods(ctx, node, d.options.filter()) // only to tell
			for _, pod := range back.Pods {
				engine.Logf(ctx, "%s came to %s in spite of the cordon, and stays", pod, node)
			}
			return s.API.AwaitDetached(ctx, node)
		},
	}
}

// keepCordon makes the run's cordon outlast it.
func keepCordon(s *cluster.Survey, node string) engine.Step {
	return closeCordon(s, node, "keep-cordon", "Keep the cordon", kube.Cordoned)
}

// RestoreScheduling lifts the run's cordon, and leaves one that was there before.
func RestoreScheduling(s *cluster.Survey, node string) engine.Step {
	return closeCordon(s, node, "uncordon", "Uncordon", kube.Open)
}

func closeCordon(s *cluster.Survey, node, id, title string, state kube.Scheduling) engine.Step {
	return engine.Step{
		ID: id, Title: title, Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := s.API.Node(ctx, node)
			return !n.TempCordoned, err
		},
		Do: func(ctx context.Context) error {
			if err := s.API.SetScheduling(ctx, node, state); err != nil {
				return err
			}
			cordonCleanup.Drop(ctx, node)
			return nil
		},
	}
}
