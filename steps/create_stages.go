package steps

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/release"
)

// first reports whether a machine is made ready ahead of kubeadm init, rather than during it.
func (c creation) first(m *cluster.Machine) bool {
	n := c.founding
	return n.Founded || m == n.Founder || m == n.OldKeysOn || n.Used(m) || slices.Contains(n.Members, m)
}

func (c creation) download(m *cluster.Machine) []engine.Step {
	return when(c.NeedsNode(m), append(c.fetchOSPackages(m), c.Download(m, c.Kubeadm.Version))...)
}

// makeReady takes a host that has its downloads to where kubeadm can run.
func (c creation) makeReady(m *cluster.Machine) (steps []engine.Step) {
	n, v := c.founding, c.Kubeadm.Version
	for _, task := range when(c.NeedsNode(m), c.Preparation(m)...) {
		steps = append(steps, c.Prepare(m, task))
	}
	steps = append(steps, when(c.NeedsNode(m), c.Install(m, v, host.Kubeadm, host.Kubelet, host.Kubectl))...)
	if n.Founded {
		needsReset := func(m *cluster.Machine) bool { return c.NeedsNode(m) && check.HasLeftovers(c.Facts, m) }
		steps = append(steps, when(needsReset(m), c.Reset(m, only(n.Machines, needsReset)))...)
	} else {
		steps = slices.Concat(steps, when(m == n.OldKeysOn, c.KeepOldKeys(m, n.OldKeys)), when(n.Used(m), c.Clear(m, n)))
	}
	// The founder has nothing to do meanwhile, and so leaves its images to kubeadm.
	return append(steps, when(c.NeedsNode(m) && m.IsPlane() && m != n.Founder, c.PullImages(m, v))...)
}

// prepareFirst has the founder's download vouch for the mirror before anything is changed.
func (c creation) prepareFirst() []engine.Stage {
	n := c.founding
	first := only(n.Machines, c.first)
	return []engine.Stage{
		stage("download", "Download", together, first, func(m *cluster.Machine) []engine.Step {
			return append(c.download(m), when(!n.Founded && slices.Contains(n.Members, m), c.DownloadFounder(m, n))...)
		}),
		stage("prepare", "Prepare", together, first, c.makeReady),
	}
}

// foundEtcd starts the members of an external etcd all at once: none is healthy without the others.
func (c creation) foundEtcd() []engine.Stage {
	n := c.founding
	if n.Founded || n.Members == nil {
		return nil
	}
	return []engine.Stage{
		each("etcd-ca", "etcd's CA", inTurn, machines{act.CAKeeper(n)}, c.MakeEtcdCA),
		stage("etcd", "Start etcd", len(n.Members), n.Members, func(m *cluster.Machine) []engine.Step {
			return []engine.Step{c.SetUpFounder(m, n), c.StartFounder(m, n)}
		}),
	}
}

// kubeadmInit mostly waits, so the other hosts are made ready meanwhile. It needs the endpoint to lead to the founder.
func (c creation) kubeadmInit() []engine.Stage {
	n := c.founding
	if n.Founded {
		return nil
	}
	balancer := c.balancer("add", machines{n.Founder})[0]
	balancer.ID = "balancer-first"
	return []engine.Stage{balancer, stage("init", "Init", together, n.Nodes(), func(m *cluster.Machine) []engine.Step {
		if m == n.Founder {
			return []engine.Step{c.Init(n)}
		}
		return when(!c.first(m), append(c.download(m), c.makeReady(m)...)...)
	})}
}

// joinAll lets every node join at once, but for control planes that bring a member: each waits until the one
// ahead of it votes. Where an earlier join is yet to be undone, a vote says nothing, and so they go one by one.
func (c creation) joinAll() []engine.Stage {
	n := c.founding
	joining := only(n.Nodes()[1:], c.NeedsNode)
	queue := when(!c.External(), only(joining, (*cluster.Machine).IsPlane)...)
	join := func(m *cluster.Machine) (steps []engine.Step) {
		if place := slices.Index(queue, m); place > 0 {
			ahead := queue[place-1].Name
			steps = append(steps, c.Later(m, func(a act.Actor, _ *cluster.Machine) engine.Step { return a.AwaitTurn(ahead, place) }))
		}
		return append(steps, c.Later(m, func(a act.Actor, m *cluster.Machine) engine.Step { return a.Join(m, dressOf(m).Taints) }))
	}
	var retried machines
	if slices.ContainsFunc(queue, func(m *cluster.Machine) bool { return m.Jobs[host.Join] != "" }) {
		retried, queue = queue, nil
	}
	joining = except(joining, func(m *cluster.Machine) bool { return slices.Contains(retried, m) })
	joining = slices.Concat(only(joining, (*cluster.Machine).IsPlane), except(joining, (*cluster.Machine).IsPlane))
	return []engine.Stage{
		stage("control-planes", "Join as control plane", inTurn, retried, join),
		stage("join", "Join", together, append(machines{n.Founder}, joining...), func(m *cluster.Machine) []engine.Step {
			if m != n.Founder {
				return join(m)
			}
			return when(n.Network != nil && !c.networked, c.Later(m, func(a act.Actor, _ *cluster.Machine) engine.Step { return a.ApplyNetwork(n.Network) }))
		}),
	}
}

func dressOf(m *cluster.Machine) kube.LabelsAndTaints { return kube.LabelsAndTaints{}.With(m.Taints) }

// awaitAll waits for nodes to be Ready only if they can be.
func (c creation) awaitAll() []engine.Stage {
	ready := act.Actor.AwaitKubelet
	if c.founding.Network != nil {
		ready = func(a act.Actor, m *cluster.Machine) engine.Step { return a.AwaitReady(m, release.Version{}) }
	}
	return []engine.Stage{stage("ready", "Ready", together, c.Joining, func(m *cluster.Machine) []engine.Step {
		node, _ := c.Node(m.Name)
		unproven := !c.Joined(m) || !node.Ready() && (c.founding.Network != nil || !node.LacksNetwork())
		return slices.Concat(
			when(unproven, c.Later(m, ready)),
			when(m.IsPlane() && (unproven || m.APIProblem != nil), c.Later(m, act.Actor.AwaitServing)),
			when(m.IsPlane() && m != c.founding.Founder && c.sharesPods(m), c.Later(m, act.Actor.AddStaticPods)),
			when(!act.Dressed(node, m.Host, dressOf(m)), c.Later(m, func(a act.Actor, m *cluster.Machine) engine.Step { return a.Dress(m, dressOf(m)) })),
		)
	})}
}

// sharesPods reports whether a control plane lacks static pods, such as kube-vip's, that the operator has put on the founder.
func (c creation) sharesPods(m *cluster.Machine) bool {
	if c.founding.Founded {
		return c.Share(m, m.Prepared()).Pods != nil
	}
	return !c.founding.Used(c.founding.Founder) && prepare.HasExtraPods(c.founding.Founder.Facts)
}

func (c creation) enterBalancerAsJoined() []engine.Stage {
	c.Joining = c.Joining[1:] // the founder is in it from the start
	return c.enterBalancer()
}

// finish takes kwiz's marks off the members' hosts, whose etcd is now a cluster's, and hands the cluster over.
func (c creation) finish() []engine.Stage {
	n := c.founding
	return []engine.Stage{stage("finish", "Finish", together, n.Machines, func(m *cluster.Machine) []engine.Step {
		_, started := cluster.FoundsEtcd(m.Facts)
		return slices.Concat(
			when(slices.Contains(n.Members, m) && (!n.Founded || started), c.FinishJoin(m)),
			when(m == n.Founder && c.kubeconfig != "", c.WriteKubeconfig(m, c.kubeconfig, c.overwrite)),
		)
	})}
}
