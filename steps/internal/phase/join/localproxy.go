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

// rootKubeconfig is a copy of admin.conf, which kubespray leaves on each control plane.
const rootKubeconfig = "/root/.kube/config"

// loopbacks lists the template node's kubeconfigs that reach the API on loopback, and that do not in these facts of m.
// The kubelet's comes last.
func (j *Facts) loopbacks(m *cluster.Machine, facts *host.State) (wanted []host.Reference) {
	files := []string{host.KubeletConf}
	if m.Is(config.ControlPlane) {
		files = []string{
			host.AdminConf, rootKubeconfig, "/etc/kubernetes/controller-manager.conf", "/etc/kubernetes/scheduler.conf",
			host.KubeletConf,
		}
	} else if j.TemplateProxy(m) == nil {
		return nil
	}
	for _, file := range files {
		like := serverOf(&j.Template(m).State, file)
		own := serverOf(facts, file)
		done := cluster.IsLoopback(own) || file == rootKubeconfig && own != "" // that one may be the operator's
		if cluster.IsLoopback(like) && !done {
			wanted = append(wanted, host.Reference{Server: like, File: file})
		}
	}
	return wanted
}

// serverOf is the server that one of a host's kubeconfigs names, if the facts are known and it has that file.
func serverOf(facts *host.State, file string) string {
	if facts == nil {
		return ""
	}
	if at := slices.IndexFunc(facts.References, func(r host.Reference) bool { return r.File == file }); at >= 0 {
		return facts.References[at].Server
	}
	return ""
}

// LacksLoopback reports whether m is to reach the API on its own host, as its template does, and does not yet.
func (j *Facts) LacksLoopback(m *cluster.Machine) bool {
	return len(j.loopbacks(m, nil)) > 0 && (!j.Cluster.Joined(m) || len(j.loopbacks(m, &m.State)) > 0)
}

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
	maps.Copy(j.LocalProxies, cluster.ReadOrMarkUnreadable(ctx, s, unread, proxyReader(s)))
}

func proxyReader(s *cluster.Survey) cluster.Reader[*localproxy.Proxy] {
	return func(ctx context.Context, m *cluster.Machine) (*localproxy.Proxy, error) {
		return readLocalProxy(ctx, s.Host(m), &m.State, s.Facts)
	}
}

// LacksProxy reports whether a worker is to get a local proxy like its template's.
func (j *Facts) LacksProxy(m *cluster.Machine) bool {
	wanted := !m.Is(config.ControlPlane) && j.TemplateProxy(m) != nil
	return wanted && (j.LocalProxies[m.Name] == nil || !j.Cluster.Joined(m))
}

// readLocalProxy finds the host's static pod that lists the cluster's API servers, or returns nil.
func readLocalProxy(ctx context.Context, h host.Host, f *host.State, of *cluster.Facts) (*localproxy.Proxy, error) {
	isControlPlane := func(name string) bool {
		return slices.ContainsFunc(of.Nodes, func(n kube.Node) bool {
			return n.ControlPlane && etcdconf.Identity{Name: n.Name, Addresses: n.Addresses}.Is(name)
		})
	}
	return FindLocalProxy(ctx, h, f, of, isControlPlane)
}

// FindLocalProxy finds the host's static pod that lists a control plane's API server, or returns nil.
func FindLocalProxy(ctx context.Context, h host.Host, f *host.State, of *cluster.Facts,
	isControlPlane func(string) bool,
) (*localproxy.Proxy, error) {
	for _, manifest := range slices.Sorted(maps.Keys(f.Files)) {
		if path.Dir(manifest) != host.Manifests {
			continue
		}
		if pod, isProxy := localproxy.InManifest(f.Files[manifest]); isProxy {
			files, err := h.Read(ctx, pod.File)
			if err != nil {
				return nil, err
			}
			port := of.APIServers()[0].APIServer().Port()
			p := localproxy.Proxy{Pod: pod, Manifest: manifest, Text: string(files[pod.File]), Port: port}
			if p.Lists(isControlPlane) {
				return &p, nil
			}
		}
	}
	return nil, nil
}

// UpdateProxy adds the joining control planes to a proxy, and takes the leaving ones out. It also returns the diff.
func UpdateProxy(f *cluster.Facts, p localproxy.Proxy, t cluster.ControlPlaneChanges,
) (localproxy.Proxy, []string, error) {
	var diff []string
	// A host's other addresses do not count: a floating one moves to another host.
	identity := func(m *cluster.Machine) etcdconf.Identity {
		return etcdconf.Identity{Name: m.Name, Addresses: f.Aliases(m)}
	}
	for _, m := range t.Joining {
		if !p.Lists(identity(m).Is) && m.Address != "" {
			var added string
			p, added = p.With(localproxy.Server{Name: m.Name, Host: f.Aliases(m)[0]})
			diff = append(diff, "+"+added)
		}
	}
	for _, m := range t.Leaving {
		advertised := m.APIServer().Flag("advertise-address")
		without, dropped, err := p.Without(func(name string) bool { return identity(m).Is(name) || name == advertised })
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

// AddLocalProxy gives a joined worker its template node's proxy, with the control planes that joined in this run.
func AddLocalProxy(s *cluster.Survey, j *Facts, m *cluster.Machine, joining []*cluster.Machine) engine.Step {
	title := fmt.Sprintf("Add %s as on %s", j.TemplateProxy(m).Program, j.Template(m).Name)
	return step.OnHost(s, m, engine.Step{ID: "local-proxy", Title: title, Timeout: s.Timeouts.Step},
		func(ctx context.Context, f *host.State) (bool, error) {
			own, err := readLocalProxy(ctx, s.Host(m), f, s.Facts)
			return own != nil, err
		},
		func(ctx context.Context, h host.Host, _ *host.State) error {
			files := j.LocalProxyFiles(m, joining)
			if err := copyNamedFiles(ctx, s, j.Template(m), m, files[:1]); err != nil {
				return err
			}
			return writeFiles(ctx, h, files)
		})
}

// LocalProxyFiles are those that AddLocalProxy writes, in its order.
func (j *Facts) LocalProxyFiles(m *cluster.Machine, joining []*cluster.Machine) []prepare.File {
	like := j.Template(m)
	added := cluster.ControlPlaneChanges{Joining: joining}
	p, diff, _ := UpdateProxy(j.Cluster, *j.TemplateProxy(m), added) // adding cannot fail
	own, shown := readdressing(j.Cluster, like, m), []string{"+as on " + like.Name}
	settings, manifest := own.Text(p.Text), own.Text(string(like.Files[p.Manifest]))
	return []prepare.File{
		{Path: p.File, File: host.File{Content: []byte(settings), Mode: 0o644}, Shown: append(shown, diff...)},
		{Path: p.Manifest, File: host.File{Content: []byte(manifest), Mode: 0o600}, Shown: shown},
	}
}

// PointKubeconfigsAtLoopback does as the template node has it, once the API answers on the joined node's loopback.
func PointKubeconfigsAtLoopback(s *cluster.Survey, j *Facts, m *cluster.Machine) engine.Step {
	base := engine.Step{
		ID: "loopback", Title: "Use the API on localhost", Timeout: s.Timeouts.Ready, Skippable: true,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.State) (bool, error) { return len(j.loopbacks(m, f)) == 0, nil },
		func(ctx context.Context, _ host.Host, f *host.State) error {
			for _, wanted := range j.loopbacks(m, f) {
				if err := pointAtLoopback(ctx, s, m, f, wanted); err != nil {
					return err
				}
			}
			if m.Is(config.ControlPlane) { // its controller manager and its scheduler have been restarted
				return awaitRestarts(ctx, s, m)
			}
			return nil
		})
}

func pointAtLoopback(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.State, wanted host.Reference,
) error {
	h, address := s.Host(m), strings.TrimPrefix(wanted.Server, "https://")
	server := kube.Server{Name: m.Name, Address: address, Dial: h.Dial}
	answers := func(ctx context.Context) error { return engine.Retryable(s.API.Certified(ctx, server)) }
	if err := step.WaitForKubelet(ctx, s, m, "the API at "+address+" on "+m.Name, answers); err != nil {
		return err
	}
	if wanted.File == rootKubeconfig {
		if exists, err := h.Exists(ctx, rootKubeconfig); exists || err != nil {
			return err
		}
		admin := strings.ReplaceAll(string(f.Files[host.AdminConf]), serverOf(f, host.AdminConf), wanted.Server)
		return h.Place(ctx, rootKubeconfig, []byte(admin),
			host.Access{"root:root:700", "root:root:700", "root:root:600"})
	}
	now := host.Reference{Server: serverOf(f, wanted.File), File: wanted.File}
	return step.RepointKubeconfigs(ctx, s, m, f, []host.Reference{now}, address)
}

// awaitRestarts waits until a control plane runs its controller manager and its scheduler, and all is healthy.
func awaitRestarts(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if err := step.AwaitControllers(ctx, s, m); err != nil {
		return err
	}
	return step.WaitUntilSettled(ctx, s, m, step.Settling{})
}

// UpdateLocalProxy has the machine's local proxy send requests to the joining control planes, and not to the leaving.
func UpdateLocalProxy(s *cluster.Survey, m *cluster.Machine, t cluster.ControlPlaneChanges) engine.Step {
	var want localproxy.Proxy
	var diff []string
	base := engine.Step{
		ID: "api-servers", Title: "Update the API server list", Timeout: s.Timeouts.Step, Skippable: true,
	}
	return step.OnHost(s, m, base,
		func(ctx context.Context, f *host.State) (bool, error) {
			own, err := readLocalProxy(ctx, s.Host(m), f, s.Facts)
			if own == nil {
				return err == nil, err
			}
			want, diff, err = UpdateProxy(s.Facts, *own, t)
			return diff == nil && err == nil, engine.WithFix(err,
				"Add the remaining control planes to the local proxy's configuration file.")
		},
		func(ctx context.Context, h host.Host, _ *host.State) error {
			engine.Logf(ctx, "%s: %s", want.File, strings.Join(diff, " "))
			return engine.WithFix(h.ReloadProxy(ctx, want),
				"Check the local proxy on "+m.Name+" with `crictl ps -a` and `crictl logs`.")
		})
}
