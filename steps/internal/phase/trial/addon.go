package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
)

// steadyFor is how long a pod must stay ready. kube-proxy has no probe, so it is ready until it exits.
const steadyFor = 3 * time.Second

// Addon proves an add-on whose image has been changed from old, by its first new pod. The rollout stops by itself
// at a pod that fails, and may take long to reach every node. Before a rollback, markPending is called.
// It returns the last image that is known to work.
func Addon(ctx context.Context, s *cluster.Survey, addon kube.Addon, old string, markPending Work) (string, error) {
	now, err := s.API.Addon(ctx, addon)
	if err != nil || now.Image == old || !now.RollsOut {
		return old, err
	}
	prove := func(ctx context.Context) error {
		since := map[string]time.Time{}
		return engine.Await(ctx, "a new pod of "+addon.Name+" to stay ready", func(ctx context.Context) error {
			pods, err := s.API.AddonPods(ctx, addon, now.Image)
			if err != nil {
				return err
			}
			return steady(addon, pods, since)
		})
	}
	rollBack := func(ctx context.Context) error {
		if err := markPending(ctx); err != nil {
			return err
		}
		if err := s.API.SetAddonImage(ctx, addon, old); err != nil {
			return err
		}
		return engine.Await(ctx, addon.Name+" to be available again", func(ctx context.Context) error {
			state, err := s.API.Addon(ctx, addon)
			if err == nil && !state.Available {
				return engine.NotYet("some of its pods are not ready")
			}
			return err
		})
	}
	if err := (trial{what: old, prove: prove, rollBack: rollBack}).run(ctx, s); err != nil {
		return old, err
	}
	return now.Image, nil
}

// steady returns nil once a container has been ready for long enough. since notes when each was first seen ready.
func steady(addon kube.Addon, pods []kube.AddonPod, since map[string]time.Time) error {
	if i := slices.IndexFunc(pods, func(p kube.AddonPod) bool { return p.Restarts >= crashLoop }); i >= 0 {
		return engine.WithFix(CrashLoop{addon.Name, pods[i].Problem},
			"Correct the cause, which kubectl -n kube-system logs "+pods[i].Name+" shows. Then run kwiz resume.")
	}
	last := errors.New("none has been made")
	for _, pod := range pods {
		switch {
		case pod.Problem != "":
			last = errors.New(pod.Name + ": " + pod.Problem)
		case since[pod.Container].IsZero():
			since[pod.Container] = time.Now()
			fallthrough
		case time.Since(since[pod.Container]) < steadyFor:
			last = errors.New(pod.Name + " is ready; making sure that it stays so")
		default:
			return nil
		}
	}
	return engine.Retryable(last)
}
