package create

import (
	"fmt"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/ops/node"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/phase/supply"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// plan follows kubeadm's manual, "Creating a cluster with kubeadm". Once kubeadm init has finished, the rest is
// kwiz node add, and a run that continues this one does only that.
func plan(e *op.Env, o Options, c *Facts) op.Plan {
	s, n := e.Survey, c.Bootstrap
	l := newLater(e, c.Change.Nodes)
	early := lists.Filter(n.Machines, n.preparedEarly)
	stages := []op.Stage{
		// The first control plane's download vouches for the mirror before anything is changed.
		op.PerHost("download", "Download", op.Together, early, func(m *cluster.Machine) []engine.Step { return c.download(s, m) }),
		op.PerHost("prepare", "Prepare", op.Together, early, func(m *cluster.Machine) []engine.Step { return c.prepare(s, m) }),
	}
	if !n.Initialized {
		stages = slices.Concat(stages, startExternalEtcd(s, n), c.initialize(e))
	}
	return op.Plan{
		Title: "create " + s.Facts.Kubeadm.Version.String(),
		Stages: slices.Concat(stages,
			c.joinAll(l),
			c.awaitAll(l),
			node.EnterBalancer(e, c.Change, n.Nodes()[1:]), // the first is in it from the start
			node.UpdateNoProxy(e, c.Change),
			c.finish(s, o),
		),
		Preview: c.preview(),
		Inputs: map[string]string{
			"the network's manifest": op.Digest(fmt.Sprintf("%#v", n.Network)),
			"the audit policy":       op.Digest(n.AuditPolicy),
		},
	}
}

// preparedEarly reports whether a machine is made ready ahead of kubeadm init, rather than during it.
func (n *Bootstrap) preparedEarly(m *cluster.Machine) bool {
	return n.Initialized || m == n.First || m == n.OldKeysOn || n.Used(m) || slices.Contains(n.Members, m)
}

func (c *Facts) download(s *cluster.Survey, m *cluster.Machine) (steps []engine.Step) {
	if s.Facts.NeedsNode(m) {
		steps = node.Download(s, c.Change, m)
	}
	if n := c.Bootstrap; !n.Initialized && slices.Contains(n.Members, m) {
		steps = append(steps, downloadEtcd(s, m, n))
	}
	return steps
}

// prepare takes a host that has its downloads to where kubeadm can run.
func (c *Facts) prepare(s *cluster.Survey, m *cluster.Machine) (steps []engine.Step) {
	f, n := s.Facts, c.Bootstrap
	if f.NeedsNode(m) {
		install := supply.Install(s, &c.Change.Nodes.Binaries, m, f.Kubeadm.Version, host.Kubeadm, host.Kubelet, host.Kubectl)
		steps = append(node.Prepare(s, c.Change, m), install)
	}
	needsReset := func(m *cluster.Machine) bool { return f.NeedsNode(m) && join.HasLeftovers(f, m) }
	if n.Initialized && needsReset(m) {
		steps = append(steps, step.Reset(s, m, lists.Filter(n.Machines, needsReset)))
	}
	if !n.Initialized && m == n.OldKeysOn {
		steps = append(steps, keepOldKeys(s, m, n.OldKeys))
	}
	if !n.Initialized && n.Used(m) {
		steps = append(steps, clearHost(s, m, n))
	}
	// The first control plane has nothing to do meanwhile, and so leaves its images to kubeadm.
	if f.NeedsNode(m) && m.Is(config.ControlPlane) && m != n.First {
		steps = append(steps, supply.PullImages(s, m, f.Kubeadm.Version))
	}
	return steps
}

// startExternalEtcd starts all members at once: none is healthy without the others.
func startExternalEtcd(s *cluster.Survey, n *Bootstrap) []op.Stage {
	if n.Members == nil {
		return nil
	}
	return []op.Stage{
		op.Each("etcd-ca", "etcd's CA", op.InTurn, []*cluster.Machine{caHost(n)}, func(m *cluster.Machine) engine.Step {
			return makeEtcdCA(s, m)
		}),
		op.PerHost("etcd", "Start etcd", len(n.Members), n.Members, func(m *cluster.Machine) []engine.Step {
			return []engine.Step{setUpEtcd(s, m, n), startEtcd(s, m, n)}
		}),
	}
}

// initialize runs kubeadm init, which needs the endpoint to lead to the first control plane.
// It mostly waits, so the other hosts are prepared meanwhile.
func (c *Facts) initialize(e *op.Env) []op.Stage {
	s, n := e.Survey, c.Bootstrap
	balancer := node.TellBalancer(e, "add", []*cluster.Machine{n.First})
	balancer.ID = "balancer-first"
	return []op.Stage{balancer, op.PerHost("init", "Init", op.Together, n.Nodes(), func(m *cluster.Machine) []engine.Step {
		switch {
		case m == n.First:
			return []engine.Step{kubeadmInit(s, c.Change.Nodes, n)}
		case n.preparedEarly(m):
			return nil
		}
		return append(c.download(s, m), c.prepare(s, m)...)
	})}
}

// joinAll lets every node join at once, except for control planes that bring a member: each waits until the one
// ahead of it votes. Where an earlier join is yet to be undone, a vote says nothing, and so they go one by one.
func (c *Facts) joinAll(l *later) []op.Stage {
	f, n := c.Change.Cluster, c.Bootstrap
	joining := lists.Filter(n.Nodes()[1:], f.NeedsNode)
	controlPlanes := lists.Filter(joining, cluster.HasControlPlaneRole)
	var queue, oneByOne []*cluster.Machine
	switch {
	case f.External():
	case slices.ContainsFunc(controlPlanes, func(m *cluster.Machine) bool { return m.Jobs[host.Join] != "" }):
		oneByOne = controlPlanes
	default:
		queue = controlPlanes
	}
	lane := func(m *cluster.Machine) (steps []engine.Step) {
		if m == n.First && n.Network != nil && !c.NetworkApplied {
			return []engine.Step{l.step(m, func(s *cluster.Survey, _ *join.Facts, _ *cluster.Machine) engine.Step {
				return applyNetwork(s, n.Network)
			})}
		}
		if place := slices.Index(queue, m); place > 0 {
			steps = append(steps, l.step(m, func(s *cluster.Survey, _ *join.Facts, _ *cluster.Machine) engine.Step {
				return awaitTurn(s, queue[place-1].Name, place)
			}))
		}
		if m != n.First {
			steps = append(steps, l.step(m, func(s *cluster.Survey, j *join.Facts, m *cluster.Machine) engine.Step {
				return join.Node(s, j, m, taintsOf(m).Taints)
			}))
		}
		return steps
	}
	atOnce := lists.Without(lists.Distinct(slices.Concat(n.Nodes()[:1], controlPlanes, joining)), oneByOne...)
	return []op.Stage{
		op.PerHost("control-planes", "Join as control plane", op.InTurn, oneByOne, lane),
		op.PerHost("join", "Join", op.Together, atOnce, lane),
	}
}

func taintsOf(m *cluster.Machine) kube.LabelsAndTaints { return kube.LabelsAndTaints{}.With(m.Taints) }

// awaitAll waits for nodes to be Ready only if they can be, which takes a CNI plugin.
func (c *Facts) awaitAll(l *later) []op.Stage {
	f, n := c.Change.Cluster, c.Bootstrap
	return []op.Stage{op.PerHost("ready", "Ready", op.Together, n.Nodes(), func(m *cluster.Machine) (steps []engine.Step) {
		add := func(build builder) { steps = append(steps, l.step(m, build)) }
		now, _ := f.Node(m.Name)
		unproven := !f.Joined(m) || !now.Ready() && (n.Network != nil || !now.LacksNetwork())
		if unproven {
			add(func(s *cluster.Survey, _ *join.Facts, m *cluster.Machine) engine.Step {
				if n.Network == nil {
					return awaitKubelet(s, m)
				}
				return step.AwaitReady(s, m, release.Version{})
			})
		}
		if m.Is(config.ControlPlane) && (unproven || m.APIProblem != nil) {
			add(func(s *cluster.Survey, _ *join.Facts, m *cluster.Machine) engine.Step { return step.AwaitServing(s, m) })
		}
		if m.Is(config.ControlPlane) && m != n.First && c.lacksStaticPods(m) {
			add(join.AddStaticPods)
		}
		if !join.HasLabelsAndTaints(now, m.Host, taintsOf(m)) {
			add(func(s *cluster.Survey, _ *join.Facts, m *cluster.Machine) engine.Step {
				return join.SetLabelsAndTaints(s, m, taintsOf(m))
			})
		}
		return steps
	})}
}

// lacksStaticPods is about those, such as kube-vip's, that the operator has put on the first control plane.
func (c *Facts) lacksStaticPods(m *cluster.Machine) bool {
	n, j := c.Bootstrap, c.Change.Nodes
	if n.Initialized {
		return j.Share(m, j.State(m)).Pods != nil
	}
	return !n.Used(n.First) && prepare.HasExtraPods(n.First.Facts)
}

// finish takes kwiz's marks off the members' hosts, whose etcd is now a cluster's, and saves the admin's kubeconfig.
func (c *Facts) finish(s *cluster.Survey, o Options) []op.Stage {
	n := c.Bootstrap
	return []op.Stage{op.PerHost("finish", "Finish", op.Together, n.Machines, func(m *cluster.Machine) (steps []engine.Step) {
		if _, started := bootstrapsEtcd(m.Facts); slices.Contains(n.Members, m) && (!n.Initialized || started) {
			steps = append(steps, member.FinishJoin(s, m))
		}
		if m == n.First && o.Kubeconfig != "" && !c.KubeconfigSaved {
			steps = append(steps, writeKubeconfig(s, m, o.Kubeconfig, c.KubeconfigExists))
		}
		return steps
	})}
}
