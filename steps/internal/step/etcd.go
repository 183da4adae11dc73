package step

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
)

// MoveLeader transfers etcd's leadership if the machine's member has it, which spares the cluster an election.
func MoveLeader(s *cluster.Survey, m *cluster.Machine) engine.Step {
	var own, successor etcd.Member
	return engine.Step{
		ID: "move-leader", Title: "Move etcd leadership", Timeout: s.Timeouts.Step,
		Skippable: true, // the others elect a leader by themselves, in a second or two
		Done: func(ctx context.Context) (bool, error) {
			all, member, _, err := s.Member(ctx, m)
			next, found := all.Successor(member)
			own, successor = member, next
			return !member.Leader || !found, err
		},
		Do: func(ctx context.Context) error {
			engine.Logf(ctx, "moving etcd leadership from %s to %s", own, successor)
			return s.Etcd.MoveLeader(ctx, own, successor)
		},
	}
}

// RemoveMember takes the machine's member out of etcd, and waits until the member list confirms that.
func RemoveMember(s *cluster.Survey, m *cluster.Machine) engine.Step {
	var serves bool // otherwise the API server has lost its etcd already, and its host may be down
	return engine.Step{
		ID: "remove-member", Title: "Remove the etcd member", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			_, own, isMember, err := s.Member(ctx, m)
			serves = own.Healthy()
			return !isMember, err
		},
		Guard: func(ctx context.Context) error {
			return checkMember(ctx, s, m, waitingToSpare+m.Name, etcd.Members.CanRemove)
		},
		Do: func(ctx context.Context) error {
			if node, _ := s.Facts.Node(m.Name); serves && node.Ready() && m.WasRead() {
				if err := StopAPIServerBeforeEtcd(ctx, s, m); err != nil {
					return err
				}
			}
			if err := RemoveMemberOf(ctx, s, m); err != nil {
				return err
			}
			apiServerCleanup.Drop(ctx, m.Name) // without its member, the API server is of no use
			return nil
		},
	}
}

// RemoveStale removes a member that an earlier attempt left behind, unless the member answers by now.
func RemoveStale(s *cluster.Survey, stale etcd.Member) engine.Step {
	find := func(all etcd.Members) (etcd.Member, bool) { return all.ByID(stale.ID) }
	return engine.Step{
		ID: fmt.Sprintf("stale-%x", stale.ID), Title: "Remove stale member " + stale.String(),
		Timeout: s.Timeouts.Step,
		Guard: func(ctx context.Context) error {
			_, err := QuorumCheck(ctx, s, waitingToSpare+stale.String(), func(all etcd.Members) error {
				if now, isMember := find(all); !isMember {
					return nil
				} else if !now.Version.IsZero() {
					return fmt.Errorf("%s answers, so the member is not stale", now)
				}
				return all.CanRemove(stale)
			})
			return err
		},
		Do: func(ctx context.Context) error { return removeAndAwait(ctx, s, stale.String(), find) },
	}
}

// RemoveMemberOf is the work of RemoveMember, for use within another step.
func RemoveMemberOf(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if s.API != nil && !s.Facts.External() {
		s.API.Avoid(m.Name) // its API server is about to lose its etcd
	}
	find := func(all etcd.Members) (etcd.Member, bool) { return s.Facts.MemberAmong(all, m) }
	return removeAndAwait(ctx, s, m.Name, find)
}

type memberFinder func(etcd.Members) (etcd.Member, bool)

func removeAndAwait(ctx context.Context, s *cluster.Survey, name string, find memberFinder) error {
	return engine.Await(ctx, "etcd to remove "+name, func(ctx context.Context) error {
		all, err := s.Members(ctx)
		own, isMember := find(all)
		if err != nil || !isMember {
			return err
		}
		// The quorum is checked at every try, since etcd may put a removal off for seconds.
		if err := all.CanRemove(own); err != nil {
			return engine.Retryable(err)
		}
		through, _ := all.Successor(own)
		if err := s.Etcd.Remove(ctx, own, through); err != nil {
			return err
		}
		engine.Logf(ctx, "removed the member %s (%x)", own, own.ID)
		return engine.NotYet("the member list does not show the removal yet")
	})
}

// MemberHealth returns nil if the machine's member is a healthy voter, and otherwise the reason.
func MemberHealth(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	_, own, isMember, err := s.Member(ctx, m)
	switch {
	case err != nil:
		return err
	case !isMember:
		return errors.New("etcd has no member with the peer URL of " + m.Name)
	case own.Learner:
		return engine.NotYet("the etcd member on %s is still a learner", m.Name)
	case !own.Healthy():
		return engine.NotYet("the etcd member on %s: %s", m.Name, own.Problem)
	}
	return nil
}

// LearnerCleanup takes out the learner of a join that failed, which would block every later join.
var LearnerCleanup = DefineCleanup(Cleanup{
	Kind: "learner", Title: "Remove %s from etcd if it is still a learner", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		m := s.Facts.Machines[name]
		if _, own, isMember, err := s.Member(ctx, m); err != nil || isMember && !own.Learner {
			return err
		}
		if err := RemoveMemberOf(ctx, s, m); err != nil || !s.Facts.External() {
			return err
		}
		return Retire(ctx, s, m)
	},
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		_, own, _, err := s.Member(ctx, s.Facts.Machines[name])
		return own.Learner, err
	},
})
