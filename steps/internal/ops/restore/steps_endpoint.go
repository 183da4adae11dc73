package restore

import (
	"cmp"
	"context"
	"maps"
	"net"
	"path"
	"slices"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// changesControlPlanes reports whether any is lost or rebuilt.
func (r *Facts) changesControlPlanes() bool {
	return len(r.Record.ControlPlanes)+len(r.rebuiltServers()) > 0
}

func (r *Facts) rebuiltServers() []*cluster.Machine {
	return lists.Filter(r.Servers, func(m *cluster.Machine) bool { return slices.Contains(r.Record.Rebuilt, m.Name) })
}

// tellBalancer removes first, since a new host may have a lost one's name.
func (r *Facts) tellBalancer(e *op.Env) func(*cluster.Survey) engine.Step {
	hook := config.Hook{Run: e.Config.Hooks.Balancer}
	return func(s *cluster.Survey) engine.Step {
		tell := func(ctx context.Context, action string, m *cluster.Machine, backend string) error {
			variables := append([]string{"KWIZ_ACTION=" + action, "KWIZ_BACKEND=" + backend}, e.HookVariables...)
			return step.Hook(s, "balancer", hook, m, variables).Do(ctx)
		}
		return engine.Step{
			ID: "balancer", Title: "Load balancer hook: " + redact.Program(hook.Run),
			Timeout: s.Timeouts.Hook, Skippable: true,
			Do: func(ctx context.Context) error {
				_, port, _ := net.SplitHostPort(r.apiAddress(r.Servers[0]))
				for _, lost := range r.Record.ControlPlanes {
					old := new(cluster.Machine)
					old.Name, old.Address = cmp.Or(lost.Name, lost.Address), lost.Address
					old.Roles = []config.Role{config.ControlPlane}
					if err := tell(ctx, "remove", old, net.JoinHostPort(lost.Address, port)); err != nil {
						return err
					}
				}
				for _, m := range r.rebuiltServers() {
					if err := tell(ctx, "add", m, r.apiAddress(m)); err != nil {
						return err
					}
				}
				return nil
			},
		}
	}
}

// awaitEndpoint comes before any node is sent there.
func (r *Facts) awaitEndpoint(s *cluster.Survey) engine.Step {
	address := r.Record.Endpoint
	return engine.Step{
		ID: "reach", Title: "Wait for " + address, Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			server := kube.Server{Name: r.Servers[0].Name, Address: address, Dial: s.Host(r.Servers[0]).Dial}
			answers := func(ctx context.Context) error {
				return engine.Retryable(s.API.Answers(ctx, server, hostOf(address)))
			}
			return engine.WithFix(engine.Await(ctx, "an API server at "+address, answers),
				"Point "+address+" at the control planes, and run `kwiz resume`. "+
					"Or run `kwiz recover --endpoint HOST`.")
		},
	}
}

// repoint restarts the kubelet, which leaves the pods running. It awaits no heartbeat, since the Node may be missing.
func (r *Facts) repoint(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "kubeconfigs", Title: "Update kubeconfigs", Timeout: s.Timeouts.Step, Skippable: true}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return len(r.outdated(f)) == 0, nil },
		func(ctx context.Context, h host.Host, f *host.State) error {
			return h.Repoint(ctx, r.outdated(f), "https://"+r.Record.Endpoint)
		})
}

// hasLocalProxy reports whether a node may list control planes that have changed, as kubespray's nginx does.
func (r *Facts) hasLocalProxy(m *cluster.Machine) bool {
	return r.changesControlPlanes() && slices.ContainsFunc(slices.Collect(maps.Keys(m.Files)), func(file string) bool {
		_, isProxy := localproxy.InManifest(m.Files[file])
		return path.Dir(file) == host.Manifests && isProxy
	})
}

func (r *Facts) updateLocalProxy(s *cluster.Survey, m *cluster.Machine) engine.Step {
	var want localproxy.Proxy
	isLost := func(name string) bool { return slices.Contains(r.Record.Lost, name) }
	isControlPlane := func(name string) bool {
		hasName := func(m *cluster.Machine) bool { return s.Facts.Identity(m).Is(name) }
		return isLost(name) || slices.ContainsFunc(r.Servers, hasName)
	}
	base := engine.Step{ID: "api-servers", Title: "Update the API server list", Timeout: s.Timeouts.Step}
	base.Skippable = true
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			own, err := join.FindLocalProxy(ctx, s.Host(m), f, s.Facts, isControlPlane)
			if own == nil {
				return err == nil, err
			}
			want = *own
			for _, server := range r.Servers {
				address := hostOf(r.apiAddress(server))
				if !want.Lists(func(h string) bool { return h == address || h == server.Name }) {
					want, _ = want.With(localproxy.Server{Name: server.Name, Host: address})
				}
			}
			want, _, err = want.Without(isLost)
			return err == nil && want.Text == own.Text, err
		},
		func(ctx context.Context, h host.Host, _ *host.State) error { return h.ReloadProxy(ctx, want) })
}

// exemptions are the files in which a host's no_proxy lacks a control plane that was rebuilt.
func (r *Facts) exemptions(f *host.Facts) []prepare.File {
	var added []string
	for _, m := range r.rebuiltServers() {
		added = append(added, hostOf(r.apiAddress(m)), m.Name)
	}
	return prepare.Reexempt(f, added, nil)
}

func (r *Facts) lacksExemptions(m *cluster.Machine) bool {
	return len(r.rebuiltServers()) > 0 && r.exemptions(m.Facts) != nil
}

func (r *Facts) updateNoProxy(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return join.UpdateNoProxy(s, m, r.exemptions)
}
