package etcd

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"kwiz/engine"
)

// MoveLeader asks the leader to hand over.
func (c *Client) MoveLeader(ctx context.Context, leader, successor Member) error {
	return c.ask(ctx, leader, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.MoveLeader(ctx, successor.ID)
		return err
	})
}

// Remove asks a member that stays to take m out.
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

// Promote makes a learner a voter. etcd declines until it has caught up.
func (c *Client) Promote(ctx context.Context, learner, through Member) error {
	return c.ask(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		// Not through the client's own method, which would retry in silence.
		_, err := etcdserverpb.NewClusterClient(member.ActiveConnection()).MemberPromote(ctx, &etcdserverpb.MemberPromoteRequest{ID: learner.ID})
		return rpctypes.Error(err)
	})
}

// KnownToAll says which voter has yet to hear of the learner. A member that starts
// checks its own list against that of any one peer, and exits if they differ.
func (c *Client) KnownToAll(ctx context.Context, all Members, learner Member) error {
	for _, m := range all.Without(learner) {
		roll, err := c.List(ctx, m)
		if err != nil {
			return err
		}
		if _, knows := roll.ByID(learner.ID); !knows {
			return engine.NotYet("%s has not heard of it", m)
		}
	}
	return nil
}

// Compact discards all history, which is what frees space for Defragment to give back.
func (c *Client) Compact(ctx context.Context, through Member) error {
	return c.askAtLength(ctx, through, func(ctx context.Context, member *clientv3.Client) error {
		_, err := member.Compact(ctx, through.Revision, clientv3.WithCompactPhysical())
		if errors.Is(err, rpctypes.ErrCompacted) {
			return nil
		}
		return err
	})
}

// Defragment rewrites m's database. It serves nobody meanwhile.
func (c *Client) Defragment(ctx context.Context, m Member) error {
	return c.askAtLength(ctx, m, func(ctx context.Context, member *clientv3.Client) error {
		_, err := etcdserverpb.NewMaintenanceClient(member.ActiveConnection()).Defragment(ctx, &etcdserverpb.DefragmentRequest{})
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

// Full reports whether etcd refuses writes because a database has reached its quota.
func (ms Members) Full() bool {
	return slices.ContainsFunc(ms, func(m Member) bool {
		return slices.ContainsFunc(m.Alarms, func(alarm string) bool { return strings.Contains(alarm, etcdserverpb.AlarmType_NOSPACE.String()) })
	})
}
