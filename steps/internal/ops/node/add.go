package node

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// addRunbook is kwiz node add. A stage is left out where it has nothing to do, so on a stock cluster a worker gets only
// download, prepareNodes, joinNodes and updateConfiguration. The runner adds the lock, the guards and the hooks.
func addRunbook(e *op.Env, c *Change) []op.Stage {
	return slices.Concat(
		provisionHosts(e, c),     // hosts without an address: the operator's hook makes them
		download(e, c),           // all that can be done without changing anything
		prepareNodes(e, c),       // changes only the new hosts, and ends with a rehearsal of the join
		snapshotEtcd(e, c),       // if etcd's members change
		removeStaleMembers(e, c), // left by failed joins; only with --allow stale-member
		addMembers(e, c),         // external etcd: each joins as a learner, and is promoted
		updateEtcdServers(e, c),  // external etcd: the API servers and kubeadm-config get the new list
		updateMembers(e, c),      // external etcd: so do the other members
		allowNewHosts(e, c),      // kubelets whose units list the addresses that they may talk to
		joinNodes(e, c),
		AddToBalancer(e, c, c.Joining), // control planes: only now, since they get no traffic until they serve
		addToLocalProxies(e, c),        // control planes: likewise in each node's nginx, as kubespray has it
		finishAsKubespray(e, c),        // etcd's certificates on every member, and the timer that renews kubeadm's
		updateKubeadmFiles(e, c),       // control planes: certSANs, and kubespray's copies of kubeadm's configuration
		UpdateNoProxy(e, c),            // behind an HTTP proxy: the other hosts reach the new ones directly
		updateConfiguration(e, c),      // kwiz.yaml, or the inventory
	)
}

// download fetches what the new nodes need, and tests that new members, stacked or external, can reach their peers.
func download(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	// Where Puppet manages the firewalls, etcd's peer port opens only after a Puppet run: joinMember tests it then.
	puppetOpensPort := f.External() && f.Config.Puppet != nil
	var members []*cluster.Machine
	if f.TemplateMember() != nil && !puppetOpensPort {
		members = c.newMembers()
	}
	return []op.Stage{
		op.PerHost("download", "Download", op.Together, c.pendingNodes(), func(m *cluster.Machine) []engine.Step {
			return Download(s, c, m)
		}),
		op.Each("peer-port", "Test etcd's peer port", op.Together, members, func(m *cluster.Machine) engine.Step {
			return member.TestPeerPort(s, c.Members, m, f.TemplateMember())
		}),
	}
}

// Download fetches the OS packages that a host lacks, and kubeadm, the kubelet and kubectl at the cluster's version.
func Download(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	for _, task := range c.JoinFacts.Preparation(m) {
		if task.Packages != nil {
			steps = append(steps, join.FetchOSPackages(s, m, task))
		}
	}
	return append(steps, supply.Download(s, &c.JoinFacts.Binaries, m, c.Cluster.Kubeadm.Version))
}

// prepareNodes follows kubeadm's manual, "Installing kubeadm". A refusal up to its end leaves the cluster as it was.
func prepareNodes(e *op.Env, c *Change) []op.Stage {
	if c.Cluster.EtcdOnly {
		return nil
	}
	s, hosts := e.Survey, c.pendingNodes()
	offCluster := func(m *cluster.Machine, steps []engine.Step) []engine.Step {
		for i := range steps {
			steps[i].OffCluster = !c.Cluster.RunsMember(m)
		}
		return steps
	}
	prepare := func(m *cluster.Machine) []engine.Step { return offCluster(m, Prepare(s, c, m)) }
	install := func(m *cluster.Machine) []engine.Step { return offCluster(m, installBinaries(s, c, m)) }
	rehearse := func(m *cluster.Machine) engine.Step { return join.Rehearse(s, c.JoinFacts, m, c.taints(m)) }
	return []op.Stage{
		op.PerHost("prepare", "Prepare", op.Together, hosts, prepare),
		op.PerHost("install", "Install", op.Together, hosts, install),
		op.Each("rehearse", "Dry run", op.Together, hosts, rehearse),
	}
}

// joinNodes follows "Adding Linux worker nodes" or "Creating Highly Available Clusters".
// Control planes join one by one, since etcd takes one learner at a time.
func joinNodes(e *op.Env, c *Change) []op.Stage {
	if c.Cluster.EtcdOnly {
		return nil
	}
	nodes := lists.Filter(c.Joining, (*cluster.Machine).HasNodeRole)
	controlPlanes := lists.Filter(nodes, cluster.HasControlPlaneRole)
	kubeadmJoin := func(m *cluster.Machine) []engine.Step { return joinNode(e.Survey, c, m) }
	return []op.Stage{
		op.PerHost("control-planes", "Join control planes", op.InTurn, controlPlanes, kubeadmJoin),
		op.PerHost("workers", "Join workers", op.Together, lists.Without(nodes, controlPlanes...), kubeadmJoin),
	}
}

// taints are those with which a new node registers. The last keeps workloads off it until it is cordoned.
func (c *Change) taints(m *cluster.Machine) []corev1.Taint {
	return append(c.inherited.With(m.Taints).Taints, kube.Joining)
}

// Prepare is the manual's "Before you begin" and "Installing a container runtime": swap off, kernel modules, sysctls,
// and containerd as the cluster's nodes have it. There is a step for each of these that the host lacks.
func Prepare(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	if m.Address == "" { // what it lacks is known only once it is provisioned
		return []engine.Step{join.PrepareProvisioned(s, c.JoinFacts, m)}
	}
	for _, task := range c.JoinFacts.Preparation(m) {
		steps = append(steps, join.Prepare(s, c.JoinFacts, m, task))
	}
	return steps
}

// installBinaries is the manual's "Installing kubeadm, kubelet and kubectl".
func installBinaries(s *cluster.Survey, c *Change, m *cluster.Machine) []engine.Step {
	version, binaries := c.Cluster.Kubeadm.Version, &c.JoinFacts.Binaries
	steps := []engine.Step{supply.Install(s, binaries, m, version, host.Kubeadm, host.Kubelet, host.Kubectl)}
	// Only with --allow leftovers. kubeadm reset needs kubeadm, so it comes after the install.
	// It first saves any key that only the joining hosts have, since each of them may be reset.
	if join.HasLeftovers(c.Cluster, m) {
		steps = append(steps, step.Reset(s, m, c.Joining))
	}
	return steps
}

// joinNode runs kubeadm join on one host, and waits until the node works.
func joinNode(s *cluster.Survey, c *Change, m *cluster.Machine) (steps []engine.Step) {
	f, j := c.Cluster, c.JoinFacts
	node, _ := f.Node(m.Name)
	controlPlane := m.Is(config.ControlPlane)
	labelsAndTaints := c.inherited.With(m.Taints) // under node replace, the old node's too
	if controlPlane && j.Replaced == nil {
		peers := lists.Filter(f.Nodes, func(n kube.Node) bool { return n.ControlPlane && n.Name != m.Name })
		labelsAndTaints.Balanced = len(peers) > 0 && len(lists.Reject(peers, kube.Node.IsBalanced)) == 0
	}

	if !f.Joined(m) {
		// Installers such as kubespray have kubelet units of their own, and /etc/kubernetes/pki as a symlink.
		if template := j.Template(m); template.KubeletFiles != nil || template.PKILink != "" {
			steps = append(steps, join.CopyKubeletSetup(s, j, m, c.taints(m)))
		}
		// With an external etcd, each control plane may have a client certificate in its own name.
		if controlPlane && j.EtcdClient != nil {
			steps = append(steps, member.IssueClientCert(s, c.Members, j.EtcdClient, m))
		}
		// Create a token, run kubeadm join with it in a discovery file, and delete the token.
		// The peers' flags go into kubeadm's configuration, and their edits into patches; their files are copied.
		// A control plane first gets the CAs and sa.key over SSH, since --upload-certs would put them into etcd.
		// kubeadm adds a stacked member as a learner and promotes it; kwiz checks the quorum first.
		// A retry begins by undoing the failed join: it removes the member, resets the host and deletes the Node.
		steps = append(steps, join.KubeadmJoin(s, j, m, c.taints(m)))
	}
	// The node takes no workload until it is verified.
	if !f.Joined(m) || node.Has(kube.Joining) {
		steps = append(steps, join.Cordon(s, m))
	}

	// Where nodes reach the API through a proxy on localhost, a worker is not Ready without one: kube-proxy needs it.
	if j.LacksProxy(m) {
		steps = append(steps, join.AddLocalProxy(s, j, m, c.controlPlanes().Joining))
	}
	if !controlPlane && j.LacksLoopback(m) {
		steps = append(steps, join.PointKubeconfigsAtLoopback(s, j, m))
	}

	// A joined host that the configuration lacks is from a run that stopped early, perhaps before these waits.
	unproven := !f.Joined(m) || !node.Ready() || !f.Config.Lists(m.Host) || node.Has(kube.Joining) || node.Unverified
	if unproven {
		steps = append(steps, step.AwaitReady(s, m, release.Version{}))
		if controlPlane {
			steps = append(steps, step.AwaitServing(s, m))
		}
		// An external member that runs as a static pod here has been restarted by the join.
		if f.External() && f.StopsMember(m, engine.StaticPods) {
			steps = append(steps, step.AwaitMember(s, m))
		}
	}

	// Only now that its own API server serves may a control plane run kube-vip and the like, or use that server.
	if j.LacksPeerStaticPods(m) {
		steps = append(steps, join.AddStaticPods(s, j, m))
	}
	if controlPlane && j.LacksLoopback(m) {
		steps = append(steps, join.PointKubeconfigsAtLoopback(s, j, m))
	}
	if !join.HasLabelsAndTaints(node, m.Host, labelsAndTaints) {
		steps = append(steps, join.SetLabelsAndTaints(s, m, labelsAndTaints))
	}
	if unproven && j.RequestsServingCertificate(m) {
		steps = append(steps, join.ApproveServingCertificate(s, m))
	}
	if unproven {
		steps = append(steps, verify.BeforeUncordon(s, m.Name, c.Allow))
	}
	if !f.Joined(m) || node.Has(kube.Joining) || node.Unverified {
		steps = append(steps, evict.RestoreScheduling(s, m.Name))
	}
	return steps
}
