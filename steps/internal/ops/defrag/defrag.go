// Package defrag has kwiz etcd defrag.
package defrag

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Defrag gives the members' free space back. It has no options, and its facts are the members that are worth it.
var Defrag = &op.Spec[struct{}, etcd.Members]{
	Info: op.Info{
		Name:    "etcd defrag",
		Short:   "Give the members' free space back, and clear a space alarm",
		Example: "  kwiz etcd defrag --yes",
		Menu: op.Menu{
			Group: "etcd", Title: "Defragment etcd", Summary: "Gives the members' free space back, and clears a space alarm.",
			Points: []string{"Members go in turn, the leader last.", "History is compacted only to end an alarm."},
		},
		Repairs: []string{finding.EtcdAlarm.ID},
		Lock:    op.HostsOnly, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Gather: func(ctx context.Context, e *op.Env, _ struct{}) (etcd.Members, error) {
		f := e.Read(ctx, e.Config.WithRole(config.Etcd)...).Facts
		if f.EtcdProblem != nil {
			return nil, op.Refusal(check.ReachEtcd(f))
		}
		return Fragmented(f.Etcd), nil
	},
	Check: func(f *cluster.Facts, _ struct{}, members etcd.Members) finding.List {
		fs := check.ReachEtcd(f)
		for _, m := range members {
			check.CanRestart(&fs, f.Etcd, m, m.String())
		}
		return append(fs, check.EtcdWarnings(f)...)
	},
	Plan: plan,
}

// Fragmented lists the healthy voters with enough to gain. Under a space alarm, that is all of them.
func Fragmented(all etcd.Members) etcd.Members {
	return lists.Filter(all, func(m etcd.Member) bool {
		return m.Healthy() && !m.Learner && (all.Full() || m.DBSize-m.DBInUse > max(m.DBSize/20, 1<<20))
	})
}

// plan takes one member at a time, the leader last. History is discarded only to end an alarm.
func plan(e *op.Env, _ struct{}, members etcd.Members) op.Plan {
	s, leads := e.Survey, func(m etcd.Member) bool { return m.Leader }
	roll := op.Stage{ID: "members", Title: "Members", Window: op.InTurn, Role: op.Rolling}
	for _, own := range slices.Concat(lists.Reject(members, leads), lists.Filter(members, leads)) {
		lane := engine.Lane{Host: own.String(), NoHost: true, Steps: []engine.Step{defragment(s, own)}}
		if m := s.Facts.HostOf(own); m != nil {
			lane.Host, lane.NoHost = m.Name, false
		}
		roll.Lanes = append(roll.Lanes, lane)
	}
	if !s.Facts.Etcd.Full() {
		return op.Plan{Stages: []op.Stage{roll}}
	}
	return op.Plan{Stages: []op.Stage{
		op.Once("compact", "Compact", op.EtcdLane, compact(s)),
		roll,
		op.Once("disarm", "Clear the alarm", op.EtcdLane, disarmSpace(s)),
	}}
}
