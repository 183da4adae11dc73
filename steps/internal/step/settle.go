package step

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// steadyFor is how long a new kubelet must keep the same containers to count as having
// accepted them. Its first pass, within a second or two, stops those that it will replace.
const steadyFor = 3 * time.Second

// AwaitServing waits until the machine's etcd member votes and its API server is ready.
func AwaitServing(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "serving", Title: "Wait for the API server", Timeout: s.Timeouts.Ready, Harmless: true}
	return OnHost(s, m, base,
		func(context.Context, *host.State) (bool, error) { return false, nil },
		func(ctx context.Context, _ host.Host, f *host.State) error {
			s.API.Use(s.Server(m, f))
			now := m.WithState(f)
			serving := func(ctx context.Context) error { return Serving(ctx, s, now) }
			return WaitForKubelet(ctx, s, m, "the control plane on "+m.Name+" to serve requests", serving)
		})
}

// AwaitControlPlane waits until every component on the machine is healthy.
func AwaitControlPlane(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "healthy", Title: "Wait until healthy", Timeout: s.Timeouts.Ready, Harmless: true,
		Do: func(ctx context.Context) error { return WaitUntilSettled(ctx, s, m, Settling{}) },
	}
}

// Settling is what to expect of a control plane whose kubelet has restarted.
type Settling struct {
	Version     release.Version // if set, the kubelet is new, and may replace the containers that it has inherited
	SameKubelet bool            // the kubelet is known to leave its containers alone
}

// WaitUntilSettled waits until the node is Ready; its kubelet runs what the manifests say, in healthy
// containers that it will keep; and etcd and the API server themselves answer that they are well.
func WaitUntilSettled(ctx context.Context, s *cluster.Survey, m *cluster.Machine, want Settling) error {
	state, err := s.Host(m).ProbeState(ctx)
	if err != nil {
		return err
	}
	now := m.WithState(state)
	var containers []kube.Container
	var since time.Time
	read := containerReader(s, m)
	return WaitForKubelet(ctx, s, m, "the static pods on "+m.Name+" to be stable", func(ctx context.Context) error {
		current, err := settled(ctx, s, now, want, read)
		if err != nil || !slices.Equal(current, containers) {
			containers, since = current, time.Now()
		}
		inherited := slices.ContainsFunc(current, func(c kube.Container) bool { return c.Inherited })
		if err == nil && inherited && !want.Version.IsZero() && time.Since(since) < steadyFor {
			return engine.NotYet("the static pods are ready; checking that they stay ready")
		}
		return err
	})
}

// readContainers returns the components' containers, once each runs with the image that is wanted.
type readContainers func(ctx context.Context, images map[string]string) ([]kube.Container, error)

// containerReader asks the machine's kubelet. The API server may have no way to a healthy one, as for want of a serving
// certificate. So once that kubelet has renewed its lease and still does not answer, the mirror pods are asked.
// They may be behind, so each container also has to pass its probe now.
func containerReader(s *cluster.Survey, m *cluster.Machine) readContainers {
	var silentSince time.Time // by the clock of its lease
	return func(ctx context.Context, images map[string]string) ([]kube.Container, error) {
		containers, err := s.API.StaticContainers(ctx, m.Name, images)
		if !errors.Is(err, kube.ErrNoProxy) {
			silentSince = time.Time{}
			return containers, err
		}
		heartbeat, _ := s.API.Heartbeat(ctx, m.Name) // one that cannot be read is no renewal
		if silentSince.IsZero() {
			silentSince = heartbeat.Last
		}
		if !heartbeat.Last.After(silentSince) {
			return nil, err
		}
		containers, err = s.API.MirroredContainers(ctx, m.Name, images)
		for i, c := range containers {
			containers[i].Ready = c.Ready && (!c.HasProbe() || s.API.PassesProbe(ctx, s.Server(m, m.Facts), c))
		}
		return containers, err
	}
}

func settled(ctx context.Context, s *cluster.Survey, m *cluster.Machine, want Settling, read readContainers,
) ([]kube.Container, error) {
	if err := NodeReadiness(ctx, s, m.Name, want.Version); err != nil {
		return nil, err
	}
	images := map[string]string{}
	for _, component := range kubeadm.Components {
		if pod := m.StaticPod(component); pod.Exists() {
			images[component] = pod.Image
		}
	}
	containers, err := read(ctx, images)
	if err != nil {
		return nil, err
	}
	for _, c := range containers {
		// A kubelet drops a static pod's status while it replaces the mirror pod. If it is also reconnecting to its
		// API server, the status can stay away for 90 s.
		if c.NoStatus && (!want.SameKubelet || !runsFromManifest(ctx, s.Host(m), c.Name)) {
			return nil, engine.NotYet("%s has not started", c.Name)
		}
		// For a container that the kubelet may yet replace, only the kubelet's own probe counts.
		kept := want.SameKubelet || !c.Inherited
		if healthy := c.Ready || kept && s.API.PassesProbe(ctx, s.Server(m, m.Facts), c); !healthy {
			return nil, engine.NotYet("%s is running, but not ready", c.Name)
		}
	}
	return containers, Serving(ctx, s, m)
}

// runsFromManifest reports whether the component has a process, and none that is older than its manifest.
func runsFromManifest(ctx context.Context, h host.Host, component string) bool {
	running, err := h.Readers(ctx, component, host.ManifestOf(component))
	return err == nil && len(running) > 0 && !host.AnyStale(running)
}

// Serving returns nil if the machine's API server is ready and its member votes, as far as it has them.
// It asks the API server first, which costs far less than asking every member.
func Serving(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if m.RunsAPIServer() {
		if err := s.API.Ready(ctx, s.Server(m, m.Facts)); err != nil {
			return engine.NotYet("the API server on %s: %v", m.Name, err)
		}
	}
	if s.Facts.HasStackedMember(m) || s.Facts.RunsMember(m) {
		return MemberHealth(ctx, s, m)
	}
	return nil
}

// ControlPlaneAt reports whether kubeadm has finished bringing the host's control plane, etcd aside, to version v.
func ControlPlaneAt(f *host.Facts, v release.Version) bool {
	return ManifestsAt(f, v) && f.Jobs[host.Upgrade] == ""
}

// ManifestsAt reports whether the manifests of the host's APIComponents have version v.
func ManifestsAt(f *host.Facts, v release.Version) bool {
	differs := func(component string) bool { return f.StaticPod(component).Version() != v }
	return !slices.ContainsFunc(APIComponents, differs)
}

// APIComponents are a control plane's static pods, other than etcd.
var APIComponents = []string{kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler}
