package join

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
)

// readProxiedNodes asks the API which nodes may have a local proxy. It connects to no host.
func (j *Facts) readProxiedNodes(ctx context.Context, s *cluster.Survey) (err error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	if j.LocalProxies == nil {
		j.LocalProxies = map[string]*localproxy.Proxy{}
	}
	if j.ProxiedNodes, err = s.API.ProxiedNodes(ctx); err != nil {
		return err
	}
	kubeconfig, err := s.API.ReadIfAny(ctx, kube.ProxyConfig)
	j.KubeProxyIsLocal = cluster.IsLoopback(kube.ServerIn(kubeconfig))
	return err
}

// readLocalProxies adds the named hosts to the survey, and reads the local proxy of each.
func (j *Facts) readLocalProxies(ctx context.Context, s *cluster.Survey, names ...string) {
	s.ReadHosts(ctx, s.Facts.Config.Named(names...))
	unread := lists.Filter(s.Facts.Named(names...), func(m *cluster.Machine) bool {
		return !m.Foreign && j.LocalProxies[m.Name] == nil
	})
	maps.Copy(j.LocalProxies, cluster.ReadOrLose(ctx, s, unread, proxyReader(s)))
}

func proxyReader(s *cluster.Survey) cluster.Reader[*localproxy.Proxy] {
	return func(ctx context.Context, m *cluster.Machine) (*localproxy.Proxy, error) {
		return readLocalProxy(ctx, s, m, m.Facts)
	}
}

// LacksProxy reports whether a worker is to get a local proxy like its template's.
func (j *Facts) LacksProxy(m *cluster.Machine) bool {
	wanted := !m.Is(config.ControlPlane) && j.TemplateProxy(m) != nil
	return wanted && (j.LocalProxies[m.Name] == nil || !j.Cluster.Joined(m))
}

// readLocalProxy finds the static pod of a machine with these facts that lists this cluster's API servers, if it has one.
func readLocalProxy(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.Facts) (*localproxy.Proxy, error) {
	isControlPlane := func(name string) bool {
		return slices.ContainsFunc(s.Facts.Nodes, func(n kube.Node) bool {
			return n.ControlPlane && etcdconf.Identity{Name: n.Name, Addresses: n.Addresses}.Is(name)
		})
	}
	for _, manifest := range slices.Sorted(maps.Keys(f.Files)) {
		if path.Dir(manifest) != host.Manifests {
			continue
		}
		if pod, is := localproxy.InManifest(f.Files[manifest]); is {
			files, err := s.Host(m).Read(ctx, pod.File)
			p := localproxy.Proxy{Pod: pod, Manifest: manifest, Text: string(files[pod.File]), Port: s.Facts.APIServers()[0].APIServer().Port()}
			if err != nil {
				return nil, err
			} else if p.Lists(isControlPlane) {
				return &p, nil
			}
		}
	}
	return nil, nil
}

// UpdateProxy gives a proxy the joining control planes, and takes the leaving ones out. The lines that change come after + or -.
func UpdateProxy(f *cluster.Facts, p localproxy.Proxy, joining, leaving []*cluster.Machine) (_ localproxy.Proxy, diff []string, _ error) {
	is := func(m *cluster.Machine) func(string) bool {
		// Not its other addresses: a floating one moves on.
		return etcdconf.Identity{Name: m.Name, Addresses: f.Aliases(m)}.Is
	}
	for _, m := range joining {
		if !p.Lists(is(m)) && m.Address != "" {
			var added string
			p, added = p.With(localproxy.Server{Name: m.Name, Host: f.Aliases(m)[0]})
			diff = append(diff, "+"+added)
		}
	}
	for _, m := range leaving {
		without, dropped, err := p.Without(func(name string) bool { return is(m)(name) || name == m.APIServer().Flag("advertise-address") })
		if err != nil {
			return p, nil, fmt.Errorf("%s without %s: %w", p.File, m.Name, err)
		}
		p = without
		for _, line := range dropped {
			diff = append(diff, "-"+line)
		}
	}
	return p, diff, nil
}

// AddLocalProxy gives a worker that has joined its pattern's, which also lists the control planes that joined just before.
func AddLocalProxy(s *cluster.Survey, j *Facts, m *cluster.Machine, joining []*cluster.Machine) engine.Step {
	like := j.Template(m)
	base := engine.Step{ID: "local-proxy", Title: "Add " + string(j.TemplateProxy(m).Program) + " as on " + like.Name, Timeout: s.Timeouts.Step}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			own, err := readLocalProxy(ctx, s, m, f)
			return own != nil, err
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			return writeFiles(ctx, h, j.LocalProxyFiles(m, joining))
		})
}

// LocalProxyFiles are those that AddLocalProxy writes, in its order.
func (j *Facts) LocalProxyFiles(m *cluster.Machine, joining []*cluster.Machine) []prepare.File {
	like := j.Template(m)
	p, diff, _ := UpdateProxy(j.Cluster, *j.TemplateProxy(m), joining, nil) // only a removal can fail
	own, shown := readdressing(j.Cluster, like, m), []string{"+as on " + like.Name}
	return []prepare.File{
		{Path: p.File, File: host.File{Content: []byte(own.Text(p.Text)), Mode: 0o644}, Shown: append(shown, diff...)},
		{Path: p.Manifest, File: host.File{Content: []byte(own.Text(string(like.Files[p.Manifest]))), Mode: 0o600}, Shown: shown},
	}
}

// UseLoopback has a node that has joined reach the API on its own host, as its pattern does, once that works.
func UseLoopback(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "loopback", Title: "Reach the API on its own host", Timeout: s.Timeouts.Ready, Skippable: true}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Facts) (bool, error) { return j.loopbacks(m, f) == nil, nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			for _, wanted := range j.loopbacks(m, f) {
				server := kube.Server{Name: m.Name, Address: strings.TrimPrefix(wanted.Server, "https://"), Dial: h.Dial}
				if err := step.WaitForKubelet(ctx, s, m, "the API at "+server.Address+" on "+m.Name, func(ctx context.Context) error {
					return engine.Retryable(s.API.Certified(ctx, server))
				}); err != nil {
					return err
				}
				now := host.Reference{Server: kube.ServerIn(f.Files[wanted.File]), File: wanted.File}
				if err := step.RepointKubeconfigs(ctx, s, m, f, []host.Reference{now}, server.Address); err != nil {
					return err
				}
			}
			return nil
		})
}

// UpdateLocalProxy has the machine's local proxy send requests to the joining control planes, and not to the leaving.
func UpdateLocalProxy(s *cluster.Survey, m *cluster.Machine, t cluster.Turnover) engine.Step {
	var (
		want localproxy.Proxy
		diff []string
	)
	base := engine.Step{ID: "api-servers", Title: "Update its list of API servers", Timeout: s.Timeouts.Step, Skippable: true}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.Facts) (bool, error) {
			own, err := readLocalProxy(ctx, s, m, f)
			if own == nil {
				return err == nil, err
			}
			want, diff, err = UpdateProxy(s.Facts, *own, t.Joining, t.Leaving)
			return diff == nil && err == nil, engine.WithFix(err, "Add the control planes that stay to that file.")
		},
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			engine.Logf(ctx, "%s: %s", want.File, strings.Join(diff, " "))
			return engine.WithFix(h.ReloadProxy(ctx, want), "See the proxy's log under /var/log/pods on "+m.Name+".")
		})
}
