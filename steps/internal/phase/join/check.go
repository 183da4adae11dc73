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
		fs.Add(finding.StackedEtcd, m.Name, "this cluster's etcd is stacked: the members run on the control planes")
	case m.HasNodeRole() && f.EtcdOnly:
		fs.Add(finding.NoAPI, f.Config.Name, "%s cannot become a node: %v", m.Name, f.APIProblem)
	case !m.WasRead() || !m.HasNodeRole():
	case !f.Joined(m):
		checkNewNode(fs, f, j, m)
	case node.ControlPlane && !m.Is(config.ControlPlane):
		fs.Add(finding.OtherRole, m.Name, "%s has already joined as a control plane", m.Name)
	case !node.ControlPlane && m.Is(config.ControlPlane):
		fs.Add(finding.OtherRole, m.Name, "%s has already joined as a worker", m.Name)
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
		kind.Fix = "Run `kwiz node remove " + m.Name + "`, which removes the etcd member safely. " +
			"Then add the host again."
		fs.Add(kind, m.Name,
			"%s must be reset before it joins, and kubeadm reset would destroy its etcd member %s", m.Name, member)
	case m.MemberStopsWith(engine.StaticPods):
		check.CanRestart(fs, f.Etcd, member, m.Name)
	}
}

// checkNewNode finds what would keep m from joining.
func checkNewNode(fs *finding.List, f *cluster.Facts, j *Facts, m *cluster.Machine) {
	if other, found := check.OtherNode(f, m); found {
		fs.Add(finding.AlreadyNode, m.Name,
			"the machine at %s has the same machine ID or address as the node %s", m.Address, other.Name)
		return
	}
	if node, exists := f.Node(m.Name); exists && (m.Jobs[host.Join] == "" || !f.IsNode(m)) {
		fs.Add(finding.NameTaken, m.Name,
			"the cluster already has a node named %s, at %s, and this host is not that node",
			m.Name, finding.Some(node.Addresses))
	}
	sameUUID := func(n kube.Node) bool { return n.Name != m.Name && strings.EqualFold(n.UUID, m.UUID) }
	if i := slices.IndexFunc(f.Nodes, sameUUID); i >= 0 && m.UUID != "" {
		fs.Add(finding.SameUUID, m.Name, "%s has the same product_uuid as the node %s", m.Name, f.Nodes[i].Name)
	}
	switch {
	case m.Foreign:
		fs.Add(finding.Leftovers, m.Name, "%s is a node of another cluster", m.Name)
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
			"the ConfigMap is missing, and kubeadm cannot join a node without it")
	}
	j.Inherited[m.Name].Check(fs, m)
	checkOwnMember(fs, f, m)
	CheckSetup(fs, f, j, m)
	if j.ClosedRoutes[m.Name] != nil {
		fs.Add(finding.NoRoute, m.Name, "there is no connection from %s", finding.Some(j.ClosedRoutes[m.Name]))
	}
	check.Clock(fs, m, f.APIServers()[0])
	supply.Check(fs, &j.Binaries, m, f.Kubeadm.Version)
	for _, peer := range f.APIServers() {
		if v := peer.APIServer().Version(); !v.IsZero() && v.Minor < f.Kubeadm.Version.Minor {
			kind := finding.VersionSkew
			kind.Fix = "Finish the upgrade first: `kwiz upgrade " + f.Kubeadm.Version.String() + "`."
			fs.Add(kind, peer.Name,
				"the API server on %s is still at %s, older than the new node's kubelet %s",
				peer.Name, v, f.Kubeadm.Version)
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
		listener := "a process (ss -ltnp shows which)"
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
						"%s connects to %s from %s, but its peer certificate will have %s",
						m.Name, member, source, certified[0])
				}
			}
		}
	}
	if own, isMember := f.Member(m); isMember && m.Jobs[host.Join] == "" && !own.Version.IsZero() {
		fs.Add(finding.Quorum, m.Name,
			"%s already runs the etcd member %s, but is not a node; remove the member first", m.Name, own)
	}
}

// CheckSetup finds what keeps a joining host from being set up as a node.
func CheckSetup(fs *finding.List, f *cluster.Facts, j *Facts, m *cluster.Machine) {
	if err := cmp.Or(j.SetupProblems[m.Name], j.peersProblem()); err != nil {
		fs.Add(finding.Unreachable, m.Name, "kwiz cannot compare the setup of %s with the cluster's: %v", m.Name, err)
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
			"the cluster has CNI plugins in %s, and only containerd 2.1 or later searches more than one directory",
			finding.Some(dirs))
	}
	j.CheckNamedFiles(fs, m)
	checkTraits(fs, j, m)
	if setup.Swapping && !template.Swap {
		fs.Add(finding.SwapOn, m.Name, "swap is on, and kwiz will turn it off: the kubelet would not start with swap")
	}
	if foreign := lists.Without(m.NodeIPs, m.Addresses...); len(foreign) > 0 {
		fs.Add(finding.NodeAddress, m.Name, "%s does not have the address %s; its addresses are %s",
			m.Name, finding.Some(foreign), finding.Some(m.Addresses))
	} else if len(m.ClusterIPs()) == 0 && setup.Binaries["ip"] != "" && len(f.Nodes) > 0 {
		fs.Add(finding.NodeAddress, m.Name, "%s has no route to the cluster addresses of the control planes", m.Name)
	}
	if len(f.Config.KubeletOf(m.Host)) > 0 && !release.Of(f.Kubeadm.Version).KubeletConfigDir {
		fs.Add(finding.KubeletSettings, m.Name,
			"kubelet %s does not support a second configuration file", f.Kubeadm.Version)
	}
	if missing := j.MissingFromPeers(m, j.State(m)).Missing; missing != nil {
		fs.Add(finding.MissingFiles, m.Name,
			"%s needs %s, and each control plane has its own copy", m.Name, finding.Some(missing))
	}
	for _, peer := range f.APIServers() {
		proxy := prepare.APIServerProxy(peer.Facts)
		if address := f.Aliases(m)[0]; proxy.IsSet() && !prepare.Exempts(proxy.Exempt, address) {
			fs.Merge(finding.ProxyGap, peer.Name,
				"the API server would send requests for %s to its HTTP proxy, "+
					"so kubectl logs and exec would fail for that node", address)
		}
	}
}
