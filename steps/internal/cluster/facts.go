package cluster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/config"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/lock"
)

// Facts is a cluster as it was at one moment: plain data, for checks and plans to be functions of.
// An API, an etcd or a host that cannot be read is a fact too, which kwiz status reports.
type Facts struct {
	Time   time.Time
	Config *config.Config

	Machines map[string]*Machine // the control planes, and the hosts that were asked for
	EtcdOnly bool                // the configuration has only hosts of etcd, so there is no API to read

	APIProblem error // if set, the rest of this group is missing
	Admin      kube.Kubeconfig
	Kubeadm    kubeadm.ClusterConfig
	Discovery  []byte // cluster-info's kubeconfig: the endpoint and the CA, no secret
	Nodes      []kube.Node

	Routes       []Route // see Survey.TestEndpoint
	LeaseProblem error   // why Survey.CorrectReadiness could not read the nodes' leases

	EtcdProblem error
	Etcd        etcd.Members

	Holder      *lock.Holder // the run that has the cluster locked, if any
	ReadInRun   bool         // a run was under way when the hosts were read, though it may have ended since
	HeldOnHosts bool         // that run has no Lease
	EndedRuns   []string     // the runs whose locks are left on hosts
}

// WithoutAPI is a copy of the facts in which the API has failed.
func (f *Facts) WithoutAPI(problem error) *Facts {
	failed := *f
	failed.APIProblem = problem
	return &failed
}

// Machine is a configured host, and what it said. One without an address has yet to be provisioned.
type Machine struct {
	config.Host
	Problem error // why it could not be read; if set, the rest is missing
	*host.Facts
	host.System
	Foreign      bool // its kubelet belongs to another cluster
	Certificates []Certificate
	APIProblem   error // why its API server is not ready

	// More names and addresses that it goes by, once ReadDetails or a join has found them.
	Hostname, FQDN string
	RoutedIPs      []string

	Puppet host.Puppet // once ReadDetails or Survey.Agent has asked
}

// With is a copy of the machine with the facts of a later probe.
func (m *Machine) With(facts *host.Facts) *Machine {
	return &Machine{Host: m.Host, Facts: facts, System: m.System, Hostname: m.Hostname, FQDN: m.FQDN, Puppet: m.Puppet}
}

// WithState is With for a probe of the state alone. What is installed stays as it was surveyed.
func (m *Machine) WithState(state *host.State) *Machine {
	var facts host.Facts
	if m.WasRead() {
		facts = *m.Facts
	}
	facts.State = *state
	return m.With(&facts)
}

// WasRead reports whether the host has answered.
func (m *Machine) WasRead() bool { return m.Facts != nil }

// RunsAPIServer reports whether the host has an API server's manifest.
func (m *Machine) RunsAPIServer() bool { return m.APIServer().Exists() }

// Named lists the surveyed machines that have the names, in the names' order.
func (f *Facts) Named(names ...string) []*Machine {
	return lists.Distinct(lists.Map(names, func(name string) *Machine { return f.Machines[name] }))
}

// Names lists the machines' names.
func Names(machines []*Machine) []string {
	return lists.Map(machines, func(m *Machine) string { return m.Name })
}

// NodeNames lists the nodes' names.
func NodeNames(nodes []kube.Node) []string {
	return lists.Map(nodes, func(n kube.Node) string { return n.Name })
}

// Peer is a control plane other than m, if there is one. In a cluster that is not yet created it is blank.
func (f *Facts) Peer(m *Machine) *Machine {
	if servers := f.APIServers(); len(servers) > 0 {
		return append(lists.Without(servers, m), m)[0]
	}
	return &Machine{Facts: new(host.Facts)}
}

// ReadError says why the cluster cannot be read: through its API or, where there is none, through etcd.
func (f *Facts) ReadError() error {
	if f.EtcdOnly {
		return f.EtcdProblem
	}
	return f.APIProblem
}

// ErrUnlisted is the Problem of a node that the configuration does not have.
var ErrUnlisted = errors.New("the host is not in the configuration")

// Answered reports whether a host with this Problem is up, although it did not let kwiz in.
func Answered(problem error) bool {
	silent := errors.Is(problem, remote.ErrUnreachable) || errors.Is(problem, context.DeadlineExceeded)
	return !silent && !errors.Is(problem, ErrUnlisted)
}

// Certificate is one that a control plane depends on.
type Certificate struct {
	Name    string
	Expires time.Time
}

// APIServer is the machine's, if it runs one.
func (m *Machine) APIServer() kubeadm.StaticPod { return m.StaticPod(kubeadm.APIServer) }

// LatestClock is the time of the survey by whichever clock is furthest ahead: this machine's, or a host's.
func (f *Facts) LatestClock() time.Time {
	var ahead time.Duration
	for _, m := range f.Machines {
		if m.WasRead() {
			ahead = max(ahead, m.ClockAhead)
		}
	}
	return f.Time.Add(ahead)
}

// Node finds a node by its exact name.
func (f *Facts) Node(name string) (kube.Node, bool) {
	byName := func(n kube.Node, name string) int { return strings.Compare(n.Name, name) }
	i, found := slices.BinarySearchFunc(f.Nodes, name, byName)
	if !found {
		return kube.Node{}, false
	}
	return f.Nodes[i], true
}

// Surveyed lists the machines by name.
func (f *Facts) Surveyed() []*Machine { return f.surveyed(func(*Machine) bool { return true }) }

// surveyed chooses before it sorts, which matters for three control planes among a thousand hosts.
func (f *Facts) surveyed(chosen func(*Machine) bool) []*Machine {
	machines := lists.Filter(slices.Collect(maps.Values(f.Machines)), chosen)
	slices.SortFunc(machines, func(a, b *Machine) int { return cmp.Compare(a.Name, b.Name) })
	return machines
}

// APIServers lists the control planes that kwiz can work through: they were read, and run this cluster's API server.
func (f *Facts) APIServers() []*Machine {
	return f.surveyed(func(m *Machine) bool { return !m.Foreign && m.RunsAPIServer() && m.Jobs[host.Join] == "" })
}

// HasStackedMember reports whether the machine runs an etcd member that is kubeadm's to upgrade.
func (f *Facts) HasStackedMember(m *Machine) bool {
	return !f.External() && m.StaticPod(kubeadm.Etcd).Exists()
}

// IsControlPlane is the one definition of a control plane: its Node, its manifests or its role says so.
// A host that is halfway through a join or a removal has only some of these.
func (f *Facts) IsControlPlane(m *Machine) bool {
	node, _ := f.Node(m.Name)
	return node.ControlPlane || m.RunsAPIServer() || m.Is(config.ControlPlane)
}

// IsNode reports whether the machine is the very one behind the node of its name.
func (f *Facts) IsNode(m *Machine) bool {
	node, exists := f.Node(m.Name)
	if !exists || !m.WasRead() || m.Foreign {
		return false
	}
	// Clones share a machine ID, and a host can change its address, but not both.
	isClone := func(o kube.Node) bool { return o.Name != m.Name && o.MachineID == m.MachineID }
	sameAddress := slices.ContainsFunc(node.Addresses, m.HasAddress)
	return node.MachineID == m.MachineID && (sameAddress || !slices.ContainsFunc(f.Nodes, isClone))
}

// Joined reports whether the machine has completed a join, as the node of its name.
func (f *Facts) Joined(m *Machine) bool {
	return f.IsNode(m) && m.Files[host.KubeletConf] != nil && m.Jobs[host.Join] == ""
}

// Endpoint is the host name or address at which nodes reach the API.
func (f *Facts) Endpoint() string {
	server := "https://" + f.Kubeadm.Endpoint
	if f.Kubeadm.Endpoint == "" {
		server = f.Admin.Server()
	}
	u, err := url.Parse(server)
	if err != nil {
		return ""
	}
	return u.Hostname()
}

// EndpointAddress tells this cluster from another on screen. It is the controlPlaneEndpoint, or else the server
// in admin.conf. It is empty if neither could be read.
func (f *Facts) EndpointAddress() string {
	return cmp.Or(f.Kubeadm.Endpoint, strings.TrimPrefix(f.Admin.Server(), "https://"))
}

// NeedsNode reports whether the machine is to be a node, and has not finished joining as one.
func (f *Facts) NeedsNode(m *Machine) bool { return m.HasNodeRole() && !f.Joined(m) }

// HasControlPlaneRole reports whether the configuration or the request gives the machine that role.
func HasControlPlaneRole(m *Machine) bool { return m.Is(config.ControlPlane) }

// RolesOf is the roles that a node has in the cluster. A control plane without its taint is a worker too.
func RolesOf(node kube.Node) []config.Role {
	switch {
	case !node.ControlPlane:
		return []config.Role{config.Worker}
	case node.Tainted:
		return []config.Role{config.ControlPlane}
	}
	return []config.Role{config.ControlPlane, config.Worker}
}

// MarkForeign finds the machines whose kubelets belong to another cluster than that of the kubeconfig.
func (f *Facts) MarkForeign(admin kube.Kubeconfig) {
	for _, m := range f.Machines {
		if m.WasRead() {
			kubelet, err := kube.ParseKubeconfig(m.Files[host.KubeletConf])
			m.Foreign = err == nil && kubelet.OtherCluster(admin)
		}
	}
}

// HasKubelet reports whether the machine is set up as a node of this cluster. Unlike Joined, it needs no API.
func (m *Machine) HasKubelet() bool {
	return m.WasRead() && !m.Foreign && m.Files[host.KubeletConf] != nil && m.Jobs[host.Join] == ""
}
