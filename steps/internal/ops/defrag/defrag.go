// Package defrag has kwiz etcd defrag.
package defrag

import (
	"cmp"
	"context"
	"slices"

	"github.com/dustin/go-humanize"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Defrag gives the members' free space back. It has no options, and its facts are the Fragmented members.
var Defrag = &op.Spec[struct{}, etcd.Members]{
	Info: op.Info{
		Name:    "etcd defrag",
		Short:   "Defragment the etcd members, and clear a NOSPACE alarm",
		Example: "  kwiz etcd defrag --yes",
		Menu: op.Menu{
			Group: "etcd", Key: "D", Title: "Defragment etcd",
			Summary: "Frees unused space in each member's database, and clears a NOSPACE alarm.",
			Points: []string{
				"Members are defragmented one at a time, the leader last.",
				"History is compacted only to clear an alarm.",
			},
		},
		Lock: op.HostsOnly, Hooks: op.AroundEachTurn, Sessions: true, APIOnly: true,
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

// plan takes one member at a time, the leader last. Only a space alarm has history compacted, to make room.
func plan(e *op.Env, _ struct{}, members etcd.Members) op.Plan {
	s, leads := e.Survey, func(m etcd.Member) bool { return m.Leader }
	roll := op.Stage{ID: "members", Title: "etcd members", Window: op.InTurn, Role: op.Rolling}
	for _, own := range slices.Concat(lists.Reject(members, leads), lists.Filter(members, leads)) {
		lane := engine.Lane{Host: own.String(), NoHost: true, Steps: []engine.Step{defragment(s, own)}}
		if m := s.Facts.HostOf(own); m != nil {
			lane.Host, lane.NoHost = m.Name, false
		}
		roll.Lanes = append(roll.Lanes, lane)
	}
	p := op.Plan{Stages: []op.Stage{roll}}
	if len(members) > 0 {
		object := "etcd on " + finding.Some(roll.Hosts())
		largest := slices.MaxFunc(members, func(a, b etcd.Member) int { return cmp.Compare(a.DBSize, b.DBSize) })
		now := size(largest) + ", " + humanize.Bytes(uint64(largest.DBInUse)) + " in use"
		p.Preview.Summary = []event.Change{{Object: object, From: now, To: "defragmented"}}
		p.Results = []event.Change{{Object: object, To: "defragmented"}}
	}
	if !s.Facts.Etcd.Full() {
		return p
	}
	p.Stages = []op.Stage{
		op.Once("compact", "Compact", op.EtcdLane, onLeader(s, "compact", "Compact etcd's history", s.Etcd.Compact)),
		roll,
		op.Once("disarm", "Clear the alarm", op.EtcdLane, disarmSpace(s)),
	}
	alarm := []event.Change{
		{Object: "etcd history", To: "compacted to the current revision"},
		{Object: "NOSPACE alarm", From: "raised", To: "cleared"},
	}
	p.Preview.Summary, p.Results = append(p.Preview.Summary, alarm...), append(p.Results, alarm...)
	return p
}

// disarmSpace lets etcd take writes again, and checks that no space alarm is left.
func disarmSpace(s *cluster.Survey) engine.Step {
	return onLeader(s, "disarm", "Clear the NOSPACE alarm", func(ctx context.Context, leader etcd.Member) error {
		if err := s.Etcd.DisarmSpace(ctx, leader); err != nil {
			return err
		}
		err := engine.Await(ctx, "the NOSPACE alarm to clear", func(ctx context.Context) error {
			all, err := s.Members(ctx)
			if all.Full() {
				return engine.Refuse("the NOSPACE alarm is raised again: the data in use fills the quota")
			}
			return err
		})
		return engine.WithFix(err, "Raise etcd's quota-backend-bytes, or delete some data.")
	})
}

func onLeader(s *cluster.Survey, id, title string, do func(context.Context, etcd.Member) error) engine.Step {
	return engine.Step{
		ID: id, Title: title, Timeout: s.Timeouts.Snapshot,
		Do: func(ctx context.Context) error {
			all, err := step.QuorumCheck(ctx, s, "etcd to have a leader", etcd.Members.CanServe)
			if err != nil {
				return err
			}
			leader, _ := all.Leader()
			return do(ctx, leader)
		},
	}
}

// defragment gives a member's free space back. The member serves nobody meanwhile, which counts as a restart.
func defragment(s *cluster.Survey, member etcd.Member) engine.Step {
	name := member.String()
	find := func(all etcd.Members) (etcd.Member, bool) { return all.ByPeerURL(member.PeerURLs...) }
	return engine.Step{
		ID: "defragment", Title: "Defragment", Timeout: s.Timeouts.Snapshot,
		Do: func(ctx context.Context) error {
			all, err := step.QuorumCheck(ctx, s, "etcd to have quorum without "+name, func(all etcd.Members) error {
				own, _ := find(all)
				return all.CanRestart(own)
			})
			if err != nil {
				return err
			}
			before, _ := find(all)
			if successor, found := all.Successor(before); before.Leader && found {
				engine.Logf(ctx, "moving etcd leadership from %s to %s", before, successor)
				if err := s.Etcd.MoveLeader(ctx, before, successor); err != nil {
					return err
				}
			}
			rewrite := func() error { return s.Etcd.Defragment(ctx, member) }
			if err := engine.During(ctx, "the database to be rewritten", rewrite); err != nil {
				return err
			}
			return engine.Await(ctx, name+" to be healthy", func(ctx context.Context) error {
				all, err := s.Members(ctx)
				if err != nil {
					return err
				}
				after, _ := find(all)
				if !after.Healthy() {
					return engine.NotYet("%s", after.Problem)
				}
				engine.Logf(ctx, "database size: %s before, %s now", size(before), size(after))
				return nil
			})
		},
	}
}

func size(m etcd.Member) string { return humanize.Bytes(uint64(m.DBSize)) }
