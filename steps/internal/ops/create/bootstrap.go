package create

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
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/mirror"
	"kwiz/steps/internal/release"
)

// Bootstrap is how far the making of a cluster has come, and what it is to be.
type Bootstrap struct {
	blueprint.Spec // with its defaults filled in, until the cluster is Founded

	First       *cluster.Machine   // where kubeadm init runs
	Machines    []*cluster.Machine // all, in the configuration's order
	Members     []*cluster.Machine // of an external etcd
	Initialized bool               // kubeadm init has finished
	Taken       bool               // the control planes serve a cluster that kwiz did not create

	// Only until it is Founded.
	OldKeys           blueprint.OldKeys
	OldKeysOn         *cluster.Machine
	HasNetwork        bool     // a network plug-in is set up on the founder
	EndpointAddresses []string // as the first control plane resolves it
}

// readBootstrap finds out whether the cluster exists. The survey must be of all hosts, with a control plane among them.
func readBootstrap(ctx context.Context, s *cluster.Survey, spec blueprint.Spec) *Bootstrap {
	controlPlanes := lists.Filter(s.Facts.Surveyed(), cluster.HasControlPlaneRole)
	found := cluster.ReadOrLose(ctx, s, controlPlanes, func(ctx context.Context, m *cluster.Machine) (host.Files, error) {
		return s.Host(m).Read(ctx, append(blueprint.OldKeyPaths(), blueprint.MarkFile)...)
	})
	for name, files := range found {
		maps.Copy(s.Facts.Machines[name].Files, files)
	}
	return NewBootstrap(s.Facts, spec)
}

// NewBootstrap gives the hosts their parts. etcd is external if a host has that role without being a control plane.
func NewBootstrap(f *cluster.Facts, spec blueprint.Spec) *Bootstrap {
	n := &Bootstrap{Spec: spec}
	for _, h := range f.Config.Hosts {
		m := f.Machines[h.Name]
		if n.Machines = append(n.Machines, m); m.Is(config.Etcd) {
			n.Members = append(n.Members, m)
		}
		if m.Is(config.ControlPlane) && (n.First == nil || marked(m) && !marked(n.First)) {
			n.First = m
		}
		if m.Facts != nil && n.OldKeys.Carried == nil {
			if old := blueprint.FindOldKeys(m.Files, f.Time); old.Dir != "" && (n.OldKeysOn == nil || old.Problem == nil) {
				n.OldKeys, n.OldKeysOn = old, m
			}
		}
	}
	if !slices.ContainsFunc(n.Members, func(m *cluster.Machine) bool { return !m.Is(config.ControlPlane) }) {
		n.Members = nil
	}
	n.Initialized = marked(n.First) && slices.Contains(f.APIServers(), n.First)
	n.Taken = !n.Initialized && f.APIProblem == nil
	return n
}

func marked(m *cluster.Machine) bool { return m.Facts != nil && m.Files[blueprint.MarkFile] != nil }

// Nodes lists the machines that are to be nodes, the founder first.
func (n *Bootstrap) Nodes() []*cluster.Machine {
	return append([]*cluster.Machine{n.First}, slices.DeleteFunc(slices.Clone(n.Machines), func(m *cluster.Machine) bool { return m == n.First || !m.HasNodeRole() })...)
}

// Reached reports whether every host was read.
func (n *Bootstrap) Reached() bool {
	return !slices.ContainsFunc(n.Machines, func(m *cluster.Machine) bool { return m.Facts == nil })
}

// planCluster turns the survey of hosts that were Reached into that of the cluster that they are
// to become, with no node in it yet. Whatever they have been part of counts for nothing.
func planCluster(ctx context.Context, s *cluster.Survey, n *Bootstrap) (err error) {
	s.Plan()
	for _, m := range n.Machines {
		m.Foreign = m.RunsAPIServer()
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	if n.Version.IsZero() {
		if n.Version, err = stableRelease(ctx, s, n.First); err != nil {
			return err
		}
	}
	settleAddresses(ctx, s, n)
	if err := Design(s.Facts, n); err != nil {
		return err
	}
	if blueprint.FamilyOf(n.Endpoint.Host) == "" {
		n.EndpointAddresses, _ = s.Host(n.First).Resolve(ctx, n.Endpoint.Host) // none is a finding
	}
	plugins, _ := s.Host(n.First).List(ctx, "/etc/cni/net.d") // only for a warning
	n.HasNetwork = slices.ContainsFunc(plugins, func(name string) bool { return strings.Contains(name, ".conf") || strings.HasSuffix(name, ".json") })
	return nil
}

// stableRelease is the mirror's release or, failing that, the one that somebody has installed.
func stableRelease(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (v release.Version, err error) {
	if m.Downloader {
		v, err = s.Host(m).Stable(ctx, m.Facts, s.Facts.Config.Mirrors.Kubernetes)
	}
	if err != nil || !m.Downloader {
		v = mirror.Stable(ctx, s.Facts.Config.Mirrors.Kubernetes)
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
func Design(f *cluster.Facts, n *Bootstrap) (err error) {
	n.EtcdVersion = cmp.Or(n.EtcdVersion, release.Of(n.Version).Etcd)
	n.Endpoint = cmp.Or(n.Endpoint, blueprint.Endpoint{Host: nodeIP(n.First), Port: blueprint.APIPort})
	n.EndpointAddresses = []string{n.Endpoint.Host}

	names := slices.Clone(f.Config.Certs.ExtraSANs)
	for _, m := range n.Machines {
		if m.Is(config.ControlPlane) {
			names = slices.Concat(names, []string{m.Name, m.Address}, m.NodeIPs)
		}
	}
	names = slices.DeleteFunc(lists.Distinct(strings.Fields(strings.ToLower(strings.Join(names, " ")))), func(name string) bool { return config.CheckSAN(name) != nil })
	c := kubeadm.NewCluster{
		Version: n.Version, Endpoint: n.Endpoint.String(), Pods: n.Pods.String(), Services: n.Services.String(),
		SANs: names, Etcd: blueprint.ExternalEtcd(n.etcdMembers()),
	}
	c.Flags, c.Mounts = n.APIServer()
	f.Kubeadm, err = c.Config()
	return err
}

// apiPort is the API servers' own. It is the endpoint's if that is on the founder, and no balancer listens there.
func apiPort(f *cluster.Facts, n *Bootstrap) int {
	m, port := n.First, n.Endpoint.Port
	own := m.RunsAPIServer() && m.APIServer().Port() == strconv.Itoa(port)
	if slices.Contains(n.EndpointAddresses, nodeIP(m)) && (own || !slices.Contains(m.Ports, port)) {
		return port
	}
	return blueprint.APIPort
}

// etcdMembers lists the members of an external etcd.
func (n *Bootstrap) etcdMembers() (all []blueprint.Member) {
	for _, m := range n.Members {
		all = append(all, asMember(m))
	}
	return all
}

// asMember is the machine as one of those that found an external etcd.
func asMember(m *cluster.Machine) blueprint.Member {
	return blueprint.Member{Name: cmp.Or(m.EtcdName, m.Name), Address: nodeIP(m)}
}

const etcdTrace = blueprint.EtcdData + "/member"

// bootstrapsEtcd reports whether these are the facts of a host on which kwiz is setting up a new etcd, and whether that has started.
func bootstrapsEtcd(f *host.Facts) (founds, started bool) {
	started = slices.Contains(f.Traces, etcdTrace)
	founds = f.Jobs[host.JoinEtcd] != "" && (!started || blueprint.IsBootstrapMember(f.Etcd()))
	return founds, founds && started
}

// Leftovers lists what an earlier install has left on a machine, according to these facts of it:
// a node's files, and etcd's unit or data where they are in the way.
func (n *Bootstrap) Leftovers(m *cluster.Machine, f *host.Facts) (node, etcd []string) {
	node = slices.DeleteFunc(slices.Clone(f.Traces), func(trace string) bool { return trace == etcdTrace })
	retried := m == n.First && marked(m) && f.Jobs[host.Join] != ""
	if retried {
		node = nil
	}
	if founds, _ := bootstrapsEtcd(f); founds && slices.Contains(n.Members, m) || retried && n.Members == nil {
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
func (n *Bootstrap) Used(m *cluster.Machine) bool {
	node, etcd := n.Leftovers(m, m.Facts)
	return len(node)+len(etcd) > 0
}

// RunsEtcd reports whether the machine is to have a member, stacked or external.
func (n *Bootstrap) RunsEtcd(m *cluster.Machine) bool {
	return slices.Contains(n.Members, m) || n.Members == nil && m.Is(config.ControlPlane)
}
