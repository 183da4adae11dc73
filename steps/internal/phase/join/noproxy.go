package join

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// runtimeProxy is the HTTP proxy for a joining host's containerd: the configuration's, or else a control plane's.
func runtimeProxy(f *cluster.Facts, m *cluster.Machine) host.Proxy {
	var peers host.Proxy
	if controlPlanes := f.APIServers(); len(controlPlanes) > 0 {
		peers, _ = prepare.RuntimeProxy(controlPlanes[0].Facts)
	}
	p := cluster.DownloadProxy(f.Config)
	if !p.IsSet() {
		p = peers
	}
	p.Exempt = lists.Distinct(slices.Concat(noProxy(f, m), peers.Exempt))
	return p
}

// noProxy lists all of the cluster that a machine may talk to. Workers do not talk to each other's
// hosts by HTTP, so they are not in each other's lists, and a new worker changes only the control planes'.
func noProxy(f *cluster.Facts, m *cluster.Machine) []string {
	list := []string{f.Endpoint()}
	for _, h := range f.Config.Hosts {
		if other := (&cluster.Machine{Host: h}); Exempted(f, other, m) {
			list = append(list, f.Aliases(other)...)
		}
	}
	network := f.Kubeadm.Network()
	list = slices.Concat(list, f.Aliases(m), f.Config.Proxy.NoProxy, cluster.Loopback, network.Subnets)
	return lists.Distinct(append(list, "svc", "svc."+network.Domain))
}

// Exempted reports whether a machine belongs in another's no_proxy.
func Exempted(f *cluster.Facts, m, on *cluster.Machine) bool {
	listsWorkers := on.Is(config.ControlPlane) && !f.Config.Proxy.ExcludeWorkers
	return m.Is(config.ControlPlane) || m.Is(config.Etcd) || listsWorkers
}

// Proxied reports whether the control planes pull their images through a proxy.
func Proxied(f *cluster.Facts) bool {
	return slices.ContainsFunc(f.APIServers(), func(m *cluster.Machine) bool {
		proxy, _ := prepare.RuntimeProxy(m.Facts)
		return proxy.IsSet()
	})
}

// UpdateNoProxy brings a machine's no_proxy up to date. It restarts nothing: containerd reads it at its next start.
func UpdateNoProxy(s *cluster.Survey, m *cluster.Machine, edit func(*host.Facts) []prepare.File) engine.Step {
	base := engine.Step{ID: "no-proxy", Title: "Update no_proxy", Timeout: s.Timeouts.Step, Skippable: true}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return edit(f) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if err := writeFiles(ctx, h, edit(f)); err != nil {
				return err
			}
			return h.Tune(ctx, "units")
		})
}
