package step

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
)

// MoveLeader hands etcd's lead to another member if the machine has it, which spares the cluster an election.
func MoveLeader(s *cluster.Survey, m *cluster.Machine) engine.Step {
	var own, successor etcd.Member
	return engine.Step{
		ID: "move-leader", Title: "Move etcd's leader away", Timeout: s.Timeouts.Step,
		Skippable: true, // the others elect a leader by themselves, in a second or two
		Done: func(ctx context.Context) (bool, error) {
			all, member, _, err := s.Member(ctx, m)
			next, found := all.Successor(member)
			own, successor = member, next
			return !member.Leader || !found, err
		},
		Do: func(ctx context.Context) error {
			engine.Logf(ctx, "handing the lead from %s to %s", own, successor)
			return s.Etcd.MoveLeader(ctx, own, successor)
		},
	}
}

// RemoveMember takes the machine's member out of etcd, and sees that it is gone.
func RemoveMember(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "remove-member", Title: "Remove the etcd member", Timeout: s.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			_, _, isMember, err := s.Member(ctx, m)
			return !isMember, err
		},
		Guard: quorumGuard(s, m, etcd.Members.CanRemove),
		Do:    func(ctx context.Context) error { return RemoveMemberOf(ctx, s, m) },
	}
}

// RemoveStale takes out a member that an earlier try left, unless it has come to life.
func RemoveStale(s *cluster.Survey, stale etcd.Member) engine.Step {
	find := func(all etcd.Members) (etcd.Member, bool) { return all.ByID(stale.ID) }
	return engine.Step{
		ID: fmt.Sprintf("stale-%x", stale.ID), Title: "Remove the stale member " + stale.String(), Timeout: s.Timeouts.Step,
		Guard: func(ctx context.Context) error {
			_, err := QuorumCheck(ctx, s, "etcd to be able to spare "+stale.String(), func(all etcd.Members) error {
				if now, isMember := find(all); !isMember {
					return nil
				} else if !now.Version.IsZero() {
					return fmt.Errorf("%s answers after all", now)
				}
				return all.CanRemove(stale)
			})
			return err
		},
		Do: func(ctx context.Context) error { return removeAndAwait(ctx, s, stale.String(), find) },
	}
}

func RemoveMemberOf(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if s.API != nil && !s.Facts.External() {
		s.API.Avoid(m.Name) // its API server is about to lose its etcd
	}
	return removeAndAwait(ctx, s, m.Name, func(all etcd.Members) (etcd.Member, bool) { return s.Facts.MemberAmong(all, m) })
}

func removeAndAwait(ctx context.Context, s *cluster.Survey, name string, find func(etcd.Members) (etcd.Member, bool)) error {
	return engine.Await(ctx, "etcd to drop "+name, func(ctx context.Context) error {
		all, err := s.Members(ctx)
		own, isMember := find(all)
		if err != nil || !isMember {
			return err
		}
		// Asked again here, since etcd may put a removal off for seconds.
		if err := all.CanRemove(own); err != nil {
			return engine.Retryable(err)
		}
		through, _ := all.Successor(own)
		if err := s.Etcd.Remove(ctx, own, through); err != nil {
			return err
		}
		engine.Logf(ctx, "removed the member %s (%x)", own, own.ID)
		return engine.NotYet("the member list has yet to confirm it")
	})
}

func dropLearner(ctx context.Context, s *cluster.Survey, name string) error {
	m := s.Facts.Machines[name]
	if _, own, isMember, err := s.Member(ctx, m); err != nil || isMember && !own.Learner {
		return err
	}
	if err := RemoveMemberOf(ctx, s, m); err != nil || !s.Facts.External() {
		return err
	}
	return Retire(ctx, s, m)
}

// MemberHealth says why the machine is not a healthy voter.
func MemberHealth(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	_, own, isMember, err := s.Member(ctx, m)
	switch {
	case err != nil:
		return err
	case !isMember:
		return errors.New("etcd has no member with its peer URL")
	case own.Learner:
		return engine.NotYet("its etcd member is still a learner")
	case !own.Healthy():
		return engine.NotYet("its etcd member: %s", own.Problem)
	}
	return nil
}

// LearnerCleanup takes out the learner of a join that failed, which would block every later join.
var LearnerCleanup = DefineCleanup(Cleanup{
	Kind: "learner", Title: "Take %s out of etcd if it is still a learner", OnHost: true,
	Undo: dropLearner,
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		_, own, _, err := s.Member(ctx, s.Facts.Machines[name])
		return own.Learner, err
	},
})
