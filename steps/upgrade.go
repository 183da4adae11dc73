package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

func (c *Cluster) upgrade(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	a := c.survey(ctx, cfg, cfg.Hosts)
	var hops []hop
	if a.APIProblem == nil {
		if _, err := r.selectNodes(a.Facts); err != nil {
			return a, engine.Plan{}, err
		}
		var noWay []event.Finding
		if hops, noWay = findWay(ctx, a, r); noWay != nil {
			return a, engine.Plan{Findings: slices.Concat(check.Reach(a.Facts), noWay)}, nil
		}
		for _, hop := range hops {
			willing := only(hop.machines, func(m *cluster.Machine) bool { return m.MirrorProblem == nil })
			a.AskMirror(ctx, willing, hop.target, r.DryRun)
		}
		last := hops[len(hops)-1]
		a.ReadPreflight(ctx, last.machines, last.target)
		if a.ReadLoads(ctx, last.drains, r.Drain.filter()); a.APIProblem == nil {
			a.ReadAddons(ctx)
		}
	}
	if a.APIProblem != nil {
		return a, engine.Plan{Findings: check.ReachAPI(a.Facts)}, nil
	}
	return a, planUpgrade(a, r, hops), nil
}

// planUpgrade finishes each hop on every node before it begins the next.
func planUpgrade(a act.Actor, r Request, hops []hop) engine.Plan {
	last := len(hops) - 1
	plan := engine.Plan{Title: upgradeTitle(hops), Findings: hops[last].findings(a.Facts, r)}
	for i, hop := range hops {
		for _, s := range planHop(a, r, hop, r.draining(a.Config, plan.Findings)) {
			if i < last {
				s = qualified(s, hop.target.String())
			}
			plan.Stages = append(plan.Stages, s)
		}
	}
	verify := onNoHost(localLane, when(len(hops[last].planes) > 0, a.VerifyKeys())...)
	plan.Stages = append(plan.Stages, engine.Stage{ID: "verify", Title: "Verify", Lanes: []engine.Lane{verify}})
	return plan
}

// planHop follows kubeadm's order: every control plane, and only then the kubelets.
func planHop(a act.Actor, r Request, work hop, d act.Draining) []engine.Stage {
	target := work.target
	isPlane := func(m *cluster.Machine) bool { return m.APIServer().Exists() }

	restartsMember := func(m *cluster.Machine) bool { return a.StopsMember(m, engine.StaticPods) }
	vital := func(m *cluster.Machine) bool { return isPlane(m) || restartsMember(m) }
	download := func(m *cluster.Machine) []engine.Step {
		return slices.Concat([]engine.Step{a.Download(m, target)}, when(slices.Contains(work.planes, m), a.PullImages(m, target)))
	}
	controlPlane := func(m *cluster.Machine) []engine.Step {
		return slices.Concat(
			when(a.Kubeadm.HasOwnClient(m.Name, m.APIServer()), a.LinkClient(m)),
			[]engine.Step{
				a.Install(m, target, host.Kubeadm),
				a.StartDetour(m),
				a.UpgradeControlPlane(m, target, m == work.first),
			},
			when(a.HasStackedMember(m), a.AwaitServing(m), a.MoveLeader(m), a.UpgradeEtcd(m)),
			[]engine.Step{a.AwaitControlPlane(m), a.EndDetour(m)},
		)
	}
	kubelets := roll{
		Actor: a, request: r, draining: d,
		drains: func(m *cluster.Machine) bool { return slices.Contains(work.drains, m.Name) },
		prepare: func(m *cluster.Machine) []engine.Step {
			return when(!isPlane(m), a.Install(m, target, host.Kubeadm), a.UpgradeKubeletConfig(m, target))
		},
		begin: func(*cluster.Machine) []engine.Step { return nil },
		work: func(m *cluster.Machine) []engine.Step {
			return slices.Concat(
				[]engine.Step{a.Install(m, target, host.Kubelet, host.Kubectl)},
				when(!vital(m), a.RestartKubelet(m, target), a.AwaitReady(m, target)),
				when(vital(m) && !isPlane(m), a.MoveLeader(m), a.RestartKubelet(m, target), a.AwaitStaticPods(m, target)),
				when(isPlane(m), a.MoveLeader(m), a.RestartControlPlaneKubelet(m, target), a.AwaitControlPlane(m), a.EndDetour(m)),
			)
		},
	}

	// A resumed run may have no control plane left to do, but always has a kubelet.
	begun := len(work.machines) > 0
	filed := only(a.ControlPlanes(), func(m *cluster.Machine) bool { return begun && m.Files[host.KubeadmFile] != nil })

	return append([]engine.Stage{
		kubelets.recoveryStage(work.kubelets),
		kubelets.healthStage(begun),
		stage("download", "Download", together, work.machines, download),
		snapshotStage(a, len(work.planes) > 0),
		stage(planesStage, "Control planes", inTurn, work.planes, controlPlane),
		{ID: "kube-proxy", Title: "kube-proxy", Lanes: []engine.Lane{onNoHost(localLane, when(begun && a.Addons.RetagProxy, a.RetagKubeProxy(target))...)}},
		each("kubeadm-files", "kubeadm's files", together, filed, func(m *cluster.Machine) engine.Step {
			return a.UpdateKubeadmFile(m, cluster.Turnover{})
		}),
		kubelets.oneByOne(planeKubeletStage, "Their kubelets", only(work.kubelets, isPlane)),
		kubelets.oneByOne(membersStage, "Workers with etcd", only(except(work.kubelets, isPlane), restartsMember)),
	}, kubelets.workers(except(work.kubelets, vital))...)
}
