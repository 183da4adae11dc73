package act

import (
	"cmp"
	"context"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/kube"
)

// Draining says which pods a drain removes, how, and what it may destroy.
type Draining struct {
	kube.Filter
	kube.Removal
	Consent check.Consent
	Timeout time.Duration
}

func owedUncordon(node string) event.Cleanup {
	return event.Cleanup{Kind: cordonDebt, Object: node, Title: "Uncordon " + node}
}

// Cordon keeps new pods off a node, until KeepCordon or RestoreScheduling, or
// else until the run ends. An operator's own cordon is never taken over.
func (a Actor) Cordon(node string, d Draining) engine.Step {
	var now kube.Node
	return engine.Step{
		ID: "cordon", Title: "Cordon", Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, exists, err := a.API.Node(ctx, node)
			now = n
			return !exists || n.Cordoned && !n.TempCordoned, err
		},
		Guard: func(ctx context.Context) error {
			load, err := a.API.NodePods(ctx, node, d.Filter)
			return cmp.Or(err, d.agreed(node, load))
		},
		Do: func(ctx context.Context) error {
			if err := engine.AddCleanup(ctx, owedUncordon(node)); err != nil || now.Changed {
				return err
			}
			return a.API.SetScheduling(ctx, node, kube.TempCordoned)
		},
	}
}

// Evict empties a node, as fast as the budgets allow, and waits until its pods' volumes are detached.
func (a Actor) Evict(node string, d Draining) engine.Step {
	var load kube.NodePods
	return engine.Step{
		ID: "evict", Title: "Evict pods", Timeout: d.Timeout, Interruptible: true,
		Done: func(ctx context.Context) (_ bool, err error) {
			if load, err = a.API.NodePods(ctx, node, d.Filter); err != nil || len(load.Pods) > 0 {
				return false, err
			}
			volumes, err := a.API.Detaching(ctx, node)
			return len(volumes) == 0, err
		},
		Guard: func(context.Context) error { return d.agreed(node, load) },
		Do: func(ctx context.Context) error {
			if err := a.API.Evict(ctx, node, load.Pods, d.Removal); err != nil {
				return err
			}
			back, _ := a.API.NodePods(ctx, node, d.Filter) // only to tell
			for _, pod := range back.Pods {
				engine.Logf(ctx, "%s came to %s in spite of the cordon, and stays", pod, node)
			}
			return a.API.AwaitDetached(ctx, node)
		},
	}
}

// agreed refuses if a pod has come since the review whose loss nobody agreed to.
func (d Draining) agreed(node string, load kube.NodePods) error {
	if losses := check.Losses(node, load, d.Consent); len(losses) > 0 {
		return engine.WithFix(engine.Refuse("%s", losses[0].Message), losses[0].Fix)
	}
	return nil
}

// KeepCordon makes the run's cordon outlast it.
func (a Actor) KeepCordon(node string) engine.Step {
	return a.closeCordon(node, "keep-cordon", "Keep the cordon", kube.Cordoned)
}

// RestoreScheduling lifts the run's cordon, and leaves one that was there before.
func (a Actor) RestoreScheduling(node string) engine.Step {
	return a.closeCordon(node, "uncordon", "Uncordon", kube.Open)
}

func (a Actor) closeCordon(node, id, title string, state kube.Scheduling) engine.Step {
	return engine.Step{
		ID: id, Title: title, Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := a.API.Node(ctx, node)
			return !n.TempCordoned, err
		},
		Do: func(ctx context.Context) error {
			if err := a.API.SetScheduling(ctx, node, state); err != nil {
				return err
			}
			engine.DropCleanup(ctx, owedUncordon(node))
			return nil
		},
	}
}

// Uncordon lets pods onto a node, whoever cordoned it.
func (a Actor) Uncordon(node string) engine.Step {
	return engine.Step{
		ID: "uncordon", Title: "Uncordon", Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := a.API.Node(ctx, node)
			return !n.Cordoned, err
		},
		Do: func(ctx context.Context) error { return a.API.SetScheduling(ctx, node, kube.Open) },
	}
}
