package defrag

import (
	"context"

	"github.com/dustin/go-humanize"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/step"
)

// compact discards etcd's history. In a full database that is what makes room.
func compact(s *cluster.Survey) engine.Step {
	return throughLeader(s, "compact", "Discard the history", s.Etcd.Compact)
}

// disarmSpace lets etcd take writes again, and sees that it has no alarm of space left.
func disarmSpace(s *cluster.Survey) engine.Step {
	return throughLeader(s, "disarm", "Clear the space alarm", func(ctx context.Context, leader etcd.Member) error {
		if err := s.Etcd.DisarmSpace(ctx, leader); err != nil {
			return err
		}
		err := engine.Await(ctx, "the alarm to be gone", func(ctx context.Context) error {
			all, err := s.Members(ctx)
			if all.Full() {
				return engine.Refuse("the alarm is back: the data that is in use fills the quota")
			}
			return err
		})
		return engine.WithFix(err, "Raise etcd's quota-backend-bytes, or delete some data.")
	})
}

func throughLeader(s *cluster.Survey, id, title string, do func(context.Context, etcd.Member) error) engine.Step {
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

// defragment gives a member's free space back. It serves nobody meanwhile, so that counts as a restart.
func defragment(s *cluster.Survey, member etcd.Member) engine.Step {
	find := func(all etcd.Members) (etcd.Member, bool) { return all.ByPeerURL(member.PeerURLs...) }
	return engine.Step{
		ID: "defragment", Title: "Defragment", Timeout: s.Timeouts.Snapshot,
		Do: func(ctx context.Context) error {
			all, err := step.QuorumCheck(ctx, s, "etcd to be able to spare "+member.String(), func(all etcd.Members) error {
				own, _ := find(all)
				return all.CanRestart(own)
			})
			if err != nil {
				return err
			}
			before, _ := find(all)
			if successor, found := all.Successor(before); before.Leader && found {
				engine.Logf(ctx, "handing the lead from %s to %s", before, successor)
				if err := s.Etcd.MoveLeader(ctx, before, successor); err != nil {
					return err
				}
			}
			if err := engine.During(ctx, "the database to be rewritten", func() error { return s.Etcd.Defragment(ctx, member) }); err != nil {
				return err
			}
			return engine.Await(ctx, member.String()+" to be healthy", func(ctx context.Context) error {
				all, err := s.Members(ctx)
				if after, _ := find(all); err == nil && !after.Healthy() {
					return engine.NotYet("%s", after.Problem)
				} else if err == nil {
					engine.Logf(ctx, "from %s to %s", humanize.Bytes(uint64(before.DBSize)), humanize.Bytes(uint64(after.DBSize)))
				}
				return err
			})
		},
	}
}
