package act

import (
	"cmp"
	"context"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/prepare"
)

// AddLocalProxy gives a worker that has joined its pattern's, which also lists the control planes that joined just before.
func (a Actor) AddLocalProxy(m *cluster.Machine, joining []*cluster.Machine) engine.Step {
	like := a.Pattern(m)
	step := engine.Step{ID: "local-proxy", Title: "Add " + string(like.LocalProxy.Program) + " as on " + like.Name, Timeout: a.Config.Timeouts.Step}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			own, err := a.ReadLocalProxy(ctx, m, f)
			return own != nil, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			return put(ctx, h, a.LocalProxyFiles(m, joining))
		})
}

// LocalProxyFiles are those that AddLocalProxy writes, in its order.
func (a Actor) LocalProxyFiles(m *cluster.Machine, joining []*cluster.Machine) []prepare.File {
	like := a.Pattern(m)
	p, diff, _ := a.Relist(*like.LocalProxy, joining, nil) // only a removal can fail
	own, shown := a.Readdressing(like, m), []string{"+as on " + like.Name}
	return []prepare.File{
		{Path: p.File, File: host.File{Content: []byte(own.Text(p.Text)), Mode: 0o644}, Shown: append(shown, diff...)},
		{Path: p.Manifest, File: host.File{Content: []byte(own.Text(string(like.Files[p.Manifest]))), Mode: 0o600}, Shown: shown},
	}
}

// UseLoopback has a node that has joined reach the API on its own host, as its pattern does, once that works.
func (a Actor) UseLoopback(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "loopback", Title: "Reach the API on its own host", Timeout: a.Config.Timeouts.Ready, Skippable: true}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return a.Loopbacks(m, f) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			for _, wanted := range a.Loopbacks(m, f) {
				server := kube.Server{Name: m.Name, Address: strings.TrimPrefix(wanted.Server, "https://"), Dial: h.Dial}
				if err := a.awaitKubelet(ctx, m, "the API at "+server.Address+" on "+m.Name, func(ctx context.Context) error {
					return engine.Retryable(a.API.Certified(ctx, server))
				}); err != nil {
					return err
				}
				now := host.Reference{Server: kube.ServerIn(f.Files[wanted.File]), File: wanted.File}
				if err := a.repoint(ctx, m, f, []host.Reference{now}, server.Address); err != nil {
					return err
				}
			}
			return nil
		})
}

// RelistAPIServers has the machine's local proxy send requests to the joining control planes, and not to the leaving.
func (a Actor) RelistAPIServers(m *cluster.Machine, t cluster.Turnover) engine.Step {
	var (
		want localproxy.Proxy
		diff []string
	)
	step := engine.Step{ID: "api-servers", Title: "Update its list of API servers", Timeout: a.Config.Timeouts.Step, Skippable: true}
	return a.onHost(m, step,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			own, err := a.ReadLocalProxy(ctx, m, f)
			if own == nil {
				return err == nil, err
			}
			want, diff, err = a.Relist(*own, t.Joining, t.Leaving)
			return diff == nil && err == nil, engine.WithFix(err, "Add the control planes that stay to that file.")
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			engine.Logf(ctx, "%s: %s", want.File, strings.Join(diff, " "))
			return engine.WithFix(h.ReloadProxy(ctx, want), "See the proxy's log under /var/log/pods on "+m.Name+".")
		})
}

// discovery is cluster-info as a newcomer can use it: it has no proxy yet to answer on loopback.
func (a Actor) discovery(ctx context.Context, m *cluster.Machine) ([]byte, error) {
	text, err := a.API.Read(ctx, kube.ClusterInfo) // afresh: this very run may have moved the endpoint
	if err != nil || !cluster.IsLoopback(kube.ServerIn(text)) {
		return text, err
	}
	server, err := a.otherAPIServer(ctx, m)
	return []byte(strings.ReplaceAll(string(text), kube.ServerIn(text), cmp.Or(server, kube.ServerIn(text)))), err
}
