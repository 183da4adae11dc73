package create

import (
	"fmt"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/blueprint"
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

// planner builds the stages of kwiz create.
type planner struct {
	*Facts
	s *cluster.Survey
}

// plan follows kubeadm's manual, "Creating a cluster with kubeadm". Once kubeadm init has finished, the rest is
// kwiz node add, and a run that continues this one does only that.
func plan(e *op.Env, o Options, c *Facts) op.Plan {
	p := planner{c, e.Survey}
	l := &later{env: e, planned: c.Change.JoinFacts, turn: make(chan struct{}, 1)}
	early := lists.Filter(c.Machines, p.preparedEarly)
	stages := []op.Stage{
		// The first control plane's download tests the mirror before anything is changed.
		op.PerHost("download", "Download", op.Together, early, p.download),
		op.PerHost("prepare", "Prepare", op.Together, early, p.prepare),
	}
	if !c.Initialized {
		// kubeadm init needs the endpoint to lead to the first control plane.
		balancer := node.TellBalancer(e, "add", c.Nodes()[:1])
		balancer.ID = "balancer-first"
		stages = append(stages, p.startExternalEtcd()...)
		stages = append(stages, balancer, op.PerHost("init", "kubeadm init", op.Together, c.Nodes(), p.initialize))
	}
	return op.Plan{
		Title: "create " + e.Survey.Facts.Kubeadm.Version.String(),
		Stages: slices.Concat(stages,
			p.joinAll(l),
			[]op.Stage{op.PerHost("ready", "Wait for nodes", op.Together, c.Nodes(), l.lanes(p.awaitNode))},
			p.verifyNodes(e, l),
			node.AddToBalancer(e, c.Change, c.Nodes()[1:]),
			node.UpdateNoProxy(e, c.Change),
			[]op.Stage{p.finish(o.Kubeconfig)},
		),
		Preview: event.Preview{Summary: p.summary(o), Edits: append(p.newFiles(), c.Change.HostEdits()...)},
		Next:    p.next(o),
		Inputs: map[string]string{
			"the CNI plugin's manifest": op.Digest(fmt.Sprintf("%#v", c.Network)),
			"the audit policy":          op.Digest(c.AuditPolicy),
		},
	}
}

// preparedEarly reports whether a machine is prepared before kubeadm init, rather than during it.
func (p planner) preparedEarly(m *cluster.Machine) bool {
	return p.Initialized || m == p.First || m == p.OldKeysOn || p.hasLeftovers(m) || slices.Contains(p.Members, m)
}

func (p planner) download(m *cluster.Machine) (steps []engine.Step) {
	if p.s.Facts.NeedsNode(m) {
		steps = node.Download(p.s, p.Change, m)
	}
	if !p.Initialized && slices.Contains(p.Members, m) {
		steps = append(steps, downloadEtcd(p.s, m, p.EtcdVersion))
	}
	return steps
}

// prepare takes a host that has its downloads to where kubeadm can run.
func (p planner) prepare(m *cluster.Machine) (steps []engine.Step) {
	s, f, version := p.s, p.s.Facts, p.s.Facts.Kubeadm.Version
	if f.NeedsNode(m) {
		install := supply.Install(s, &p.Change.JoinFacts.Binaries, m, version, host.Kubeadm, host.Kubelet, host.Kubectl)
		steps = append(node.Prepare(s, p.Change, m), install)
	}
	needsReset := func(m *cluster.Machine) bool { return f.NeedsNode(m) && join.HasLeftovers(f, m) }
	if p.Initialized && needsReset(m) {
		steps = append(steps, step.Reset(s, m, lists.Filter(p.Machines, needsReset)))
	}
	if !p.Initialized && m == p.OldKeysOn {
		steps = append(steps, keepOldKeys(s, m, p.OldKeys))
	}
	if !p.Initialized && p.hasLeftovers(m) {
		steps = append(steps, clearHost(s, m, p.Bootstrap))
	}
	// The first control plane would only wait for its pull, and so leaves its images to kubeadm.
	if f.NeedsNode(m) && m.Is(config.ControlPlane) && m != p.First {
		steps = append(steps, supply.PullImages(s, m, s.Facts.Kubeadm))
	}
	return steps
}

// startExternalEtcd starts all members at once: none is healthy without the others.
func (p planner) startExternalEtcd() []op.Stage {
	if p.Members == nil {
		return nil
	}
	makeCA := func(m *cluster.Machine) engine.Step { return makeEtcdCA(p.s, m) }
	return []op.Stage{
		op.Each("etcd-ca", "etcd CA", op.InTurn, []*cluster.Machine{p.caHost()}, makeCA),
		op.PerHost("etcd", "Start etcd", len(p.Members), p.Members, func(m *cluster.Machine) []engine.Step {
			return []engine.Step{setUpEtcd(p.s, m, p.Bootstrap), startEtcd(p.s, m, p.Bootstrap)}
		}),
	}
}

// initialize runs kubeadm init on the first control plane. That mostly waits, so other hosts are prepared meanwhile.
func (p planner) initialize(m *cluster.Machine) []engine.Step {
	switch {
	case m == p.First:
		return []engine.Step{kubeadmInit(p.s, p.Change.JoinFacts, p.Bootstrap)}
	case p.preparedEarly(m):
		return nil
	}
	return append(p.download(m), p.prepare(m)...)
}

// joinAll lets every node join at once, except for control planes that bring a member: each waits until the one
// ahead of it votes. A member left by a failed join may be a voter already, so then they go one by one.
func (p planner) joinAll(l *later) []op.Stage {
	joining := lists.Filter(p.Nodes()[1:], p.s.Facts.NeedsNode)
	controlPlanes := lists.Filter(joining, cluster.HasControlPlaneRole)
	var queue, oneByOne []*cluster.Machine
	switch {
	case p.s.Facts.External():
	case slices.ContainsFunc(controlPlanes, func(m *cluster.Machine) bool { return m.Jobs[host.Join] != "" }):
		oneByOne = controlPlanes
	default:
		queue = controlPlanes
	}
	lane := l.lanes(func(s *cluster.Survey, j *join.Facts, m *cluster.Machine) (steps []engine.Step) {
		if m == p.First && p.Network != nil && !p.NetworkApplied {
			steps = append(steps, applyNetwork(s, p.Network))
		}
		if place := slices.Index(queue, m); place > 0 {
			steps = append(steps, awaitTurn(s, queue[place-1].Name, place))
		}
		if m != p.First {
			steps = append(steps, join.KubeadmJoin(s, j, s.Facts.Machines[m.Name], taintsOf(m).Taints))
		}
		return steps
	})
	atOnce := lists.Without(lists.Distinct(slices.Concat(p.Nodes()[:1], controlPlanes, joining)), oneByOne...)
	return []op.Stage{
		op.PerHost("control-planes", "Join control planes", op.InTurn, oneByOne, lane),
		op.PerHost("join", "Join", op.Together, atOnce, lane),
	}
}

func taintsOf(m *cluster.Machine) kube.LabelsAndTaints { return kube.LabelsAndTaints{}.With(m.Taints) }

// awaitNode waits for a node to be Ready only if it can be, which takes a CNI plugin.
func (p planner) awaitNode(s *cluster.Survey, j *join.Facts, m *cluster.Machine) (steps []engine.Step) {
	current := s.Facts.Machines[m.Name]
	planned, _ := p.s.Facts.Node(m.Name)
	unproven := p.isUnproven(m)
	if unproven && p.Network == nil {
		steps = append(steps, awaitKubelet(s, current))
	} else if unproven {
		steps = append(steps, step.AwaitReady(s, current, release.Version{}))
	}
	if m.Is(config.ControlPlane) && (unproven || m.APIProblem != nil) {
		steps = append(steps, step.AwaitServing(s, current))
	}
	if m.Is(config.ControlPlane) && m != p.First && p.lacksStaticPods(m) {
		steps = append(steps, join.AddStaticPods(s, j, current))
	}
	if !join.HasLabelsAndTaints(planned, m.Host, taintsOf(m)) {
		steps = append(steps, join.SetLabelsAndTaints(s, current, taintsOf(m)))
	}
	return steps
}

// isUnproven reports whether the machine has yet to join, or to become as Ready as it can.
func (p planner) isUnproven(m *cluster.Machine) bool {
	node, _ := p.s.Facts.Node(m.Name)
	return !p.s.Facts.Joined(m) || !node.Ready() && (p.Network != nil || !node.LacksNetwork())
}

// lacksStaticPods reports whether the first control plane has static pods of the operator's, such as kube-vip, for m.
func (p planner) lacksStaticPods(m *cluster.Machine) bool {
	if j := p.Change.JoinFacts; p.Initialized {
		return j.MissingFromPeers(m, j.State(m)).Pods != nil
	}
	return !p.hasLeftovers(p.First) && prepare.HasExtraPods(p.First.Facts)
}

// finish clears the pending marks on the members' hosts, and saves the admin's kubeconfig.
func (p planner) finish(kubeconfig string) op.Stage {
	return op.PerHost("finish", "Finish", op.Together, p.Machines, func(m *cluster.Machine) (steps []engine.Step) {
		if slices.Contains(p.Members, m) && (!p.Initialized || ownEtcdStarted(m.Facts)) {
			steps = append(steps, member.FinishJoin(p.s, m))
		}
		if m == p.First && kubeconfig != "" && !p.KubeconfigSaved {
			steps = append(steps, writeKubeconfig(p.s, m, kubeconfig, p.KubeconfigExists))
		}
		return steps
	})
}

// newFiles shows all that kubeadm init and etcd will be told, defaults included.
func (p planner) newFiles() (edits []event.Edit) {
	if p.Initialized {
		return nil
	}
	show := func(file string, lines []string) {
		added := lists.Map(lines, func(line string) string { return "+" + line })
		edits = append(edits, event.Edit{File: file, Diff: added})
	}
	f := p.s.Facts
	input, _ := initInput(f, p.Bootstrap, f.Config.Kubeadm, p.First.Runtime, "") // the step will report any error
	show("kubeadm's configuration on "+p.First.Name, strings.Split(strings.TrimSpace(string(input)), "\n"))
	if p.Members != nil {
		first := p.Members[0]
		show(blueprint.EtcdSettings+" on "+first.Name+", and likewise on the other members", p.etcdSettings(first))
	}
	return edits
}
