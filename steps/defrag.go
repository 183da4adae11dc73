package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/etcd"
)

func (c *Cluster) defrag(ctx context.Context, cfg *config.Config, _ Request) (act.Actor, engine.Plan, error) {
	a := c.survey(ctx, cfg, etcdHosts(cfg))
	if a.EtcdProblem != nil {
		return a, engine.Plan{Findings: check.ReachEtcd(a.Facts)}, nil
	}
	return a, planDefrag(a), nil
}

// planDefrag takes one member at a time, the leader last. History is discarded only to end an alarm.
func planDefrag(a act.Actor) engine.Plan {
	worthwhile := func(m etcd.Member) bool { return m.DBSize-m.DBInUse > max(m.DBSize/20, 1<<20) }
	full := a.Etcd.Full()
	members := only(a.Etcd, func(m etcd.Member) bool {
		return m.Healthy() && !m.Learner && (full || worthwhile(m))
	})
	leads := func(m etcd.Member) bool { return m.Leader }
	roll := engine.Stage{ID: membersStage, Title: "Members", Window: inTurn}
	for _, member := range slices.Concat(except(members, leads), only(members, leads)) {
		lane := onNoHost(member.String(), a.Defragment(member))
		if m := a.HostOf(member); m != nil {
			lane = engine.On(m.Name, lane.Steps...)
		}
		roll.Lanes = append(roll.Lanes, lane)
	}
	return engine.Plan{Findings: check.Defrag(a.Facts, members), Stages: []engine.Stage{
		onEtcd("compact", "Compact", when(full, a.Compact())...),
		roll,
		onEtcd("disarm", "Clear the alarm", when(full, a.DisarmSpace())...),
	}}
}
