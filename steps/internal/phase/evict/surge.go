package evict

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/forecast"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
)

// surged lists the pods whose replacements start first. It leaves out the workloads that the review said have no room.
func (d *Facts) surged(now forecast.Cluster, drain forecast.Drain) []kube.Pod {
	return lists.Reject(forecast.Surged(now, drain), func(p kube.Pod) bool {
		return slices.ContainsFunc(d.forecast, func(o forecast.Prediction) bool {
			return o.NoSurge && o.Workload == p.Workload()
		})
	})
}

// evictWithSurge evicts the pods. Those that are surged first get their replacements, once the awaited Jobs have ended.
func evictWithSurge(ctx context.Context, s *cluster.Survey, node string, pods, surged []kube.Pod, how kube.Removal,
) error {
	awaited := lists.Filter(pods, func(p kube.Pod) bool { return how.Await[p.UID] })
	if len(surged) > 0 && len(awaited) > 0 {
		if err := s.API.Evict(ctx, node, awaited, how); err != nil {
			return err
		}
	}
	surged = lists.Reject(surged, func(p kube.Pod) bool { return how.Chosen.Of(p) == event.SkipPod })
	for _, p := range surged {
		if err := surgeCleanup.Add(ctx, p.String()); err != nil {
			return err
		}
		engine.Logf(ctx, "surge: starting the replacement of %s", p)
		if err := s.API.BeginSurge(ctx, p); err != nil {
			return fmt.Errorf("cannot take %s from its ReplicaSet: %w", p, err)
		}
	}
	if err := s.API.Evict(ctx, node, pods, how); err != nil {
		return err
	}
	for _, p := range pods {
		if how.Chosen.Of(p) != event.SkipPod {
			surgeCleanup.Drop(ctx, p.String())
		}
	}
	return nil
}

// UndoSurges gives back to their ReplicaSets the node's pods that some run has left surging.
func UndoSurges(ctx context.Context, s *cluster.Survey, node string) error {
	pods, err := s.API.SurgingPods(ctx, node)
	for _, p := range pods {
		engine.Logf(ctx, "giving %s back to its ReplicaSet", p)
		if err := s.API.UndoSurge(ctx, p.Namespace, p.Name); err != nil {
			return err
		}
	}
	return err
}

var surgeCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "surge", Title: "Give the pod %s back to its ReplicaSet",
	Undo: func(ctx context.Context, s *cluster.Survey, pod string) error {
		namespace, name, _ := strings.Cut(pod, "/")
		return s.API.UndoSurge(ctx, namespace, name)
	},
	Remains: func(ctx context.Context, s *cluster.Survey, pod string) (bool, error) {
		namespace, name, _ := strings.Cut(pod, "/")
		return s.API.IsSurging(ctx, namespace, name)
	},
})
