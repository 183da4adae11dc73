package trial

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

const (
	// steadyFor is how long a pod must stay ready. kube-proxy has no probe, so it is ready until it exits.
	steadyFor = 3 * time.Second
	// stalledAfter is how long a rollout may make no pod, where pods that were not ready before may be holding it up.
	stalledAfter = 15 * time.Second
)

// Addon proves an add-on whose image has been changed, by its first new pod on a node where it was not failing before.
// The rollout stops by itself at a pod that fails, and may take long to reach every node. Before a rollback,
// markPending is called. It returns the last image that is known to work.
func Addon(ctx context.Context, s *cluster.Survey, addon kube.Addon, before kube.AddonState, markPending Work,
) (string, error) {
	now, err := s.API.Addon(ctx, addon)
	if err != nil || before.Image == "" {
		return before.Image, err
	}
	proven := false
	prove := func(ctx context.Context) error {
		began, since := time.Now(), map[string]time.Time{}
		return engine.Await(ctx, "a new pod of "+addon.Name+" to stay ready", func(ctx context.Context) error {
			pods, err := s.API.AddonPods(ctx, addon, now.Image)
			if err != nil {
				return err
			}
			pods = lists.Reject(pods, func(p kube.AddonPod) bool { return slices.Contains(before.Failing, p.Node) })
			if len(pods) == 0 && !before.Available && time.Since(began) > stalledAfter {
				return nil
			}
			if i := slices.IndexFunc(pods, func(p kube.AddonPod) bool { return p.Restarts >= crashLoop }); i >= 0 {
				return crashOf(ctx, s, addon, pods[i])
			}
			err = steady(pods, since)
			proven = err == nil
			return err
		})
	}
	rollBack := func(ctx context.Context) error {
		if err := markPending(ctx); err != nil {
			return err
		}
		return restoreAddon(ctx, s, addon, before)
	}
	if now.Image != before.Image && now.RollsOut && before.Ready > 0 {
		t := trial{what: before.Image, prove: prove, rollBack: rollBack, wasFailing: !before.Available}
		if err := t.run(ctx, s); err != nil {
			return before.Image, err
		}
	}
	if proven {
		return now.Image, nil
	}
	if !before.Available && !now.Available {
		engine.Warn(ctx, finding.NotVerified.ID+": kube-system/"+addon.Name+
			" has pods that were not ready before this run, and no new pod has shown that "+now.Image+" works. "+
			"Check the pods: `kubectl -n kube-system get pods -o wide`")
	}
	return before.Image, nil
}

// crashOf saves the end of the pod's log, since the rollback deletes the pod.
func crashOf(ctx context.Context, s *cluster.Survey, addon kube.Addon, pod kube.AddonPod) error {
	for line := range strings.Lines(s.API.AddonLog(ctx, addon, pod.Name)) {
		engine.Logf(ctx, "%s: %s", pod.Name, strings.TrimSpace(line))
	}
	return engine.WithFix(CrashLoop{addon.Name, pod.Problem},
		"Fix the cause of the crash in kube-system/"+addon.Name+", then run `kwiz resume`.")
}

// restoreAddon sets the old image, and waits for as many ready pods as there were.
func restoreAddon(ctx context.Context, s *cluster.Survey, addon kube.Addon, before kube.AddonState) error {
	if err := s.API.SetAddonImage(ctx, addon, before.Image); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	return engine.Await(ctx, addon.Name+" to be available again", func(ctx context.Context) error {
		now, err := s.API.Addon(ctx, addon)
		if err != nil || now.Ready >= before.Ready && (now.Available || !before.Available) {
			return err
		}
		pods, err := s.API.AddonPods(ctx, addon, before.Image)
		if err != nil {
			return err
		}
		newlyFailing := lists.Without(now.Failing, before.Failing...)
		for _, pod := range pods {
			if pod.Restarts >= crashLoop && slices.Contains(newlyFailing, pod.Node) {
				return errors.New(pod.Name + " crashes with the old image too, so the cause is not the image")
			}
		}
		return engine.NotYet("%d pods are ready; %d were ready before", now.Ready, before.Ready)
	})
}

// steady returns nil once a container has been ready for long enough. since notes when each was first seen ready.
func steady(pods []kube.AddonPod, since map[string]time.Time) error {
	last := errors.New("no new pod has been created")
	for _, pod := range pods {
		switch {
		case pod.Problem != "":
			last = errors.New(pod.Name + ": " + pod.Problem)
		case since[pod.Container].IsZero():
			since[pod.Container] = time.Now()
			fallthrough
		case time.Since(since[pod.Container]) < steadyFor:
			last = errors.New(pod.Name + " is ready; checking that it stays ready")
		default:
			return nil
		}
	}
	return engine.Retryable(last)
}
