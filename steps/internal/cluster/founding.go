package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// Founding is how far the making of a cluster has come, and what it is to be.
type Founding struct {
	blueprint.Spec // with its defaults filled in, until the cluster is Founded

	Founder  *Machine   // where kubeadm init runs
	Machines []*Machine // all, in the configuration's order
	Members  []*Machine // of an external etcd
	Founded  bool       // kubeadm init has finished
	Taken    bool       // the control planes serve a cluster that kwiz did not create

	// Only until it is Founded.
	OldKeys    blueprint.OldKeys
	OldKeysOn  *Machine
	HasNetwork bool // a network plug-in is set up on the founder
}

// ReadFounding finds out whether the cluster exists. The survey must be of all hosts, with a control plane among them.
func (s *Survey) ReadFounding(ctx context.Context, wish blueprint.Spec) *Founding {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	each(s.Surveyed(), func(m *Machine) {
		if m.Facts != nil && m.IsPlane() {
			files, err := s.Host(m).Read(ctx, append(blueprint.OldKeyPaths(), blueprint.MarkFile)...)
			if maps.Copy(m.Files, files); err != nil {
				m.Facts, m.Problem = nil, err
			}
		}
	})
	return s.Founding(wish)
}

// Founding gives the hosts their parts. etcd is external if a host has that role without being a control plane.
func (f *Facts) Founding(wish blueprint.Spec) *Founding {
	n := &Founding{Spec: wish}
	for _, h := range f.Config.Hosts {
		m := f.Machines[h.Name]
		if n.Machines = append(n.Machines, m); m.Is(config.Etcd) {
			n.Members = append(n.Members, m)
		}
		if m.IsPlane() && (n.Founder == nil || m.marked() && !n.Founder.marked()) {
			n.Founder = m
		}
		if m.Facts != nil && n.OldKeys.Carried == nil {
			if old := blueprint.FindOldKeys(m.Files, f.Time); old.Dir != "" && (n.OldKeysOn == nil || old.Problem == nil) {
				n.OldKeys, n.OldKeysOn = old, m
			}
		}
	}
	if !slices.ContainsFunc(n.Members, func(m *Machine) bool { return !m.IsPlane() }) {
		n.Members = nil
	}
	n.Founded = n.Founder.marked() && slices.Contains(f.ControlPlanes(), n.Founder)
	n.Taken = !n.Founded && f.APIProblem == nil
	return n
}

func (m *Machine) marked() bool { return m.Facts != nil && m.Files[blueprint.MarkFile] != nil }

// Nodes lists the machines that are to be nodes, the founder first.
func (n *Founding) Nodes() []*Machine {
	return append([]*Machine{n.Founder}, slices.DeleteFunc(slices.Clone(n.Machines), func(m *Machine) bool { return m == n.Founder || !m.IsKubernetes() })...)
}

// Reached reports whether every host was read.
func (n *Founding) Reached() bool {
	return !slices.ContainsFunc(n.Machines, func(m *Machine) bool { return m.Facts == nil })
}

// Foresee turns the survey of hosts that were Reached into that of the cluster that they are
// to become, with no node in it yet. Whatever they have been part of counts for nothing.
func (s *Survey) Foresee(ctx context.Context, n *Founding) (err error) {
	s.API, s.EtcdClient, s.Nodes, s.Etcd = nil, nil, nil, nil
	for _, m := range n.Machines {
		m.Foreign = m.APIServer().Exists()
	}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeouts.Step)
	defer cancel()
	if n.Version.IsZero() {
		if n.Version, err = s.stable(ctx, n.Founder); err != nil {
			return err
		}
	}
	s.settleAddresses(ctx, n)
	if err := s.Design(n); err != nil {
		return err
	}
	if blueprint.FamilyOf(n.Endpoint.Host) == "" {
		s.EndpointAddresses, _ = s.Host(n.Founder).Resolve(ctx, n.Endpoint.Host) // none is a finding
	}
	plugins, _ := s.Host(n.Founder).List(ctx, "/etc/cni/net.d") // only for a warning
	n.HasNetwork = slices.ContainsFunc(plugins, func(name string) bool { return strings.Contains(name, ".conf") || strings.HasSuffix(name, ".json") })
	return nil
}

// stable is the mirror's release or, failing that, the one that somebody has installed.
func (s *Survey) stable(ctx context.Context, m *Machine) (v release.Version, err error) {
	if m.Downloader {
		v, err = s.Host(m).Stable(ctx, m.Facts, s.Config.Mirrors.Kubernetes)
	}
	if err != nil || !m.Downloader {
		v = mirror.Stable(ctx, s.Config.Mirrors.Kubernetes)
	}
	if v = cmp.Or(v, m.Programs[host.Kubeadm].Version); v.Compare(release.Oldest) >= 0 {
		return v, nil
	}
	if err != nil {
		return v, fmt.Errorf("cannot ask mirrors.kubernetes for its stable release: %w; name one with --version", err)
	}
	return v, errors.New("mirrors.kubernetes tells of no stable release; name one with --version")
}

// Design fills in the defaults that follow from the version and the hosts' addresses.
func (f *Facts) Design(n *Founding) (err error) {
	n.EtcdVersion = cmp.Or(n.EtcdVersion, release.Of(n.Version).Etcd)
	n.Endpoint = cmp.Or(n.Endpoint, blueprint.Endpoint{Host: n.Founder.nodeIP(), Port: blueprint.APIPort})
	f.EndpointAddresses = []string{n.Endpoint.Host}

	names := slices.Clone(f.Config.Certs.ExtraSANs)
	for _, m := range n.Machines {
		if m.IsPlane() {
			names = slices.Concat(names, []string{m.Name, m.Address}, m.NodeIPs)
		}
	}
	names = slices.DeleteFunc(lists.Distinct(strings.Fields(strings.ToLower(strings.Join(names, " ")))), func(name string) bool { return config.CheckSAN(name) != nil })
	c := kubeadm.NewCluster{
		Version: n.Version, Endpoint: n.Endpoint.String(), Pods: n.Pods.String(), Services: n.Services.String(),
		SANs: names, Etcd: blueprint.ExternalEtcd(n.Roll()),
	}
	c.Flags, c.Mounts = n.APIServer()
	f.Kubeadm, err = c.Config()
	return err
}

// Port is the API servers' own. It is the endpoint's if that is on the founder, and no balancer listens there.
func (f *Facts) Port(n *Founding) int {
	m, port := n.Founder, n.Endpoint.Port
	own := m.APIServer().Exists() && m.APIServer().Port() == strconv.Itoa(port)
	if slices.Contains(f.EndpointAddresses, m.nodeIP()) && (own || !slices.Contains(m.Ports, port)) {
		return port
	}
	return blueprint.APIPort
}

// Roll lists the members of an external etcd.
func (n *Founding) Roll() (all []blueprint.Member) {
	for _, m := range n.Members {
		all = append(all, m.AsMember())
	}
	return all
}

// AsMember is the machine as one of those that found an external etcd.
func (m *Machine) AsMember() blueprint.Member {
	return blueprint.Member{Name: cmp.Or(m.EtcdName, m.Name), Address: m.nodeIP()}
}

const etcdTrace = blueprint.EtcdData + "/member"

// FoundsEtcd reports whether these are the facts of a host on which kwiz is setting up a new etcd, and whether that has started.
func FoundsEtcd(f *host.Facts) (founds, started bool) {
	started = slices.Contains(f.Traces, etcdTrace)
	founds = f.Jobs[host.JoinEtcd] != "" && (!started || blueprint.IsBootstrapMember(f.Etcd()))
	return founds, founds && started
}

// Leftovers lists what an earlier install has left on a machine, according to these facts of it:
// a node's files, and etcd's unit or data where they are in the way.
func (n *Founding) Leftovers(m *Machine, f *host.Facts) (node, etcd []string) {
	node = slices.DeleteFunc(slices.Clone(f.Traces), func(trace string) bool { return trace == etcdTrace })
	retried := m == n.Founder && m.marked() && f.Jobs[host.Join] != ""
	if retried {
		node = nil
	}
	if founds, _ := FoundsEtcd(f); founds && slices.Contains(n.Members, m) || retried && n.Members == nil {
		return node, nil
	}
	if slices.Contains(f.Traces, etcdTrace) {
		etcd = []string{etcdTrace}
	}
	if f.EtcdUnit.Unit != "" && n.RunsEtcd(m) {
		etcd = append(etcd, f.EtcdUnit.Unit)
	}
	return node, etcd
}

// Used reports whether the machine had Leftovers when it was surveyed.
func (n *Founding) Used(m *Machine) bool {
	node, etcd := n.Leftovers(m, m.Facts)
	return len(node)+len(etcd) > 0
}

// RunsEtcd reports whether the machine is to have a member, stacked or external.
func (n *Founding) RunsEtcd(m *Machine) bool {
	return slices.Contains(n.Members, m) || n.Members == nil && m.IsPlane()
}
