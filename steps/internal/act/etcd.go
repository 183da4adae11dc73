package act

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
)

func (a Actor) members(ctx context.Context) (etcd.Members, error) {
	if a.EtcdClient == nil {
		return nil, a.EtcdProblem
	}
	return a.EtcdClient.Members(ctx)
}

// member reads the membership, and finds the machine's member in it.
func (a Actor) member(ctx context.Context, m *cluster.Machine) (all etcd.Members, own etcd.Member, isMember bool, err error) {
	all, err = a.members(ctx)
	own, isMember = a.MemberAmong(all, m)
	return all, own, isMember, err
}

// MoveLeader hands etcd's lead to another member if the machine has it, which spares the cluster an election.
func (a Actor) MoveLeader(m *cluster.Machine) engine.Step {
	var own, successor etcd.Member
	return engine.Step{
		ID: "move-leader", Title: "Move etcd's leader away", Timeout: a.Config.Timeouts.Step,
		Skippable: true, // the others elect a leader by themselves, in a second or two
		Done: func(ctx context.Context) (bool, error) {
			all, member, _, err := a.member(ctx, m)
			next, found := all.Successor(member)
			own, successor = member, next
			return !member.Leader || !found, err
		},
		Do: func(ctx context.Context) error {
			engine.Logf(ctx, "handing the lead from %s to %s", own, successor)
			return a.EtcdClient.MoveLeader(ctx, own, successor)
		},
	}
}

// RemoveMember takes the machine's member out of etcd, and sees that it is gone.
func (a Actor) RemoveMember(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "remove-member", Title: "Remove the etcd member", Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			_, _, isMember, err := a.member(ctx, m)
			return !isMember, err
		},
		Guard: a.quorumGuard(m, etcd.Members.CanRemove),
		Do:    func(ctx context.Context) error { return a.removeMember(ctx, m) },
	}
}

// RemoveStale takes out a member that an earlier try left, unless it has come to life.
func (a Actor) RemoveStale(stale etcd.Member) engine.Step {
	find := func(all etcd.Members) (etcd.Member, bool) { return all.ByID(stale.ID) }
	return engine.Step{
		ID: fmt.Sprintf("stale-%x", stale.ID), Title: "Remove the stale member " + stale.String(), Timeout: a.Config.Timeouts.Step,
		Guard: func(ctx context.Context) error {
			_, err := a.guard(ctx, "etcd to be able to spare "+stale.String(), func(all etcd.Members) error {
				if now, isMember := find(all); !isMember {
					return nil
				} else if !now.Version.IsZero() {
					return fmt.Errorf("%s answers after all", now)
				}
				return all.CanRemove(stale)
			})
			return err
		},
		Do: func(ctx context.Context) error { return a.remove(ctx, stale.String(), find) },
	}
}

func (a Actor) removeMember(ctx context.Context, m *cluster.Machine) error {
	if a.API != nil && !a.External() {
		a.API.Avoid(m.Name) // its API server is about to lose its etcd
	}
	return a.remove(ctx, m.Name, func(all etcd.Members) (etcd.Member, bool) { return a.MemberAmong(all, m) })
}

func (a Actor) remove(ctx context.Context, name string, find func(etcd.Members) (etcd.Member, bool)) error {
	return engine.Await(ctx, "etcd to drop "+name, func(ctx context.Context) error {
		all, err := a.members(ctx)
		own, isMember := find(all)
		if err != nil || !isMember {
			return err
		}
		// Asked again here, since etcd may put a removal off for seconds.
		if err := all.CanRemove(own); err != nil {
			return engine.Retryable(err)
		}
		through, _ := all.Successor(own)
		if err := a.EtcdClient.Remove(ctx, own, through); err != nil {
			return err
		}
		engine.Logf(ctx, "removed the member %s (%x)", own, own.ID)
		return engine.NotYet("the member list has yet to confirm it")
	})
}

// dropLearner takes out the learner of a join that failed, which would block every later one.
func (a Actor) dropLearner(ctx context.Context, m *cluster.Machine) error {
	if _, own, isMember, err := a.member(ctx, m); err != nil || isMember && !own.Learner {
		return err
	}
	if err := a.removeMember(ctx, m); err != nil || !a.External() {
		return err
	}
	return a.retire(ctx, m)
}

// healthyMember says why the machine is not a healthy voter.
func (a Actor) healthyMember(ctx context.Context, m *cluster.Machine) error {
	_, own, isMember, err := a.member(ctx, m)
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
