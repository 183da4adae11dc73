package act

import (
	"context"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// A control plane's kubelet talks to its own API server, and that to its own
// etcd. While it replaces either, its calls hang, and with them the start of the
// replacement. On a detour it talks to another control plane's API server instead.

func owedDetourEnd(m *cluster.Machine) event.Cleanup {
	return event.Cleanup{Kind: detourDebt, Object: m.Name, Title: "Point " + m.Name + "'s kubelet back at its own API server"}
}

// StartDetour sends the machine's kubelet on a detour, until EndDetour or the end of the run.
func (a Actor) StartDetour(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "detour", Title: "Point the kubelet at a peer", Timeout: a.Config.Timeouts.Ready, Disrupts: a.kubeletRestart(m)}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) {
			return len(a.ControlPlanes()) == 1 || f.Jobs[host.Upgrade] == host.Running || f.Jobs[host.UpgradeEtcd] == host.Running, nil
		},
		func(ctx context.Context, _ host.Host, _ *host.Facts) error {
			_, err := a.startDetour(ctx, m)
			return err
		})
}

// startDetour restarts the kubelet on a detour, if there is another control plane.
func (a Actor) startDetour(ctx context.Context, m *cluster.Machine) (detoured bool, err error) {
	server, err := a.otherAPIServer(ctx, m)
	if server == "" {
		return false, err
	}
	if err := engine.AddCleanup(ctx, owedDetourEnd(m)); err != nil {
		return false, err
	}
	engine.Logf(ctx, "the kubelet talks to %s for the time being", server)
	return true, a.Host(m).RestartKubelet(ctx, server)
}

// AwaitAdoption waits until a kubelet that has just restarted probes the machine's etcd. One whose manifest changes
// any sooner may still be waiting for the old pod's volumes, and does so for two minutes before it stops that pod.
func (a Actor) AwaitAdoption(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "adopted", Title: "Wait until the kubelet tends etcd", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			return a.awaitKubelet(ctx, m, m.Name+"'s kubelet to probe etcd", func(ctx context.Context) error {
				containers, err := a.API.StaticContainers(ctx, m.Name, map[string]string{kubeadm.Etcd: m.Etcd().Image})
				if err == nil && !containers[0].Ready {
					return engine.NotYet("it has yet to find it ready")
				}
				return err
			})
		},
	}
}

// otherAPIServer is the URL of a ready API server on another control plane, or empty if there is no other.
func (a Actor) otherAPIServer(ctx context.Context, m *cluster.Machine) (url string, err error) {
	for _, peer := range a.ControlPlanes() {
		if peer == m {
			continue
		}
		server := a.Server(peer, peer.Facts)
		if err = a.API.Ready(ctx, server); err == nil {
			return "https://" + server.Address, nil
		}
		err = engine.NotYet("no other API server is ready; %s: %v", peer.Name, err)
	}
	return "", err
}

// EndDetour gives the kubelet its own API server back.
func (a Actor) EndDetour(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "end-detour", Title: "Point the kubelet back", Timeout: a.Config.Timeouts.Ready}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return !f.APIOverride, nil },
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			if err := h.RestartKubelet(ctx, ""); err != nil {
				return err
			}
			engine.DropCleanup(ctx, owedDetourEnd(m))
			return a.awaitSettled(ctx, m, settling{sameKubelet: true})
		})
}

func (a Actor) endDetour(ctx context.Context, m *cluster.Machine) error {
	if f, err := a.Host(m).Probe(ctx); err != nil || !f.APIOverride {
		return err
	}
	return a.Host(m).RestartKubelet(ctx, "")
}
