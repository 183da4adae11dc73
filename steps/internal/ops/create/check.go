package create

import (
	"net/netip"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
)

// CheckStart finds what keeps kwiz from even planning: a host that cannot be read, or somebody else's cluster.
func CheckStart(f *cluster.Facts, n *Bootstrap) (fs finding.List) {
	switch {
	case !n.Reached():
		return check.Hosts(f, true)
	case n.Taken:
		fs.Add(finding.ClusterExists, f.Config.Name, "%s already serves a cluster of %d nodes, which kwiz did not create",
			f.APIServers()[0].Name, len(f.Nodes))
	}
	return fs
}

// check finds all that stands in the way of making the cluster, or of finishing one that kwiz has initialized.
func (c *Facts) check(o Options) (fs finding.List) {
	if c.Bootstrap.Initialized {
		fs = c.Change.CheckHosts()
		checkCreatedOtherwise(&fs, c.Change.Cluster, c.Bootstrap)
	} else {
		fs = checkNew(c.Change.Cluster, c.Change.Nodes, c.Bootstrap)
	}
	if c.KubeconfigExists {
		fs.Add(finding.FileExists, o.Kubeconfig, "it exists, and is no kubeconfig of this cluster")
	}
	return fs
}

func checkNew(f *cluster.Facts, j *join.Facts, n *Bootstrap) (fs finding.List) {
	for i, m := range n.Machines {
		checkHost(&fs, f, j, n, m)
		if at := slices.IndexFunc(n.Machines[:i], func(o *cluster.Machine) bool { return sameMachine(m, o) }); at >= 0 {
			fs.Add(finding.AlreadyNode, m.Name, "it has the machine ID or the address of %s", n.Machines[at].Name)
		}
	}
	checkDesign(&fs, f, n)
	checkEndpoint(&fs, f, n)
	if old := n.OldKeys; old.Problem != nil {
		fs.Add(finding.OldKeysUnfit, n.OldKeysOn.Name, "%s has certificates from before kubeadm, which cannot be carried over: %v", old.Dir, old.Problem)
	} else if old.Dir != "" {
		fs.Add(finding.OldKeys, n.OldKeysOn.Name, "%s has certificates from before kubeadm, such as apiserver.pem", old.Dir)
	}
	return fs
}

func sameMachine(a, b *cluster.Machine) bool {
	return a.MachineID != "" && a.MachineID == b.MachineID && a.HasNodeRole() && b.HasNodeRole() ||
		slices.ContainsFunc(a.NodeIPs, func(ip string) bool { return slices.Contains(b.NodeIPs, ip) })
}

// checkHost finds what would keep a machine from its part in a new cluster.
func checkHost(fs *finding.List, f *cluster.Facts, j *join.Facts, n *Bootstrap, m *cluster.Machine) {
	var ports []int
	if m.HasNodeRole() && m.Jobs[host.Join] == "" {
		if ports = []int{10250}; m.Is(config.ControlPlane) {
			ports = append(ports, apiPort(f, n), 10257, 10259)
		}
	}
	if n.RunsEtcd(m) && m.Jobs[host.Join] == "" && m.Jobs[host.JoinEtcd] == "" {
		ports = append(ports, 2379, 2380)
	}
	if n.Used(m) {
		fs.Add(finding.Leftovers, m.Name, "an earlier install left %s", finding.Some(slices.Concat(n.Leftovers(m, m.Facts))))
		ports = nil
	}
	for _, port := range ports {
		if slices.Contains(m.Ports, port) {
			fs.Add(finding.PortTaken, m.Name, "port %d is in use", port)
		}
	}
	if !m.Systemd {
		fs.Add(finding.NoSystemd, m.Name, "systemd is not running")
	}
	if slices.Contains(n.Members, m) && !m.Downloader {
		fs.Add(finding.NoDownloader, m.Name, "it has nothing to download etcd with")
	}
	if check.Clock(fs, m, n.First); m.HasNodeRole() {
		join.CheckSetup(fs, f, j, m)
		supply.Check(fs, &j.Binaries, m, n.Version)
	}
}

// checkDesign finds where the cluster's ranges and size do not suit the hosts.
func checkDesign(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	voters := 0
	for _, m := range n.Machines {
		for i, family := range n.Families() {
			needed := i == 0 || m.HasNodeRole()
			if needed && !slices.ContainsFunc(m.NodeIPs, func(ip string) bool { return blueprint.FamilyOf(ip) == family }) {
				fs.Merge(finding.BadSubnet, m.Name, "the cluster is to have %s, and the host has no such address", family)
			}
		}
		for _, subnet := range slices.Concat(n.Pods, n.Services) {
			if slices.ContainsFunc(m.NodeIPs, blueprint.Subnets{subnet}.Contain) {
				fs.Merge(finding.BadSubnet, m.Name, "the host's address is within the cluster's own range %s", subnet)
			}
		}
		if n.RunsEtcd(m) {
			voters++
		}
	}
	if nodes := len(n.Nodes()); nodes > n.Pods.Nodes() {
		fs.Add(finding.BadSubnet, n.Pods.String(), "it has room for the pods of %d nodes, and there are %d", n.Pods.Nodes(), nodes)
	}
	if voters%2 == 0 {
		fs.Add(finding.EvenVoters, "etcd", "%d voters will survive no more failures than %d would", voters, voters-1)
	}
	if voters < 3 {
		fs.Add(finding.Fragile, "etcd", "with fewer than three voters, it will survive no failure")
	}
	minEtcd := release.Of(release.Newest).MinEtcd
	if v := n.EtcdVersion; len(n.Members) > 0 && !v.IsZero() && v.Compare(minEtcd) < 0 {
		floor := finding.EtcdFloor
		floor.Fix = "Name a later --etcd-version, or none."
		fs.Add(floor, "etcd", "the latest patches of kubeadm refuse an etcd older than %s", minEtcd)
	}
	if n.Network == nil && !n.HasNetwork {
		fs.Add(finding.NoNetwork, f.Config.Name, "without a network plug-in, the nodes will not become Ready")
	}
}

// checkEndpoint finds an endpoint at which kubeadm init would wait in vain.
func checkEndpoint(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	isEndpoint := func(m *cluster.Machine) bool {
		return slices.ContainsFunc(n.EndpointAddresses, func(a string) bool { return slices.Contains(m.Addresses, a) })
	}
	loopback := !slices.ContainsFunc(n.EndpointAddresses, func(a string) bool { ip, _ := netip.ParseAddr(a); return !ip.IsLoopback() })
	controlPlanes := slices.DeleteFunc(n.Nodes(), func(m *cluster.Machine) bool { return !m.Is(config.ControlPlane) })
	direct := n.Endpoint.Port == apiPort(f, n)
	switch other := slices.IndexFunc(controlPlanes, isEndpoint); {
	case len(n.First.NodeIPs) == 0: // which has been found
	case len(n.EndpointAddresses) == 0:
		fs.Add(finding.BadEndpoint, n.Endpoint.String(), "%s cannot resolve that name", n.First.Name)
	case direct && loopback && len(n.Nodes()) > 1:
		fs.Add(finding.BadEndpoint, n.Endpoint.String(), "it is a loopback address on %s, at which no other node would find it", n.First.Name)
	case direct && other > 0:
		fs.Add(finding.BadEndpoint, n.Endpoint.String(), "it is on %s, and the cluster starts on %s", controlPlanes[other].Name, n.First.Name)
	case direct && other == 0 && len(controlPlanes) > 1:
		fs.Add(finding.SingleEndpoint, n.Endpoint.String(), "nodes will reach the API only by way of %s", n.First.Name)
	case (!direct || other < 0 && !loopback) && f.Config.Hooks.Balancer == "":
		fs.Add(finding.Balancer, n.Endpoint.String(), "it must lead to port %d of %s from the start, and then to every control plane", apiPort(f, n), n.First.Name)
	}
}

// checkCreatedOtherwise finds what is asked of a cluster that exists, and that only a new one can be given.
func checkCreatedOtherwise(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	api, subnets := n.First.APIServer(), f.Kubeadm.Network().Subnets
	differs := func(differs bool, format string, args ...any) {
		if differs {
			fs.Add(finding.CreatedOtherwise, f.Config.Name, "the cluster exists, "+format, args...)
		}
	}
	differs(!n.Version.IsZero() && n.Version != f.Kubeadm.Version, "at %s", f.Kubeadm.Version)
	differs(n.Endpoint.Host != "" && n.Endpoint.String() != f.Kubeadm.Endpoint, "with the endpoint %s", f.Kubeadm.Endpoint)
	differs(slices.ContainsFunc(slices.Concat(n.Pods, n.Services), func(p netip.Prefix) bool { return !slices.Contains(subnets, p.String()) }),
		"with the ranges %s", strings.Join(subnets, ", "))
	differs(n.AuditPolicy != nil && api.Flag(blueprint.AuditFlag) == "", "without an audit log")
	differs(n.Encrypt && api.Flag(blueprint.EncryptionFlag) == "", "without encryption of Secrets")
	for _, m := range n.Members {
		if _, isMember := f.Member(m); !isMember && !m.Is(config.ControlPlane) && f.EtcdProblem == nil {
			fs.Add(finding.NotJoined, m.Name, "it is no member of the etcd that the cluster was created with")
		}
	}
}
