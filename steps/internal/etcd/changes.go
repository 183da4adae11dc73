package etcd

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"kwiz/engine"
)

// MoveLeader asks the leader to transfer the leadership to successor.
func (c *Client) MoveLeader(ctx context.Context, leader, successor Member) error {
	return c.ask(ctx, leader, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.MoveLeader(ctx, successor.ID)
		return err
	})
}

// Remove removes m from the cluster, through a member that stays.
func (c *Client) Remove(ctx context.Context, m, through Member) error {
	return c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.MemberRemove(ctx, m.ID)
		return err
	})
}

// AddLearner announces a member that does not vote, and so cannot cost the quorum.
func (c *Client) AddLearner(ctx context.Context, peerURLs []string, through Member) error {
	return c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.MemberAddAsLearner(ctx, peerURLs)
		return err
	})
}

// Promote makes a learner a voter. etcd refuses until the learner has caught up.
func (c *Client) Promote(ctx context.Context, learner, through Member) error {
	return c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		// clientv3's own MemberPromote would retry silently.
		cluster := etcdserverpb.NewClusterClient(member.ActiveConnection())
		_, err := cluster.MemberPromote(ctx, &etcdserverpb.MemberPromoteRequest{ID: learner.ID})
		return rpctypes.Error(err)
	})
}

// KnownToAll says which voter has yet to hear of the learner. A member that starts
// checks its own list against that of any one peer, and exits if they differ.
func (c *Client) KnownToAll(ctx context.Context, all Members, learner Member) error {
	for _, m := range all.Without(learner) {
		known, err := c.List(ctx, m)
		if err != nil {
			return err
		}
		if _, knows := known.ByID(learner.ID); !knows {
			return engine.NotYet("%s does not list the learner yet", m)
		}
	}
	return nil
}

// Compact discards all history, which is what frees space for Defragment to give back.
func (c *Client) Compact(ctx context.Context, through Member) error {
	return c.askUntilDeadline(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Compact(ctx, through.Revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return nil
		}
		return err
	})
}

// Defragment rewrites m's database. The member serves no requests meanwhile.
func (c *Client) Defragment(ctx context.Context, m Member) error {
	return c.askUntilDeadline(ctx, m, func(ctx context.Context, member *clientv3.Client) error {
		_, err := maintenance(member).Defragment(ctx, &etcdserverpb.DefragmentRequest{})
		return err
	})
}

// DisarmSpace clears the alarms of full databases, and no others.
func (c *Client) DisarmSpace(ctx context.Context, through Member) error {
	return c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		raised, err := member.AlarmList(ctx)
		if err != nil {
			return err
		}
		for _, alarm := range raised.Alarms {
			if alarm.Alarm == etcdserverpb.AlarmType_NOSPACE {
				if _, err := member.AlarmDisarm(ctx, (*clientv3.AlarmMember)(alarm)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func maintenance(member *clientv3.Client) etcdserverpb.MaintenanceClient {
	return etcdserverpb.NewMaintenanceClient(member.ActiveConnection())
}
