package restore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/inherit"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Blank is a host that lacks the control plane or the member that the configuration gives it.
type Blank struct {
	Machine *cluster.Machine
	rebuild.Host
}

func (r *Facts) blank(m *cluster.Machine) *Blank {
	if i := slices.IndexFunc(r.Blanks, func(b *Blank) bool { return b.Machine.Name == m.Name }); i >= 0 {
		return r.Blanks[i]
	}
	return nil
}

func isHalfRebuilt(m *cluster.Machine) bool { return m.Jobs[host.Rebuild] != "" }

// findBlanks gives each blank host an old one to be like: a host that is left, or else one in the backup.
func (r *Facts) findBlanks(ctx context.Context, s *cluster.Survey) error {
	f := r.Cluster
	r.Members, r.Servers = lists.Reject(r.Members, isHalfRebuilt), lists.Reject(r.Servers, isHalfRebuilt)
	candidates := lists.Filter(f.Named(f.Config.Names()...), func(m *cluster.Machine) bool {
		return m.WasRead() && !m.Foreign && (m.Is(config.ControlPlane) || m.Is(config.Etcd))
	})
	needsControlPlane := func(m *cluster.Machine) bool {
		return m.Is(config.ControlPlane) && !slices.Contains(r.Servers, m)
	}
	needsMember := func(m *cluster.Machine) bool {
		if r.External {
			return m.Is(config.Etcd) && !slices.Contains(r.Members, m)
		}
		return needsControlPlane(m) || m.Is(config.ControlPlane) && !slices.Contains(r.Members, m)
	}
	if !slices.ContainsFunc(candidates, needsControlPlane) && !slices.ContainsFunc(candidates, needsMember) &&
		len(r.Servers) > 0 {
		return nil
	}
	groups, err := r.readTemplates(ctx, s)
	if err != nil {
		return err
	}
	isControlPlane := func(h *archive.Host) bool { return h.ControlPlane && (r.External || h.Member != nil) }
	isMember := func(h *archive.Host) bool { return h.Member != nil }
	used := map[*archive.Host]bool{}
	for _, m := range candidates {
		b := &Blank{Machine: m}
		if needsControlPlane(m) {
			b.ControlPlane = r.choose(m, groups, isControlPlane, used)
		}
		if needsMember(m) {
			if b.Etcd = b.ControlPlane; b.Etcd == nil || !isMember(b.Etcd) {
				b.Etcd = r.choose(m, groups, isMember, used)
			}
		}
		if b.ControlPlane != nil {
			r.Servers = append(r.Servers, m)
		}
		if b.Etcd != nil {
			r.Members = lists.Distinct(append(r.Members, m))
		}
		if len(b.Templates()) > 0 {
			r.Blanks = append(r.Blanks, b)
		}
	}
	return nil
}

// readTemplates returns groups of old hosts, the best first. A host that is left has the newest settings and keys.
func (r *Facts) readTemplates(ctx context.Context, s *cluster.Survey) ([][]*archive.Host, error) {
	read, problems := cluster.ReadEach(ctx, s, r.hosts(), step.BackupReader(s))
	var left, rebuilt []*archive.Host
	for _, m := range r.hosts() {
		switch h := read[m.Name]; {
		case problems[m.Name] != nil:
			return nil, fmt.Errorf("cannot read the files of %s: %w", m.Name, problems[m.Name])
		case slices.Contains(r.Record.Rebuilt, m.Name):
			rebuilt = append(rebuilt, &h)
		default:
			left = append(left, &h)
		}
	}
	saved := lists.Map(r.oldHosts(), func(h archive.Host) *archive.Host { return &h })
	all := slices.Concat(left, saved, rebuilt)
	r.Templates = lists.Map(all, func(h *archive.Host) archive.Host { return *h })
	r.External = len(all) > 0 && !slices.ContainsFunc(r.Templates, archive.Host.IsStacked)
	return [][]*archive.Host{left, saved, rebuilt}, nil
}

// choose prefers, within the first group that has any, the host's own old self, and then one that has no successor.
func (r *Facts) choose(m *cluster.Machine, groups [][]*archive.Host, suits func(*archive.Host) bool,
	used map[*archive.Host]bool,
) *archive.Host {
	rank := func(h *archive.Host) int {
		_, isListed := r.Cluster.Config.Host(h.Name)
		return slices.Index([]bool{h.Name == m.Name, !used[h] && !isListed, !used[h], true}, true)
	}
	for _, group := range groups {
		if suitable := lists.Filter(group, suits); len(suitable) > 0 {
			chosen := slices.MinFunc(suitable, func(a, b *archive.Host) int { return rank(a) - rank(b) })
			used[chosen] = true
			return chosen
		}
	}
	return nil
}

// nameBlanks reads the blank hosts' own names, and names their members.
func (r *Facts) nameBlanks(ctx context.Context, s *cluster.Survey) error {
	var taken []string
	for _, m := range r.Members {
		if b := r.blank(m); b == nil || b.Etcd == nil {
			taken = append(taken, m.Etcd().Name())
		}
	}
	for _, b := range r.Blanks {
		m := b.Machine
		names, err := s.Host(m).Stat(ctx)
		if err != nil {
			return err
		}
		b.Identity = etcdconf.Identity{Name: m.Name, Hostname: names.Hostname, FQDN: names.FQDN, Addresses: m.NodeIPs}
		if len(m.NodeIPs) == 0 {
			b.Addresses = lists.Distinct(append(lists.Filter([]string{m.Address}, m.HasAddress), m.Addresses...))
		}
		if b.MemberName = m.EtcdName; b.Etcd != nil {
			b.NameMember(taken)
			taken = append(taken, b.MemberName)
		}
	}
	return nil
}

// readProvided looks for the certificates that kwiz cannot sign: on the host, or with its old self in the backup.
func (r *Facts) readProvided(ctx context.Context, s *cluster.Survey) error {
	for _, b := range r.Blanks {
		var paths []string
		for _, pair := range r.Rebuild.Unsignable(&b.Host) {
			paths = append(paths, pair.Certificate, pair.Key)
		}
		if len(paths) == 0 {
			continue
		}
		var err error
		if b.Provided, err = s.Host(b.Machine).Read(ctx, paths...); err != nil {
			return err
		}
		for _, old := range lists.Filter(r.oldHosts(), func(old archive.Host) bool { return old.Name == b.Name }) {
			for _, path := range lists.Filter(paths, func(path string) bool { return len(b.Provided[path]) == 0 }) {
				b.Provided[path] = old.Files[path].Content
			}
		}
	}
	return nil
}

// readSetups reads what the blank hosts lack to run a kubelet.
func (r *Facts) readSetups(ctx context.Context, e *op.Env) error {
	s, f := e.Survey, r.Cluster
	r.Setup = &join.Facts{Cluster: f}
	blanks := lists.Filter(r.Blanks, (*Blank).needsKubelet)
	if len(blanks) == 0 {
		return nil
	}
	old := blanks[0].Templates()[0]
	var err error
	if f.Kubeadm, err = clusterConfigOf(old, blanks[0].version()); err != nil {
		return err
	}
	r.Setup.KubeletConfig, r.Setup.Inherited = old.Files[host.KubeletConfig].Content, map[string]inherit.Settings{}
	for _, b := range blanks {
		r.Setup.Inherited[b.Name] = inherit.Settings{Flags: rebuild.KubeletFlags(b.Templates()[0])}
	}
	r.Setup.Survivor = cmp.Or(lists.Filter(r.nodes(), func(m *cluster.Machine) bool { return r.blank(m) == nil })...)
	for _, v := range lists.Distinct(lists.Map(blanks, (*Blank).version)) {
		alike := lists.Filter(blanks, func(b *Blank) bool { return b.version() == v })
		r.Setup.Binaries.Ask(ctx, s, lists.Map(alike, (*Blank).machine), v, e.DryRun)
	}
	err = r.Setup.ReadSetups(ctx, s, lists.Map(blanks, (*Blank).machine))
	for _, b := range blanks {
		b.Machine.RoutedIPs = b.NodeIPs()
	}
	return err
}

func (b *Blank) machine() *cluster.Machine { return b.Machine }

// needsKubelet is false for a host that has its own, or whose member is to run under systemd.
func (b *Blank) needsKubelet() bool {
	hasOwn := b.Machine.RunsAPIServer() && !isHalfRebuilt(b.Machine)
	return b.ControlPlane != nil || b.Etcd.Member.Layout == string(etcdconf.StaticPod) && !hasOwn
}

// version is that of the old host's kubelet.
func (b *Blank) version() release.Version {
	old := b.Templates()[0]
	return cmp.Or(release.Reported(old.KubeletVersion), staticPod(old, kubeadm.APIServer).Version())
}

func staticPod(old *archive.Host, component string) kubeadm.StaticPod {
	return kubeadm.ParseStaticPod(component, old.Files[host.ManifestOf(component)].Content)
}

// clusterConfigOf is as much of kubeadm's configuration as it takes to prepare a host. The whole is in etcd.
func clusterConfigOf(old *archive.Host, v release.Version) (kubeadm.ClusterConfig, error) {
	api, etcd := staticPod(old, kubeadm.APIServer), staticPod(old, kubeadm.Etcd)
	repository := func(pod kubeadm.StaticPod) string {
		return pod.Image[:max(0, strings.LastIndexByte(pod.Image, '/'))]
	}
	c, err := kubeadm.NewCluster{
		Version: v, Pods: staticPod(old, kubeadm.ControllerManager).Flag("cluster-cidr"),
		Services: api.Flag("service-cluster-ip-range"),
	}.Config()
	text := c.Text()
	for field, value := range map[string]string{
		"imageRepository": repository(api), "etcd.local.imageRepository": repository(etcd),
		"etcd.local.imageTag": kubeadm.Tag(etcd.Image),
	} {
		if err == nil && value != "" {
			text, err = kubeadm.Set(text, value, strings.Split(field, ".")...)
		}
	}
	if err != nil {
		return c, err
	}
	return kubeadm.ParseClusterConfig(text)
}
