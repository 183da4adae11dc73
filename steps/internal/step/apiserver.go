package step

import (
	"cmp"
	"context"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// OtherAPIServer is the URL of a ready API server on another control plane, or empty if there is no other.
func OtherAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (url string, err error) {
	for _, peer := range s.Facts.APIServers() {
		if peer.Name == m.Name {
			continue
		}
		server := s.Server(peer, peer.Facts)
		if err = s.API.Ready(ctx, server); err == nil {
			return "https://" + server.Address, nil
		}
		err = engine.NotYet("no other API server is ready; %s: %v", peer.Name, err)
	}
	return "", err
}

// PointKubeletAtPeer gives a control plane's kubelet a peer's API server, until PointKubeletBack or the run's end.
// The kubelet normally talks to its own API server, and that to its own etcd. While the kubelet replaces either,
// its calls hang, and with them the start of the replacement.
func PointKubeletAtPeer(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{
		ID: "detour", Title: "Point kubelet at another API server",
		Timeout: s.Timeouts.Ready, Disrupts: KubeletRestart(s, m),
	}
	return OnHost(s, m, base,
		func(_ context.Context, f *host.Progress) (bool, error) {
			return len(s.Facts.APIServers()) <= 1 || f.Jobs[host.Upgrade] == host.Running, nil
		},
		func(ctx context.Context, _ host.Host, _ *host.Progress) error { return RestartKubeletOnPeer(ctx, s, m) })
}

// RestartKubeletOnPeer restarts the kubelet with a peer's API server, or with its own if there is no peer.
func RestartKubeletOnPeer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	server, err := OtherAPIServer(ctx, s, m)
	if err != nil {
		return err
	}
	if server != "" {
		if err := overrideCleanup.Add(ctx, m.Name); err != nil {
			return err
		}
		engine.Logf(ctx, "the kubelet temporarily uses %s", server)
	}
	return s.Host(m).RestartKubelet(ctx, server)
}

// KeepKubeletOnPeer repeats PointKubeletAtPeer if a reboot has undone it. The machine's own API server may still be
// stopped, and a kubelet that has reached no API server since it started never replaces a static pod.
func KeepKubeletOnPeer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if !overrideCleanup.IsPending(ctx, m.Name) {
		return nil
	}
	if now, err := s.Host(m).ProbeProgress(ctx); err != nil || now.APIOverride {
		return err
	}
	engine.Logf(ctx, "the kubelet on %s no longer uses another API server, and its own may be stopped", m.Name)
	if err := RestartKubeletOnPeer(ctx, s, m); err != nil || !s.Facts.HasStackedMember(m) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	_ = AwaitEtcdProbed(s, m).Do(ctx) // an etcd that is broken never gets there, and is about to be replaced
	return nil
}

// AwaitEtcdProbed waits until a kubelet that has just restarted probes the machine's etcd. If the manifest changes any
// sooner, the kubelet may still be waiting for the old pod's volumes, and does so for two minutes before it stops it.
func AwaitEtcdProbed(s *cluster.Survey, m *cluster.Machine) engine.Step {
	step := Wait(s, "adopted", "Wait for etcd's probes", func(ctx context.Context) error {
		now, err := s.Host(m).ProbeState(ctx)
		if err != nil {
			return err
		}
		read := containerReader(s, m)
		return WaitForKubelet(ctx, s, m, "the kubelet on "+m.Name+" to probe etcd", func(ctx context.Context) error {
			containers, err := read(ctx, map[string]string{kubeadm.Etcd: now.Etcd().Image})
			if err == nil && !containers[0].Ready {
				return engine.NotYet("the kubelet does not report etcd as ready yet")
			}
			return err
		})
	})
	step.Skippable = true
	return step
}

// PointKubeletBack gives the kubelet its own API server back.
func PointKubeletBack(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "end-detour", Title: "Restore kubelet's API server", Timeout: s.Timeouts.Ready}
	return OnHost(s, m, base,
		func(_ context.Context, f *host.Progress) (bool, error) { return !f.APIOverride, nil },
		func(ctx context.Context, h host.Host, _ *host.Progress) error {
			if err := h.RestartKubelet(ctx, ""); err != nil {
				return err
			}
			overrideCleanup.Drop(ctx, m.Name)
			return WaitUntilSettled(ctx, s, m, Settling{SameKubelet: true})
		})
}

var overrideCleanup = DefineCleanup(Cleanup{
	Kind: "detour", Title: "Point the kubelet on %s back at its own API server", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		h := s.Host(s.Facts.Machines[name])
		if f, err := h.ProbeProgress(ctx); err != nil || !f.APIOverride {
			return err
		}
		return h.RestartKubelet(ctx, "")
	},
	Remains: HostShows(func(f *host.Progress) bool { return f.APIOverride }),
})

// AwaitControllers waits until a control plane runs its controller manager and its scheduler.
func AwaitControllers(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	return WaitForKubelet(ctx, s, m, "the controllers on "+m.Name+" to start", func(ctx context.Context) error {
		for _, component := range []string{kubeadm.ControllerManager, kubeadm.Scheduler} {
			if running, err := s.Host(m).Processes(ctx, component); err != nil || len(running) == 0 {
				return cmp.Or(err, engine.NotYet("%s has not started yet", component))
			}
		}
		return nil
	})
}
