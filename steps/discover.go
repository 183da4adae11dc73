package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"kwiz/engine/event"
	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Discovery is a cluster as one of its hosts tells of it.
type Discovery struct {
	config.Draft // without a Config if the cluster could not be read

	Version  string // empty for etcd alone
	Endpoint string
	Members  int               // of etcd
	External bool              // they are not kubeadm's
	Problems map[string]string // by host: why kwiz cannot work on it
	Findings []event.Finding   // as those of Status
}

// Text is the file as it may be shown. Write writes it with its secrets.
func (d Discovery) Text() string { return d.RedactedText() }

// Discover finds the nodes and etcd's members of the cluster that a config.Seed leads to, and
// logs in to each. It changes nothing. Trouble comes as findings; the error is ctx's, or a UsageError.
func (c *Cluster) Discover(ctx context.Context) (Discovery, error) {
	s := search{cluster: c, found: *c.Config(), untried: map[string][]string{}, failed: map[string]*cluster.Machine{}}
	seed := s.found.Hosts[0]
	s.read(ctx, seed)
	first := s.facts.Machines[seed.Name]
	if first.Facts != nil && !first.RunsAPIServer() {
		if first.Files[host.KubeletConf] != nil || len(first.Etcd().PeerURLs()) == 0 {
			return Discovery{}, op.UsageError{Err: noControlPlane(first)}
		}
		seed.Roles = []config.Role{config.Etcd}
		s.read(ctx, seed)
	}
	if s.facts.ReadError() != nil {
		return Discovery{Findings: c.Redactor().Findings(check.Reach(s.facts, seed.Name))}, ctx.Err()
	}

	s.found.Name, s.found.Hosts = cmp.Or(clusterName(first), s.found.Name), nil
	s.listNodes(first)
	s.reach(ctx)
	s.listMembers(first)
	s.reach(ctx)
	s.nameMembers(ctx)
	return s.discovery(seed), ctx.Err()
}

func noControlPlane(m *cluster.Machine) error {
	if kubelet, err := kube.ParseKubeconfig(m.Files[host.KubeletConf]); err == nil {
		return fmt.Errorf("%s is a worker, whose kubelet talks to %s: name a control plane", m.Name, kubelet.Server())
	}
	return fmt.Errorf("%s runs neither an API server nor etcd: name a control plane", m.Name)
}

func clusterName(m *cluster.Machine) string {
	admin, err := clientcmd.Load(m.Files[host.AdminConf])
	if err == nil && admin.Contexts[admin.CurrentContext] != nil {
		if name := admin.Contexts[admin.CurrentContext].Cluster; config.CheckName(name) == nil {
			return name
		}
	}
	return ""
}

// search grows a configuration, and surveys it again whenever it has changed.
type search struct {
	survey  *cluster.Survey
	facts   *cluster.Facts // the latest survey's
	cluster *Cluster
	found   config.Config
	changed bool
	untried map[string][]string         // by host: the addresses that have yet to be tried
	failed  map[string]*cluster.Machine // by host: how its first address failed, unless a later one is in use
}

func (s *search) read(ctx context.Context, hosts ...config.Host) {
	cfg := s.found
	cfg.Hosts = hosts
	s.survey = s.cluster.survey(ctx, &cfg, hosts)
	s.facts = s.survey.Facts
}

// list adds a host that may be reached at these addresses, the likeliest first.
func (s *search) list(name string, roles []config.Role, addresses ...string) {
	addresses = lists.Filter(lists.Distinct(addresses), func(a string) bool { return config.CheckAddress(a) == nil })
	if len(addresses) > 0 {
		s.found.Hosts = append(s.found.Hosts, config.Host{Name: name, Address: addresses[0], Roles: roles})
		s.untried[name], s.changed = addresses[1:], true
	}
}

// listNodes adds the nodes. The first host keeps the address at which it has answered, so the API stays in reach.
func (s *search) listNodes(first *cluster.Machine) {
	isFirst := func(n kube.Node) bool {
		return s.facts.IsNode(&cluster.Machine{Host: config.Host{Name: n.Name}, Facts: first.Facts})
	}
	// If the first node was reached by its name, DNS or ssh_config probably knows the others too.
	_, byName := s.facts.Node(first.Address)
	if !s.facts.EtcdOnly && !slices.ContainsFunc(s.facts.Nodes, isFirst) {
		s.list(s.freeName(first.Name, "control-plane"), first.Roles, first.Address)
	}
	for _, n := range s.facts.Nodes {
		addresses := append(slices.Clone(n.Addresses), n.Name)
		if byName {
			addresses = slices.Insert(addresses, 0, n.Name)
		}
		if isFirst(n) {
			addresses = []string{first.Address}
		}
		if !slices.Contains(s.found.Names(), n.Name) {
			s.list(n.Name, cluster.RolesOf(n), addresses...)
		}
	}
}

// listMembers runs once the nodes have been read: only a node can tell that a member on another network is its own.
func (s *search) listMembers(first *cluster.Machine) {
	members := s.facts.Etcd
	if len(members) == 0 {
		for _, url := range first.APIServer().List("etcd-servers") {
			members = append(members, etcd.Member{ID: uint64(len(members) + 1), PeerURLs: []string{url}})
		}
	}
	if !s.facts.External() {
		return
	}
	for _, member := range members {
		on := func(m *cluster.Machine) bool {
			own, is := s.facts.MemberAmong(members, m)
			return is && own.ID == member.ID
		}
		runsIt := func(h config.Host) bool { return slices.ContainsFunc(s.facts.Named(h.Name), on) }
		if i := slices.IndexFunc(s.found.Hosts, runsIt); i >= 0 && !s.facts.EtcdOnly {
			s.found.Hosts[i].Roles = slices.Sorted(slices.Values(append(s.found.Hosts[i].Roles, config.Etcd)))
			continue
		}
		named := etcdconf.Hosts(slices.Concat(member.PeerURLs, member.ClientURLs)...)
		addresses := lists.Filter(named, func(address string) bool {
			ip, _ := netip.ParseAddr(address)
			return address != "localhost" && !ip.IsLoopback() && !ip.IsUnspecified()
		})
		if on(first) {
			addresses = []string{first.Address}
		}
		s.list(s.freeName(member.Name, fmt.Sprintf("etcd-%x", member.ID)), []config.Role{config.Etcd}, addresses...)
	}
}

// freeName picks the first that can be a host's name, and is not one yet.
func (s *search) freeName(names ...string) string {
	for _, name := range names {
		if name = strings.ToLower(name); config.CheckName(name) == nil && !slices.Contains(s.found.Names(), name) {
			return name
		}
	}
	return ""
}

var errOtherMachine = errors.New("another machine answers at the node's address")

// reach tries each failing host at its next address. If all fail, it keeps the first and is not tried again.
func (s *search) reach(ctx context.Context) {
	givenUp := func(h config.Host) bool { return s.failed[h.Name] != nil && s.failed[h.Name].Address == h.Address }
	for s.changed && ctx.Err() == nil {
		s.changed = false
		s.read(ctx, slices.DeleteFunc(slices.Clone(s.found.Hosts), givenUp)...)
		for i, h := range s.found.Hosts {
			if m := s.facts.Machines[h.Name]; m != nil && s.needsOtherAddress(m) {
				s.failed[h.Name] = cmp.Or(s.failed[h.Name], m)
				s.found.Hosts[i].Address = s.failed[h.Name].Address
				if next := s.untried[h.Name]; len(next) > 0 {
					s.found.Hosts[i].Address, s.untried[h.Name], s.changed = next[0], next[1:], true
				}
			}
			if givenUp(s.found.Hosts[i]) {
				s.facts.Machines[h.Name] = s.failed[h.Name]
			}
		}
	}
}

// needsOtherAddress reports whether another address might do better.
func (s *search) needsOtherAddress(m *cluster.Machine) bool {
	if _, isNode := s.facts.Node(m.Name); isNode && m.Facts != nil && !s.facts.IsNode(m) {
		m.Facts, m.Problem = nil, errOtherMachine
		return true
	}
	return m.Problem != nil && (!cluster.Answered(m.Problem) || errors.Is(m.Problem, remote.ErrLogin))
}

// nameMembers names the hosts that run only etcd by their host names, since a member's name can be anything.
func (s *search) nameMembers(ctx context.Context) {
	hosts := lists.Reject(lists.Filter(s.facts.Surveyed(), (*cluster.Machine).WasRead), (*cluster.Machine).HasNodeRole)
	s.survey.ReadDetails(ctx, hosts)
	for _, m := range hosts {
		i, name := slices.Index(s.found.Names(), m.Name), s.freeName(m.Hostname)
		if i >= 0 && name != "" && name != "localhost" {
			delete(s.facts.Machines, m.Name)
			s.found.Hosts[i].Name, s.facts.Machines[name] = name, m
		}
	}
}

func (s *search) discovery(seed config.Host) Discovery {
	rank := func(h config.Host) int {
		return slices.IndexFunc([]config.Role{config.ControlPlane, config.Etcd, config.Worker}, h.Is)
	}
	s.cluster.tellRedactor(s.facts)
	slices.SortFunc(s.found.Hosts, func(a, b config.Host) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Name, b.Name))
	})
	d := Discovery{
		Draft:   config.Draft{Config: &s.found, Origin: seed.Address, Remarks: map[string]string{}},
		Version: s.facts.Kubeadm.Version.String(), Endpoint: s.facts.Kubeadm.Endpoint,
		Members: len(s.facts.Etcd), External: s.facts.External(), Problems: map[string]string{},
	}
	for _, h := range s.found.Hosts {
		m := s.facts.Machines[h.Name]
		if m == nil {
			continue // the search was interrupted
		}
		m.Host = h
		node, isNode := s.facts.Node(h.Name)
		isOwn := h.Address == h.Name || slices.Contains(node.Addresses, h.Address)
		switch {
		case m.Problem != nil:
			d.Problems[h.Name] = s.cluster.Redactor().Text(event.Plain(m.Problem.Error()))
			d.Remarks[h.Name] = "SSH did not answer when this file was written"
		case isNode && h.Address == s.facts.Endpoint() && !isOwn:
			d.Remarks[h.Name] = "this is the API endpoint: if it is a virtual IP, put the host's own address here"
		}
	}
	s.facts.Config = &s.found
	d.Findings = s.cluster.Redactor().Findings(check.Status(s.facts))
	return d
}
