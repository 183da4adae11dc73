package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// addRunbook is kwiz node add. A stage is left out where it has nothing to do, so a worker gets only
// download, joinNodes and updateConfiguration.
func addRunbook(e *op.Env, c *Change) []op.Stage {
	return slices.Concat(
		provisionHosts(e, c),    // hosts without an address: the operator's hook makes them
		download(e, c),          // all that can be done without changing anything
		snapshotEtcd(e, c),      // if etcd's members change
		addMembers(e, c),        // external etcd: each joins as a learner, and is promoted
		updateEtcdServers(e, c), // external etcd: the API servers and kubeadm-config get the new list
		updateMembers(e, c),     // external etcd: so do the other members
		joinNodes(e, c),
		EnterBalancer(e, c, c.Joining), // control planes: the operator's hook sends them traffic
		enterLocalProxies(e, c),        // control planes: so do the nodes' local proxies, as kubespray has them
		updateKubeadmFiles(e, c),       // control planes: certSANs, and kubespray's copies of kubeadm's configuration
		UpdateNoProxy(e, c),            // behind an HTTP proxy: the other hosts reach the new ones directly
		updateConfiguration(e, c),      // kwiz.yaml, or the inventory
	)
}

// download fetches what the new nodes need, and tests that the new members can reach their peers.
func download(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	// Where Puppet manages the firewalls, etcd's peer port opens only after a Puppet run: joinMember tests it then.
	var members []*cluster.Machine
	if f.TemplateMember() != nil && (f.Config.Puppet == nil || !f.External()) {
		members = c.newMembers()
	}
	return []op.Stage{
		op.PerHost("download", "Download", op.Together, c.pendingNodes(), func(m *cluster.Machine) []engine.Step {
			return Download(s, c, m)
		}),
		op.Each("peer-port", "Test the network", op.Together, members, func(m *cluster.Machine) engine.Step {
			return member.TestPeerPort(s, c.Members, m, f.TemplateMember())
		}),
	}
}

// Download fetches the OS packages that a host lacks, and kubeadm, the kubelet and kubectl at the cluster's version.
func Download(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	for _, task := range c.Nodes.Preparation(m) {
		if task.Packages != nil {
			steps = append(steps, join.FetchOSPackages(s, m, task))
		}
	}
	return append(steps, supply.Download(s, &c.Nodes.Binaries, m, c.Cluster.Kubeadm.Version))
}

// joinNodes follows kubeadm's manual: "Installing kubeadm", and then "Adding Linux worker nodes" or
// "Creating Highly Available Clusters". Control planes join one by one, since etcd takes one learner at a time.
func joinNodes(e *op.Env, c *Change) []op.Stage {
	if c.Cluster.Standalone {
		return nil
	}
	nodes := lists.Filter(c.Joining, (*cluster.Machine).HasNodeRole)
	controlPlanes := lists.Filter(nodes, cluster.HasControlPlaneRole)
	type lane func(*cluster.Survey, *Change, *cluster.Machine) []engine.Step
	lanes := func(steps lane) func(*cluster.Machine) []engine.Step {
		return func(m *cluster.Machine) []engine.Step { return steps(e.Survey, c, m) }
	}
	return []op.Stage{
		op.PerHost("prepare", "Prepare", op.Together, c.pendingNodes(), lanes(Prepare)),
		op.PerHost("install", "Install", op.Together, c.pendingNodes(), lanes(install)),
		op.PerHost("control-planes", "Join as control plane", op.InTurn, controlPlanes, lanes(joinNode)),
		op.PerHost("workers", "Join as worker", op.Together, lists.Without(nodes, controlPlanes...), lanes(joinNode)),
	}
}

// Prepare is the manual's "Before you begin" and "Installing a container runtime": swap off, kernel modules, sysctls,
// and containerd as the cluster's nodes have it. There is a step for each of these that the host lacks.
func Prepare(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	if m.Address == "" { // what it lacks is known only once it is provisioned
		return []engine.Step{join.PrepareProvisioned(s, c.Nodes, m)}
	}
	for _, task := range c.Nodes.Preparation(m) {
		steps = append(steps, join.Prepare(s, c.Nodes, m, task))
	}
	return steps
}

// install is the manual's "Installing kubeadm, kubelet and kubectl".
func install(s *cluster.Survey, c *Change, m *cluster.Machine) []engine.Step {
	version := c.Cluster.Kubeadm.Version
	steps := []engine.Step{supply.Install(s, &c.Nodes.Binaries, m, version, host.Kubeadm, host.Kubelet, host.Kubectl)}
	if join.HasLeftovers(c.Cluster, m) { // only with --allow leftovers
		steps = append(steps, step.Reset(s, m, c.Joining))
	}
	return steps
}

// joinNode runs kubeadm join on one host, and waits until the node works.
func joinNode(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	f, j, template := c.Cluster, c.Nodes, c.Nodes.Template(m)
	node, _ := f.Node(m.Name)
	controlPlane, wanted := m.Is(config.ControlPlane), c.inherited.With(m.Taints)

	if !f.Joined(m) {
		if template.KubeletFiles != nil || template.PKILink != "" { // the nodes are not laid out as kubeadm does it
			steps = append(steps, join.CopyKubeletSetup(s, j, m, wanted.Taints))
		}
		if controlPlane && j.EtcdClient != nil {
			steps = append(steps, member.CertifyClient(s, c.Members, j.EtcdClient, m))
		}
		// Create a token, run kubeadm join with it, and delete it. A control plane first gets the CAs and sa.key.
		steps = append(steps, join.Node(s, j, m, wanted.Taints))
	}

	// A worker is not Ready without its local proxy: kube-proxy, and so the CNI plugin, reach the API through it.
	if j.LacksProxy(m) {
		steps = append(steps, join.AddLocalProxy(s, j, m, c.turnover().Joining))
	}
	if !controlPlane && j.LacksLoopback(m) {
		steps = append(steps, join.UseLoopback(s, j, m))
	}

	// The configuration gains a host last. If it lacks this one, an earlier run may have stopped before these waits.
	if !f.Joined(m) || !node.Ready() || !f.Config.Lists(m.Host) {
		steps = append(steps, step.AwaitReady(s, m, release.Version{}))
		if controlPlane {
			steps = append(steps, step.AwaitServing(s, m))
		}
		if f.External() && f.StopsMember(m, engine.StaticPods) { // the join has restarted its member of etcd
			steps = append(steps, step.AwaitMember(s, m))
		}
	}

	if controlPlane && (m.Address == "" || j.Share(m, j.State(m)).Pods != nil) { // such as kube-vip
		steps = append(steps, join.AddStaticPods(s, j, m))
	}
	if controlPlane && j.LacksLoopback(m) {
		steps = append(steps, join.UseLoopback(s, j, m))
	}
	if !join.HasLabelsAndTaints(node, m.Host, wanted) {
		steps = append(steps, join.SetLabelsAndTaints(s, m, wanted))
	}
	return steps
}
