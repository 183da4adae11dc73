package upgrade

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

// awaitOrRollBack waits until the machine's new components are healthy, or else brings the old ones back.
// kubeadm takes a component for upgraded once its pod is Running, as one that crashes in a loop also is. Run by hand,
// kubeadm notices a dead API server because it is talking to it; through a peer or a balancer it does not.
func awaitOrRollBack(ctx context.Context, s *cluster.Survey, m *cluster.Machine, first bool) error {
	ctx = engine.Uninterrupted(ctx) // a stop must not leave a broken API server behind
	trial, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	failure := step.WaitUntilSettled(trial, s, m, step.Settling{SameKubelet: true, FailOnCrashLoop: true})
	if failure == nil {
		return s.Host(m).ClearPending(ctx, host.Trial)
	}
	if engine.IsRetryable(failure) || ctx.Err() != nil {
		return failure
	}
	kept, err := s.Host(m).KeptManifests(ctx, step.APIComponents)
	if err != nil || len(kept) < len(step.APIComponents) {
		return failure
	}
	engine.Logf(ctx, "%v; putting the old manifests back", failure)
	if err := rollBack(ctx, s, m, kept, first); err != nil {
		return fmt.Errorf("%w; and the rollback failed: %s", failure, err.Error())
	}
	return fmt.Errorf("%w; the old components are back and healthy", failure)
}

func rollBack(ctx context.Context, s *cluster.Survey, m *cluster.Machine, kept map[string][]byte, first bool) error {
	defer step.ShortenOutage(ctx, s, m)()
	defer keepTouchingMirrorPods(ctx, s, m)()
	h := s.Host(m)
	for _, component := range step.APIComponents {
		if err := h.Replace(ctx, host.Manifests+"/"+component+".yaml", kept[component]); err != nil {
			return err
		}
	}
	if err := step.WaitUntilSettled(ctx, s, m, step.Settling{SameKubelet: true}); err != nil {
		return err
	}
	if first {
		old := kubeadm.ParseStaticPod(kubeadm.APIServer, kept[kubeadm.APIServer]).Version()
		revert := func(text []byte) ([]byte, error) { return kubeadm.Set(text, old.String(), "kubernetesVersion") }
		if err := s.API.Edit(ctx, kube.KubeadmConfig, revert); err != nil {
			return err
		}
	}
	if err := h.ClearPending(ctx, host.UpgradeEtcd); err != nil {
		return err
	}
	return h.ClearPending(ctx, host.Trial)
}
