package trial

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// ControlPlane tries the API server, controller manager and scheduler of version v, which upgrade puts on the machine.
// On the first control plane, a rollback also takes the version in kubeadm-config back.
// The backup stays until the caller clears host.Trial.
func ControlPlane(ctx context.Context, s *cluster.Survey, m *cluster.Machine, now *host.State,
	v release.Version, isFirst bool, upgrade Work,
) error {
	h := s.Host(m)
	isNew := func(component string) bool { return now.StaticPod(component).Version() == v }
	if !slices.ContainsFunc(step.APIComponents, isNew) { // otherwise an earlier attempt has the backup
		if err := h.BackUpManifests(ctx, host.Trial, now, step.APIComponents...); err != nil {
			return err
		}
	}
	crashing, err := PodsCrashing(ctx, s, m, step.APIComponents...)
	if err != nil {
		return err
	}
	settle := func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
		defer cancel()
		return step.WaitUntilSettled(ctx, s, m, step.Settling{SameKubelet: true})
	}
	rollBack := func(ctx context.Context) error {
		defer step.ShortenOutage(ctx, s, m)()
		defer KeepTouchingMirrorPods(ctx, s, m)()
		if err := h.Halt(ctx, host.Upgrade); err != nil { // kubeadm may still be waiting
			return err
		}
		if err := step.StartAPIServer(ctx, s, m); err != nil {
			return err
		}
		old, err := restoreManifests(ctx, h, host.Trial, step.APIComponents...)
		if err != nil {
			return err
		}
		if err := settle(ctx); err != nil {
			return err
		}
		if isFirst {
			was := kubeadm.ParseStaticPod(kubeadm.APIServer, old[kubeadm.APIServer]).Version()
			if err := setClusterVersion(ctx, s, was); err != nil {
				return err
			}
		}
		return h.ClearPending(ctx, host.Upgrade, host.UpgradeEtcd, host.Trial)
	}
	return trial{
		what: "the old control plane", change: upgrade, prove: settle,
		checks: []step.FailFast{KubeletStopped(s, m), crashing}, rollBack: rollBack,
	}.run(ctx, s)
}

func setClusterVersion(ctx context.Context, s *cluster.Survey, v release.Version) error {
	return s.API.Edit(ctx, kube.KubeadmConfig, func(text []byte) ([]byte, error) {
		return kubeadm.Set(text, v.String(), "kubernetesVersion")
	})
}

// restoreManifests brings back the manifests that a trial has backed up, and returns them.
func restoreManifests(ctx context.Context, h host.Host, trial host.Job, components ...string,
) (map[string][]byte, error) {
	old, err := h.BackedUpManifests(ctx, trial, components...)
	if err != nil {
		return nil, err
	}
	if len(old) < len(components) {
		return nil, errors.New("kwiz has no backup of the old manifests, because kwiz did not replace them")
	}
	for _, component := range components {
		if err := h.Replace(ctx, host.ManifestOf(component), old[component]); err != nil {
			return nil, err
		}
	}
	return old, nil
}

// KeepTouchingMirrorPods spares each replaced static pod the kubelet's back-off. A failure only costs time.
func KeepTouchingMirrorPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (stop func()) {
	if _, isNode := s.Facts.Node(m.Name); !isNode {
		return func() {}
	}
	return step.Every(ctx, 500*time.Millisecond, func(ctx context.Context) { _ = s.API.TouchMirrorPods(ctx, m.Name) })
}
