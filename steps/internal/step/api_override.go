package step

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// A control plane's kubelet talks to its own API server, and that to its own etcd. While the kubelet replaces either,
// its calls hang, and with them the start of the replacement. So kwiz overrides its API server with a peer's.

// OverrideAPI sends the machine's kubelet on a detour, until EndDetour or the end of the run.
func OverrideAPI(s *cluster.Survey, m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "detour", Title: "Point the kubelet at a peer", Timeout: s.Timeouts.Ready, Disrupts: KubeletRestart(s, m)}
	return OnHost(s, m, step,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return len(s.Facts.APIServers()) == 1 || f.Jobs[host.Upgrade] == host.Running || f.Jobs[host.UpgradeEtcd] == host.Running, nil
		},
		func(ctx context.Context, _ host.Host, _ *host.Facts) error {
			_, err := SetAPIOverride(ctx, s, m)
			return err
		})
}

// SetAPIOverride restarts the kubelet on a detour, if there is another control plane.
func SetAPIOverride(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (detoured bool, err error) {
	server, err := OtherAPIServer(ctx, s, m)
	if server == "" {
		return false, err
	}
	if err := overrideCleanup.Add(ctx, m.Name); err != nil {
		return false, err
	}
	engine.Logf(ctx, "the kubelet talks to %s for the time being", server)
	return true, s.Host(m).RestartKubelet(ctx, server)
}

// AwaitEtcdProbed waits until a kubelet that has just restarted probes the machine's etcd. One whose manifest changes
// any sooner may still be waiting for the old pod's volumes, and does so for two minutes before it stops that pod.
func AwaitEtcdProbed(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "adopted", Title: "Wait until the kubelet tends etcd", Timeout: s.Timeouts.Ready, Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			return WaitForKubelet(ctx, s, m, m.Name+"'s kubelet to probe etcd", func(ctx context.Context) error {
				containers, err := s.API.StaticContainers(ctx, m.Name, map[string]string{kubeadm.Etcd: m.Etcd().Image})
				if err == nil && !containers[0].Ready {
					return engine.NotYet("it has yet to find it ready")
				}
				return err
			})
		},
	}
}

// RestoreAPI gives the kubelet its own API server back.
func RestoreAPI(s *cluster.Survey, m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "end-detour", Title: "Point the kubelet back", Timeout: s.Timeouts.Ready}
	return OnHost(s, m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return !f.APIOverride, nil },
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			if err := h.RestartKubelet(ctx, ""); err != nil {
				return err
			}
			overrideCleanup.Drop(ctx, m.Name)
			return WaitUntilSettled(ctx, s, m, Settling{SameKubelet: true})
		})
}

func clearAPIOverride(ctx context.Context, s *cluster.Survey, name string) error {
	m := s.Facts.Machines[name]
	if f, err := s.Host(m).Probe(ctx); err != nil || !f.APIOverride {
		return err
	}
	return s.Host(m).RestartKubelet(ctx, "")
}

var overrideCleanup = DefineCleanup(Cleanup{
	Kind: "detour", Title: "Point %s's kubelet back at its own API server", OnHost: true,
	Undo: clearAPIOverride, Remains: HostShows(func(f *host.Facts) bool { return f.APIOverride }),
})
