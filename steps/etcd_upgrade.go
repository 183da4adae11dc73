package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/release"
)

func (c *Cluster) upgradeEtcd(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	target, err := release.Parse(r.Version)
	if err != nil {
		return act.Actor{}, engine.Plan{}, err
	}
	a := c.survey(ctx, cfg, etcdHosts(cfg))
	a.ReadEtcdAuth(ctx)
	if a.External() {
		a.ReadEtcdHosts(ctx)
		a.ReadDetails(ctx, a.MemberHosts())
	}
	return a, planEtcdUpgrade(a, target), nil
}

// planEtcdUpgrade restarts one member at a time, the leader last.
func planEtcdUpgrade(a act.Actor, target release.Version) engine.Plan {
	behind := except(a.MemberHosts(), func(m *cluster.Machine) bool {
		member, _ := a.Member(m)
		return act.Runs(m.Etcd(), member, target) && !m.APIOverride
	})
	begun := func(m *cluster.Machine) bool { return m.Etcd().Version == target }
	behind = slices.Concat(only(behind, begun), except(behind, begun))

	roll := func(m *cluster.Machine) []engine.Step {
		stacked := a.HasStackedMember(m)
		member, _ := a.Member(m)
		return slices.Concat(
			when(stacked, a.StartDetour(m)),
			when(stacked && member.Healthy() && !begun(m), a.AwaitAdoption(m)),
			[]engine.Step{a.MoveLeader(m), a.ReplaceEtcd(m, target)},
			when(stacked, a.AwaitControlPlane(m), a.EndDetour(m)),
		)
	}
	var pin []engine.Step
	if planes := only(a.MemberHosts(), a.HasStackedMember); len(planes) > 0 {
		tag := planes[0].Etcd().TagAt(target)
		pin = when(a.Kubeadm.EtcdTag != tag && (len(behind) > 0 || a.Kubeadm.EtcdTag != ""), a.PinEtcd(tag))
	}
	return engine.Plan{Findings: check.EtcdUpgrade(a.Facts, target, behind), Stages: []engine.Stage{
		each("download", "Download", together, behind, func(m *cluster.Machine) engine.Step { return a.FetchEtcd(m, target) }),
		snapshotStage(a, len(behind) > 0),
		onEtcd("kubeadm-config", "kubeadm's configuration", pin...),
		stage(membersStage, "Members", inTurn, behind, roll),
	}}
}
