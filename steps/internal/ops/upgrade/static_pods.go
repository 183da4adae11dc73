package upgrade

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/drift"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// kubeadm upgrade restarts four static pods one after another, and etcd under a listening API server, whose requests
// then hang. Its later releases also take a quorum for health, and so keep a member that crashes. So kwiz installs the
// manifests that kubeadm renders, with one API server restart. kubeadm upgrade replaces any that it finds different.

// stopsOnce reports whether the machine gets all its manifests ahead of kubeadm upgrade. That needs kubeadm's preflight
// to have passed by itself, and a rendering with the machine's edits. Otherwise only etcd's is kwiz's, and comes after.
func (u *Facts) stopsOnce(m *cluster.Machine, hop *Hop) bool {
	for _, verdict := range hop.Verdicts {
		if verdict.Unchecked[string(host.Kubeadm)] != nil {
			return false
		}
	}
	return release.Of(hop.Target).UpgradePhases && !slices.Contains(u.Allow, finding.RehearsalFailed.ID) &&
		u.Drift.Nodes[m.Name] != nil && !m.Upgrading()
}

// isStopped reports whether an earlier run has ended within replaceStaticPods, where kubeadm cannot take over.
func isStopped(m *cluster.Machine) bool {
	return m.Jobs[host.EtcdTrial] != "" || m.IsParked(kubeadm.APIServer)
}

// replaceStaticPods renews the machine's certificates, and gives it those of the hop's manifests that it lacks.
func replaceStaticPods(s *cluster.Survey, u *Facts, m *cluster.Machine, hop *Hop) engine.Step {
	base := engine.Step{
		ID: "static-pods", Title: "Replace the static pods",
		Timeout: s.Timeouts.Upgrade + 4*s.Timeouts.Ready, Disrupts: engine.StaticPods,
	}
	// An attempt that has lost its connection leaves the proof of new manifests to the next one.
	needsAPIComponents := func(f *host.Facts) bool {
		return !step.ManifestsAt(f, hop.Target) || f.Jobs[host.Trial] != "" || f.IsParked(kubeadm.APIServer)
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return !needsAPIComponents(f) && f.Jobs[host.UpgradeEtcd] == "" && f.Jobs[host.EtcdTrial] == "", nil
		},
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if !f.KubeletActive {
				return trial.NoKubelet(m)
			}
			now := m.With(f)
			next, err := u.renewAndRender(ctx, s, now, hop, needsAPIComponents(f))
			if err != nil {
				return err
			}
			var apiComponents trial.Work
			if needsAPIComponents(f) {
				apiComponents = func(ctx context.Context) error {
					return tryAPIComponents(ctx, s, now, hop, next, m == hop.First)
				}
			}
			switch manifest := next.Manifest(kubeadm.Etcd); {
			case manifest != nil && (changesEtcd(ctx, now, manifest) || f.Jobs[host.EtcdTrial] != ""):
				err = trial.EtcdPod(ctx, s, m, &f.State, manifest, apiComponents)
			case apiComponents != nil:
				err = apiComponents(ctx)
			}
			if err != nil {
				return err
			}
			return h.ClearPending(ctx, host.UpgradeEtcd)
		})
}

// renewAndRender does to the certificates what kubeadm upgrade would, and returns the manifests that it would write.
func (u *Facts) renewAndRender(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop,
	withAPIComponents bool,
) (host.Rendering, error) {
	node, parts := u.Drift.Nodes[m.Name], []host.Part{host.EtcdManifest}
	certificates, others := node.Renewable() // a member reads its own anew at each handshake
	if withAPIComponents {
		parts, certificates = drift.ManifestParts(s.Facts, m), append(certificates, others...)
	}
	var renewing errgroup.Group
	renewing.Go(func() error { return s.Host(m).Renew(ctx, m.Facts, certificates...) })
	next, err := u.render(ctx, s, m, hop.Target, hop.Config, parts...)
	if err = errors.Join(err, renewing.Wait()); err != nil {
		return next, err
	}
	if next.Refused != "" {
		return next, refusedByKubeadm("cannot render the manifests", next)
	}
	return node.Apply(next)
}

// changesEtcd reports whether the member is to get the manifest. Like kubeadm, it keeps a newer etcd.
func changesEtcd(ctx context.Context, m *cluster.Machine, manifest []byte) bool {
	next, now := kubeadm.ParseStaticPod(kubeadm.Etcd, manifest).Version(), m.StaticPod(kubeadm.Etcd).Version()
	if !next.IsZero() && next.Compare(now) < 0 {
		engine.Logf(ctx, "etcd stays at %s, which is newer than kubeadm's %s", now, next)
		return false
	}
	_, current := m.Manifest(kubeadm.Etcd)
	return !bytes.Equal(manifest, current)
}

// tryAPIComponents replaces the API server, the controller manager and the scheduler at once.
func tryAPIComponents(ctx context.Context, s *cluster.Survey, m *cluster.Machine, hop *Hop, next host.Rendering,
	isFirst bool,
) error {
	h := s.Host(m)
	defer trial.KeepTouchingMirrorPods(ctx, s, m)()
	stops, apiServerFile := step.CanStopAPIServer(ctx, s, m), host.ParkedManifestOf(kubeadm.APIServer)
	if !stops { // so the kubelet replaces it
		apiServerFile = host.ManifestOf(kubeadm.APIServer)
		defer step.ShortenOutage(ctx, s, m)()
	}
	replace := func(ctx context.Context) error {
		if err := h.MarkPending(ctx, host.Upgrade); err != nil { // so that no later run leaves kubeadm out
			return err
		}
		if step.ManifestsAt(m.Facts, hop.Target) {
			return step.StartAPIServer(ctx, s, m)
		}
		if stops {
			if err := step.StopAPIServer(ctx, s, m); err != nil {
				return err
			}
		}
		for component, file := range map[string]string{
			kubeadm.APIServer:         apiServerFile,
			kubeadm.ControllerManager: host.ManifestOf(kubeadm.ControllerManager),
			kubeadm.Scheduler:         host.ManifestOf(kubeadm.Scheduler),
		} {
			if err := h.Replace(ctx, file, next.Manifest(component)); err != nil {
				return err
			}
		}
		return step.StartAPIServer(ctx, s, m)
	}
	return trial.ControlPlane(ctx, s, m, &m.State, hop.Target, isFirst, replace)
}

// awaitMirrorPods is for kubeadm upgrade, which looks for etcd and the API server among them for only a minute,
// and upgrades the add-ons only when all API servers have one image there. A kubelet that could not create
// a mirror pod, because the API was down, takes up to 90 s to try again.
func awaitMirrorPods(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Ready)
	defer cancel()
	defer trial.KeepTouchingMirrorPods(ctx, s, m)()
	what := "the mirror pods of " + m.Name + ", which kubeadm upgrade looks for"
	return step.WaitForKubelet(ctx, s, m, what, func(ctx context.Context) error {
		images, err := s.API.MirroredImages(ctx, m.Name)
		if err != nil {
			return err
		}
		for _, component := range []string{kubeadm.Etcd, kubeadm.APIServer} {
			pod, image := m.StaticPod(component), images[component]
			// By the tag, since an admission webhook may have changed the registry.
			if pod.Exists() && (image == "" || kubeadm.Tag(image) != kubeadm.Tag(pod.Image)) {
				return engine.NotYet("the kubelet has not created the new mirror pod of %s", component)
			}
		}
		return nil
	})
}
