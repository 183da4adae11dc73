package join

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

// Check finds what stands in the way of joining the machine as a node.
func (j *Facts) Check(fs *finding.List, m *cluster.Machine) {
	f := j.Cluster
	node, _ := f.Node(m.Name)
	switch {
	case m.Is(config.Etcd) && !m.Is(config.ControlPlane) && !f.External():
		fs.Add(finding.StackedEtcd, m.Name, "this cluster's etcd is stacked: its members are on the control planes")
	case m.HasNodeRole() && f.EtcdOnly:
		fs.Add(finding.NoAPI, f.Config.Name, "%s cannot become a node: %v", m.Name, f.APIProblem)
	case !m.WasRead() || !m.HasNodeRole():
	case !f.Joined(m):
		checkNewNode(fs, f, j, m)
	case node.ControlPlane && !m.Is(config.ControlPlane):
		fs.Add(finding.OtherRole, m.Name, "it has joined already, as a control plane")
	case !node.ControlPlane && m.Is(config.ControlPlane):
		fs.Add(finding.OtherRole, m.Name, "it has joined already, as a worker")
	}
}

// HasLeftovers reports whether the machine holds an install that is not a join of kwiz's own in progress.
func HasLeftovers(f *cluster.Facts, m *cluster.Machine) bool {
	if !m.WasRead() || m.Jobs[host.Join] != "" {
		return false
	}
	keepsMember := m.Is(config.Etcd) && m.EtcdUnit.Unit != "" || f.External() && f.RunsMember(m)
	isLeftover := func(trace string) bool { return !keepsMember || !strings.Contains(trace, "/etcd") }
	return slices.ContainsFunc(m.Traces, isLeftover)
}

// checkOwnMember finds what a join would do to a member that the machine runs already.
func checkOwnMember(fs *finding.List, f *cluster.Facts, m *cluster.Machine) {
	if !f.External() && m.Is(config.ControlPlane) || !f.RunsMember(m) { // a reset first removes a stacked member
		return
	}
	member, _ := f.Member(m)
	needsReset := HasLeftovers(f, m) || m.Jobs[host.Join] == host.Unfinished
	switch {
	case f.EtcdProblem != nil:
		fs.Add(finding.Quorum, "etcd", "%v", f.EtcdProblem)
	case needsReset && f.ResetDestroysMember(m):
		kind := finding.Quorum
		kind.Fix = "Run kwiz node remove " + m.Name + ", which takes the member out safely. Then add the host again."
		fs.Add(kind, m.Name, "it must be reset before it joins, and kubeadm reset would destroy its etcd member %s",
			member)
	case m.MemberStopsWith(engine.StaticPods):
		check.CanRestart(fs, f.Etcd, member, m.Name)
	}
}

// checkNewNode finds what would keep m from joining.
func checkNewNode(fs *finding.List, f *cluster.Facts, j *Facts, m *cluster.Machine) {
	if other, found := check.OtherNode(f, m); found {
		fs.Add(finding.AlreadyNode, m.Name, "the machine at %s has the machine ID or the address of the node %s",
			m.Address, other.Name)
		return
	}
	if node, exists := f.Node(m.Name); exists && (m.Jobs[host.Join] == "" || !f.IsNode(m)) {
		fs.Add(finding.NameTaken, m.Name,
			"the cluster has a node of this name, at %s, and this host is not joined as it",
			finding.Some(node.Addresses))
	}
	sameUUID := func(n kube.Node) bool { return n.Name != m.Name && strings.EqualFold(n.UUID, m.UUID) }
	if i := slices.IndexFunc(f.Nodes, sameUUID); i >= 0 && m.UUID != "" {
		fs.Add(finding.SameUUID, m.Name, "it has the product_uuid of the node %s", f.Nodes[i].Name)
	}
	switch {
	case m.Foreign:
		fs.Add(finding.Leftovers, m.Name, "it is a node of another cluster")
	case HasLeftovers(f, m):
		fs.Add(finding.Leftovers, m.Name, "an earlier install left %s", finding.Some(m.Traces))
	case m.Jobs[host.Join] == "":
		checkPorts(fs, f, m, j.Setups[m.Name])
	}
	if !m.Systemd {
		fs.Add(finding.NoSystemd, m.Name, "systemd is not running")
	}
	if j.NoKubeletConfig {
		fs.Add(finding.MissingConfigMap, kube.KubeletConfig.String(),
			"it is missing, and kubeadm joins no node without it")
	}
	j.Inherited[m.Name].Check(fs, m)
	checkOwnMember(fs, f, m)
	CheckSetup(fs, f, j, m)
	if j.ClosedRoutes[m.Name] != nil {
		fs.Add(finding.NoRoute, m.Name, "there is no way from %s", finding.Some(j.ClosedRoutes[m.Name]))
	}
	check.Clock(fs, m, f.APIServers()[0])
	supply.Check(fs, &j.Binaries, m, f.Kubeadm.Version)
	for _, peer := range f.APIServers() {
		if v := peer.APIServer().Version(); !v.IsZero() && v.Minor < f.Kubeadm.Version.Minor {
			fs.Add(finding.VersionSkew, peer.Name,
				"its API server is still at %s, behind the kubelet %s that would join", v, f.Kubeadm.Version)
		}
	}
	if m.Is(config.ControlPlane) {
		checkControlPlane(fs, f, m, j.Setups[m.Name])
	}
}

func checkPorts(fs *finding.List, f *cluster.Facts, m *cluster.Machine, setup *host.Setup) {
	needed := []int{10250}
	if m.Is(config.ControlPlane) {
		api, _ := strconv.Atoi(f.APIServers()[0].APIServer().Port())
		needed = append(needed, api, 10257, 10259)
	}
	if m.Is(config.ControlPlane) && !f.External() {
		needed = append(needed, 2379, 2380)
	}
	for _, port := range lists.Filter(needed, func(port int) bool { return slices.Contains(m.Ports, port) }) {
		listener := "a program that ss -ltnp names"
		if setup != nil {
			listener = cmp.Or(setup.Listeners[strconv.Itoa(port)], listener)
		}
		fs.Add(finding.PortTaken, m.Name, "port %d is in use by %s", port, listener)
	}
}

func checkControlPlane(fs *finding.List, f *cluster.Facts, m *cluster.Machine, setup *host.Setup) {
	if f.Kubeadm.Endpoint == "" {
		fs.Add(finding.NoEndpoint, f.Config.Name,
			"the cluster has no controlPlaneEndpoint, so kubeadm will not join a second control plane")
	}
	if f.External() {
		return
	}
	// etcd rejects a peer that connects from an address which its certificate lacks.
	if certified := m.ClusterIPs(); setup != nil && len(certified) > 0 {
		for _, member := range f.Etcd {
			for _, peer := range etcdconf.Hosts(member.PeerURLs...) {
				if source := setup.Routes[peer]; source != "" && !slices.Contains(certified, source) {
					fs.Add(finding.PeerCertificate, m.Name,
						"it connects to %s from %s, and its certificate will have %s", member, source, certified[0])
				}
			}
		}
	}
	if own, isMember := f.Member(m); isMember && m.Jobs[host.Join] == "" && !own.Version.IsZero() {
		fs.Add(finding.Quorum, m.Name, "it runs the etcd member %s already, without being a node; remove it first", own)
	}
}

// CheckSetup finds what keeps a joining host from being set up as a node.
func CheckSetup(fs *finding.List, f *cluster.Facts, j *Facts, m *cluster.Machine) {
	if err := cmp.Or(j.SetupProblems[m.Name], j.peersProblem()); err != nil {
		fs.Add(finding.Unreachable, m.Name, "its setup cannot be compared with the cluster's: %v", err)
	}
	setup := j.Setups[m.Name]
	if setup == nil {
		return
	}
	template := j.hostTemplate(m)
	if err := prepare.Obstacle(j.State(m), template); err != nil {
		fs.Add(finding.NoRuntime, m.Name, "no container runtime is listening, and %v", err)
	}
	if dirs := prepare.UnreachablePlugins(j.State(m), template); dirs != nil {
		fs.Merge(finding.PluginDirs, m.Name,
			"the cluster has CNI plugins in %s, and only containerd 2.1 or later looks in more than one directory",
			finding.Some(dirs))
	}
	j.CheckNamedFiles(fs, m)
	checkTraits(fs, j, m)
	if setup.Swapping && !template.Swap {
		fs.Add(finding.SwapOn, m.Name, "swap is on, and will be turned off: the kubelet would not start with it")
	}
	if foreign := lists.Without(m.NodeIPs, m.Addresses...); len(foreign) > 0 {
		fs.Add(finding.NodeAddress, m.Name, "it does not have the address %s, but %s",
			finding.Some(foreign), finding.Some(m.Addresses))
	} else if len(m.ClusterIPs()) == 0 && setup.Binaries["ip"] != "" && len(f.Nodes) > 0 {
		fs.Add(finding.NodeAddress, m.Name, "it has no route to the control planes' addresses in the cluster")
	}
	if len(kubeletSettings(f, m)) > 0 && !release.Of(f.Kubeadm.Version).KubeletConfigDir {
		fs.Add(finding.KubeletSettings, m.Name, "a kubelet of %s reads no second configuration file", f.Kubeadm.Version)
	}
	if missing := j.MissingFromPeers(m, j.State(m)).Missing; missing != nil {
		fs.Add(finding.MissingFiles, m.Name,
			"it needs %s, of which each control plane has its own", finding.Some(missing))
	}
	for _, peer := range f.APIServers() {
		proxy := prepare.APIServerProxy(peer.Facts)
		if address := f.Aliases(m)[0]; proxy.IsSet() && !prepare.Exempts(proxy.Exempt, address) {
			fs.Merge(finding.ProxyGap, peer.Name,
				"its API server would send requests for %s to its proxy, so that logs and exec fail there", address)
		}
	}
}
