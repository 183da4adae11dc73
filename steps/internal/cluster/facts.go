package cluster

import (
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
	"kwiz/steps/internal/localproxy"
	"kwiz/steps/internal/lock"
)

// Facts is a cluster as it was at one moment: plain data, for checks and plans to be functions of.
type Facts struct {
	Time       time.Time
	Config     *config.Config
	Machines   map[string]*Machine // the control planes, and the hosts that were asked for
	Standalone bool                // etcd alone is configured, and there is no API to read

	APIProblem error // if set, the cluster's own facts below are missing
	Admin      kube.Kubeconfig
	Kubeadm    kubeadm.ClusterConfig
	Discovery  []byte // cluster-info's kubeconfig: the endpoint and the CA, no secret
	Nodes      []kube.Node
	Holder     *lock.Holder // the run that has the cluster locked, if any
	EndedRuns  []string     // those whose locks are left on hosts

	EtcdProblem error
	Etcd        etcd.Members

	// Read only for the operations that need them.
	Loads                            map[string]kube.NodePods
	Scene                            kube.SchedulingState
	EndpointAddresses                []string
	ProxyConfig                      []byte // kube-proxy's kubeconfig
	Heartbeats                       map[string]kube.Heartbeat
	HeartbeatsRead                   time.Time
	Hiera                            []byte
	HieraProblem, CredentialsProblem error
	Credentials                      []Credential
	Preflight                        *Preflight
	KubeletConfig                    []byte   // the cluster's
	SetupPaths                       []string // of the files in a machine's Setup
	ProxiedNodes                     []string // those that may have a local proxy
	WorkerPattern                    *Machine // see Pattern
	Client                           *ClientCredential
	Addons                           Addons
	EtcdClients                      map[string][]kube.Setting // by leaving host
}

// Blind says why not even the least can be known: the API cannot be read or, where there is none, etcd.
func (f *Facts) Blind() error {
	if f.Standalone {
		return f.EtcdProblem
	}
	return f.APIProblem
}

// Machine is a configured host, and what it said. One without an address has yet to be made.
type Machine struct {
	config.Host
	Problem error // why it could not be read; if set, all below is missing

	*host.Facts
	Foreign       bool // its kubelet belongs to another cluster
	Certificates  []Certificate
	APIProblem    error // why its API server is not ready
	MirrorProblem error
	Supply        Supply
	Inspection    *host.Inspection // only for an upgrade
	Details       host.Details     // only where etcd's membership is to change
	CAKeys        host.Files       // likewise, or a control plane is to leave
	CAKeysProblem error
	Setup         *host.Setup // only where nodes are to join
	SetupProblem  error
	ClosedRoutes  []string          // likewise; see TryRoutes
	KubeletHas    host.Files        // likewise; see prepare.Kubelet
	LocalProxy    *localproxy.Proxy // only where nodes join or control planes leave
}

// ErrUnlisted is the Problem of a node that the configuration does not have.
var ErrUnlisted = errors.New("the configuration does not say how to reach it")

// Answered reports whether something was there at an attempt to reach a host, even if it would not let kwiz in.
func Answered(problem error) bool {
	return !errors.Is(problem, remote.ErrUnreachable) && !errors.Is(problem, context.DeadlineExceeded) && !errors.Is(problem, ErrUnlisted)
}

// Certificate is one that a control plane depends on.
type Certificate struct {
	Name    string
	Expires time.Time
}

// APIServer is the machine's, if it runs one.
func (m *Machine) APIServer() kubeadm.StaticPod { return m.StaticPod(kubeadm.APIServer) }

// IsPlane reports whether the machine's roles make it a control plane.
func (m *Machine) IsPlane() bool { return m.Is(config.ControlPlane) }

// LatestClock is the time of the survey by whichever clock is furthest ahead: this machine's, or a host's.
func (f *Facts) LatestClock() time.Time {
	var ahead time.Duration
	for _, m := range f.Machines {
		if m.Facts != nil {
			ahead = max(ahead, m.ClockAhead)
		}
	}
	return f.Time.Add(ahead)
}

// Node finds a node by its exact name.
func (f *Facts) Node(name string) (kube.Node, bool) {
	i, found := slices.BinarySearchFunc(f.Nodes, name, func(n kube.Node, name string) int { return strings.Compare(n.Name, name) })
	if !found {
		return kube.Node{}, false
	}
	return f.Nodes[i], true
}

// Surveyed lists the machines by name.
func (f *Facts) Surveyed() []*Machine {
	return slices.SortedFunc(maps.Values(f.Machines), func(a, b *Machine) int { return strings.Compare(a.Name, b.Name) })
}

// ControlPlanes lists the machines that were read and run one of this cluster's API servers.
func (f *Facts) ControlPlanes() []*Machine {
	return slices.DeleteFunc(f.Surveyed(), func(m *Machine) bool {
		return m.Foreign || !m.APIServer().Exists() || m.Jobs[host.Join] != ""
	})
}

// HasStackedMember reports whether the machine runs an etcd member that is kubeadm's to upgrade.
func (f *Facts) HasStackedMember(m *Machine) bool {
	return !f.External() && m.StaticPod(kubeadm.Etcd).Exists()
}

// CountsAsPlane reports whether the cluster, the host itself or the configuration takes the machine for a control plane.
func (f *Facts) CountsAsPlane(m *Machine) bool {
	node, _ := f.Node(m.Name)
	return node.ControlPlane || m.APIServer().Exists() || m.IsPlane()
}

// IsNode reports whether the machine is the very one behind the node of its name.
func (f *Facts) IsNode(m *Machine) bool {
	node, exists := f.Node(m.Name)
	if !exists || m.Facts == nil || m.Foreign {
		return false
	}
	// Clones share a machine ID, and a host can change its address, but not both.
	sameAddress := slices.ContainsFunc(node.Addresses, func(a string) bool { return slices.Contains(m.Addresses, a) })
	clone := slices.ContainsFunc(f.Nodes, func(o kube.Node) bool { return o.Name != m.Name && o.MachineID == m.MachineID })
	return node.MachineID == m.MachineID && (sameAddress || !clone)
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

// NeedsNode reports whether the machine is to be a node, and has not finished joining as one.
func (f *Facts) NeedsNode(m *Machine) bool { return m.IsKubernetes() && !f.Joined(m) }

// IsKubernetes reports whether the machine's roles make it a node.
func (m *Machine) IsKubernetes() bool { return IsKubernetes(m.Host) }

// IsKubernetes is the same for a host that need not have been surveyed.
func IsKubernetes(h config.Host) bool { return h.Is(config.Worker) || h.Is(config.ControlPlane) }
