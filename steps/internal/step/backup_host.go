package step

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"slices"
	"strings"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/prepare"
)

// BackupReader reads all that it takes to set up another host in a machine's place.
func BackupReader(s *cluster.Survey) cluster.Reader[archive.Host] {
	return func(ctx context.Context, m *cluster.Machine) (archive.Host, error) { return readForBackup(ctx, s, m) }
}

func readForBackup(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (archive.Host, error) {
	now, err := s.Host(m).Probe(ctx) // the run may have changed it since the survey
	if err != nil {
		return archive.Host{}, err
	}
	m = m.With(now)
	c := collector{host: s.Host(m), saved: describeHost(s.Facts, m)}
	if err := c.add(ctx, memberPaths(m)); err != nil {
		return archive.Host{}, err
	}
	if member := c.saved.Member; member != nil {
		settings := slices.Concat(member.UnitFiles, member.EnvFiles)
		member.Needs = lists.Without(slices.Sorted(maps.Keys(c.saved.Files)), settings...)
	}
	var patterns []string
	if m.RunsAPIServer() {
		if patterns, err = controlPlanePaths(ctx, s, m); err != nil {
			return archive.Host{}, err
		}
	}
	if m.RunsAPIServer() || m.Etcd().Layout == etcdconf.StaticPod {
		patterns = append(patterns, prepare.KubeletPaths(now)...)
		c.addManifests(now)
	}
	if err := c.add(ctx, patterns); err != nil {
		return archive.Host{}, err
	}
	hosts, err := s.Host(m).Read(ctx, host.HostsFile)
	c.saved.EndpointIP = host.HostsEntryIn(hosts[host.HostsFile], s.Facts.Endpoint()).Address
	return c.saved, err
}

func memberPaths(m *cluster.Machine) []string {
	setup := m.Etcd()
	paths := slices.Concat(setup.Trust(), cluster.KeysBeside(setup.Trust()...))
	for _, pair := range setup.Pairs() {
		paths = append(paths, pair.Certificate, pair.Key)
	}
	for _, file := range setup.Files {
		if file.Kind != etcdconf.Manifest {
			paths = append(paths, file.Path)
		}
	}
	return lists.Filter(paths, path.IsAbs)
}

func controlPlanePaths(ctx context.Context, s *cluster.Survey, m *cluster.Machine) ([]string, error) {
	patterns := append(prepare.BackupPaths(m.Facts), m.CAKeyPaths()...)
	if dir := s.Facts.Config.Kubeadm.Patches; dir != "" {
		patterns = append(patterns, dir+"/")
	}
	if s.Facts.APIProblem != nil {
		return patterns, nil
	}
	copied, err := s.API.ReadIfAny(ctx, kube.ControlPlaneFiles)
	return append(patterns, strings.Fields(string(copied))...), err
}

func describeHost(f *cluster.Facts, m *cluster.Machine) archive.Host {
	h := archive.Host{
		Name: m.Name, ControlPlane: m.RunsAPIServer(), Runtime: m.Runtime, PKILink: m.PKILink, Files: archive.Files{},
	}
	if kubelet := m.Binary(host.Kubelet); kubelet.Path != "" {
		h.KubeletPath, h.KubeletVersion = path.Clean(kubelet.Path), kubelet.Version.String()
	}
	setup := m.Etcd()
	if len(setup.PeerURLs()) > 0 {
		h.Member = &archive.Member{
			Name: setup.Name(), Stacked: h.ControlPlane && f.HasStackedMember(m), Layout: string(setup.Layout),
			Version: setup.Version.String(), PeerURLs: setup.PeerURLs(), ClientURLs: setup.ClientURLs(),
			DataDir: setup.DataDir(), Unit: setup.Unit, User: setup.User, Binary: setup.Program,
			UnitFiles: setup.UnitFiles, EnvFiles: setup.EnvFiles,
		}
		if dir := setup.Get("wal-dir"); path.IsAbs(dir) {
			h.Member.WALDir = path.Clean(dir)
		}
	}
	node, _ := f.Node(m.Name)
	own := slices.Concat([]string{m.APIServer().Flag("advertise-address")}, node.Addresses, m.NodeIPs,
		etcdconf.Hosts(setup.PeerURLs()...), etcdconf.Hosts(setup.List("listen-client-urls")...))
	h.Addresses = lists.Filter(lists.Distinct(own), func(address string) bool {
		ip, err := netip.ParseAddr(address)
		return err == nil && ip.IsGlobalUnicast()
	})
	return h
}

// maxPerHost bounds the files of one host, which arrive in one answer.
const maxPerHost = 8 << 20

type collector struct {
	host  host.Host
	saved archive.Host
	size  int64
}

// addManifests takes a manifest that kwiz has parked for one that is in its place.
func (c *collector) addManifests(f *host.Facts) {
	for file, content := range f.Files {
		dir := path.Dir(file)
		if (dir == host.Manifests || dir == host.Parked) && prepare.BelongsInBackup(file, dir+"/") {
			manifest := archive.File{Content: content, Mode: 0o600, User: "root", Group: "root"}
			c.saved.Files[path.Join(host.Manifests, path.Base(file))] = manifest
		}
	}
}

// add reads the files that match the patterns, and then those that these files name.
func (c *collector) add(ctx context.Context, patterns []string) error {
	for asked := slices.Clone(patterns); len(patterns) > 0; asked = append(asked, patterns...) {
		listing, err := c.host.Stat(ctx, patterns...)
		if err != nil {
			return err
		}
		c.saved.Hostname, c.saved.FQDN = listing.Hostname, listing.FQDN
		names := c.choose(listing, patterns)
		if len(names) == 0 {
			return nil
		}
		contents, err := c.host.Read(ctx, names...)
		if err != nil {
			return fmt.Errorf("%s: %w", c.host.Name, err)
		}
		patterns = nil
		for name, content := range contents {
			patterns = append(patterns, prepare.PathsInSecret(content)...)
			stat := listing.Files[name]
			c.saved.Files[name] = archive.File{Content: content, Mode: stat.Mode, User: stat.User, Group: stat.Group}
		}
		patterns = lists.Without(lists.Distinct(patterns), asked...)
	}
	return nil
}

// choose takes the smallest files first, so that the limit never costs a key.
func (c *collector) choose(listing host.Listing, patterns []string) (names []string) {
	bySize := func(a, b string) int {
		return cmp.Or(cmp.Compare(listing.Files[a].Size, listing.Files[b].Size), cmp.Compare(a, b))
	}
	for _, name := range slices.SortedFunc(maps.Keys(listing.Files), bySize) {
		_, has := c.saved.Files[name]
		switch size := listing.Files[name].Size; {
		case has || !prepare.BelongsInBackup(name, patterns...):
		case c.saved.Member != nil && name == c.saved.Member.Binary:
		case size > archive.MaxFile || c.size+size > maxPerHost:
			c.saved.Omitted = lists.Distinct(append(c.saved.Omitted, name))
		default:
			c.size, names = c.size+size, append(names, name)
		}
	}
	return names
}
