package step

import (
	"context"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// WithdrawCleanup undoes host.Withdraw, until the host is reset. Without its stacked member, a control plane would
// take the floating address back to an API server that cannot serve, so then it stays withdrawn.
var WithdrawCleanup = DefineCleanup(Cleanup{
	Kind: "withdraw", Title: "Restart the kubelet and the endpoint on %s, unless the host has left etcd", OnHost: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		m := s.Facts.Machines[name]
		if hasLeftEtcd(ctx, s, m) {
			return nil
		}
		return s.Host(m).UndoWithdraw(ctx)
	},
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		m := s.Facts.Machines[name]
		withdrawn, err := s.Host(m).Exists(ctx, host.Withdrawn)
		return withdrawn && !hasLeftEtcd(ctx, s, m), err
	},
})

// EndWithdrawal does a pending WithdrawCleanup now.
func EndWithdrawal(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if !WithdrawCleanup.IsPending(ctx, m.Name) {
		return nil
	}
	if err := s.Host(m).UndoWithdraw(ctx); err != nil {
		return err
	}
	WithdrawCleanup.Drop(ctx, m.Name)
	return nil
}

func hasLeftEtcd(ctx context.Context, s *cluster.Survey, m *cluster.Machine) bool {
	if !s.Facts.HasStackedMember(m) {
		return false
	}
	_, _, isMember, err := s.Member(ctx, m)
	return err == nil && !isMember
}
