package create

import (
	"net"
	"net/netip"
	"slices"
	"strings"

	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
)

// CheckStart finds what keeps kwiz from even planning: a host that cannot be read, or somebody else's cluster.
func CheckStart(f *cluster.Facts, n *Bootstrap) (fs finding.List) {
	if len(lists.Reject(n.Machines, (*cluster.Machine).WasRead)) > 0 {
		return check.Hosts(f, true)
	}
	if !n.Initialized && f.APIProblem == nil {
		fs.Add(finding.ClusterExists, f.Config.Name, "%s already serves a cluster of %d nodes, "+
			"which kwiz did not create", f.APIServers()[0].Name, len(f.Nodes))
	}
	return fs
}

// checkCreate finds all that stands in the way of making the cluster, or of finishing one that kwiz has initialized.
func checkCreate(f *cluster.Facts, o Options, c *Facts) (fs finding.List) {
	if c.Initialized {
		fs = c.Change.CheckHosts()
		checkCreatedOtherwise(&fs, f, c.Bootstrap)
	} else {
		for _, m := range c.Machines {
			checkHost(&fs, f, c.Change.JoinFacts, c.Bootstrap, m)
		}
		check.Supported(&fs, c.Version)
		checkDesign(&fs, f, c.Bootstrap)
		checkEndpoint(&fs, f, c.Bootstrap)
		const oldKeys = "%s has certificates from before kubeadm, "
		if old, m := c.OldKeys, c.OldKeysOn; old.Problem != nil {
			fs.Add(finding.OldKeysUnfit, m.Name, oldKeys+"which cannot be reused: %v", old.Dir, old.Problem)
		} else if old.Dir != "" {
			fs.Add(finding.OldKeys, m.Name, oldKeys+"such as apiserver.pem", old.Dir)
		}
	}
	if c.KubeconfigExists {
		fs.Add(finding.FileExists, o.Kubeconfig, "the file exists, and is not a kubeconfig of this cluster")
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
		ports = []int{10250}
		if m.Is(config.ControlPlane) {
			ports = append(ports, n.apiPort(), 10257, 10259)
		}
	}
	if n.runsEtcd(m) && m.Jobs[host.Join] == "" && m.Jobs[host.JoinEtcd] == "" {
		ports = append(ports, 2379, 2380)
	}
	if left := slices.Concat(n.leftovers(m, m.Facts)); len(left) > 0 {
		fs.Add(finding.Leftovers, m.Name, "an earlier install left %s", finding.Some(left))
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
		fs.Add(finding.NoDownloader, m.Name, "%s has neither curl nor wget to download etcd with", m.Name)
	}
	check.Clock(fs, m, n.First)
	if m.HasNodeRole() {
		join.CheckSetup(fs, f, j, m)
		supply.Check(fs, &j.Binaries, m, n.Version)
	}
	earlier := n.Machines[:slices.Index(n.Machines, m)]
	if at := slices.IndexFunc(earlier, func(other *cluster.Machine) bool { return sameMachine(m, other) }); at >= 0 {
		fs.Add(finding.AlreadyNode, m.Name, "%s has the same machine ID or address as %s", m.Name, earlier[at].Name)
	}
}

// checkDesign finds where the cluster's ranges and size do not suit the hosts.
func checkDesign(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	for _, m := range n.Machines {
		has := lists.Map(m.NodeIPs, blueprint.FamilyOf)
		for i, want := range n.Families() {
			if needed := i == 0 || m.HasNodeRole(); needed && !slices.Contains(has, want) {
				fs.Merge(finding.BadSubnet, m.Name,
					"the cluster will use %s, and the host has no address of that family", want)
			}
		}
		for _, subnet := range slices.Concat(n.Pods, n.Services) {
			if slices.ContainsFunc(m.NodeIPs, blueprint.Subnets{subnet}.Contain) {
				fs.Merge(finding.BadSubnet, m.Name, "the host's address is inside the cluster's subnet %s", subnet)
			}
		}
	}
	if nodes, room := len(n.Nodes()), n.Pods.Nodes(); nodes > room {
		fs.Add(finding.BadSubnet, n.Pods.String(),
			"the pod subnet has room for %d nodes, and the cluster has %d", room, nodes)
	}
	voters := len(lists.Filter(n.Machines, n.runsEtcd))
	check.EvenVoters(fs, voters)
	if voters < 3 {
		fs.Add(finding.Fragile, "etcd", "fault tolerance: 0. etcd will have fewer than three voting members")
	}
	minEtcd := release.Of(release.Newest).MinEtcd
	if v := n.EtcdVersion; len(n.Members) > 0 && !v.IsZero() && v.Compare(minEtcd) < 0 {
		floor := finding.EtcdFloor
		floor.Fix = "Set --etcd-version to a later version, or leave out --etcd-version."
		fs.Add(floor, "etcd", "the latest patch releases of kubeadm refuse an etcd older than %s", minEtcd)
	}
	if n.Network == nil && !n.HasNetwork {
		fs.Add(finding.NoNetwork, f.Config.Name, "without a CNI plugin, the nodes will not become Ready")
	}
}

// checkEndpoint finds an endpoint at which kubeadm init would wait in vain.
func checkEndpoint(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	isEndpoint := func(m *cluster.Machine) bool {
		return slices.ContainsFunc(n.EndpointAddresses, func(a string) bool { return slices.Contains(m.Addresses, a) })
	}
	loopback := !slices.ContainsFunc(n.EndpointAddresses, func(a string) bool { return !net.ParseIP(a).IsLoopback() })
	controlPlanes := lists.Filter(n.Nodes(), cluster.HasControlPlaneRole)
	endpoint, first, direct := n.Endpoint.String(), n.First.Name, n.Endpoint.Port == n.apiPort()
	switch at := slices.IndexFunc(controlPlanes, isEndpoint); {
	case len(n.First.NodeIPs) == 0: // checkDesign reports that
	case len(n.EndpointAddresses) == 0:
		fs.Add(finding.BadEndpoint, endpoint, "%s cannot resolve the endpoint's name", first)
	case direct && loopback && len(n.Nodes()) > 1:
		fs.Add(finding.BadEndpoint, endpoint,
			"the endpoint is a loopback address on %s, which no other node can reach", first)
	case direct && at > 0:
		other := controlPlanes[at].Name
		fs.Add(finding.BadEndpoint, endpoint,
			"the endpoint is an address of %s, but the cluster starts on %s", other, first)
	case direct && at == 0 && len(controlPlanes) > 1:
		fs.Add(finding.SingleEndpoint, endpoint, "nodes will reach the API only through %s", first)
	case (!direct || at < 0 && !loopback) && f.Config.Hooks.Balancer == "":
		fs.Add(finding.Balancer, endpoint,
			"the load balancer must forward to port %d of %s from the start, and later to every control plane",
			n.apiPort(), first)
	}
}

// checkCreatedOtherwise finds what is asked of a cluster that exists, and that only a new one can be given.
func checkCreatedOtherwise(fs *finding.List, f *cluster.Facts, n *Bootstrap) {
	api, c := n.First.APIServer(), f.Kubeadm
	conflict := func(differs bool, how string) {
		if differs {
			fs.Add(finding.CreatedOtherwise, f.Config.Name, "the cluster already exists, %s", how)
		}
	}
	asked, subnets := lists.Map(slices.Concat(n.Pods, n.Services), netip.Prefix.String), c.Network().Subnets
	conflict(!n.Version.IsZero() && n.Version != c.Version, "at "+c.Version.String())
	conflict(n.Endpoint.Host != "" && n.Endpoint.String() != c.Endpoint, "with the endpoint "+c.Endpoint)
	conflict(len(lists.Without(asked, subnets...)) > 0, "with the subnets "+strings.Join(subnets, ", "))
	conflict(n.AuditPolicy != nil && api.Flag(blueprint.AuditFlag) == "", "without an audit log")
	conflict(n.Encrypt && api.Flag(blueprint.EncryptionFlag) == "", "without encryption of Secrets")
	for _, m := range n.Members {
		if _, isMember := f.Member(m); !isMember && !m.Is(config.ControlPlane) && f.EtcdProblem == nil {
			fs.Add(finding.NotJoined, m.Name, "%s is not a member of the etcd cluster that kwiz create set up", m.Name)
		}
	}
}
