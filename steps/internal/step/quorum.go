package step

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
)

// CanSpare refuses a disruption that would stop a member which etcd needs for its quorum.
func CanSpare(ctx context.Context, s *cluster.Survey, m *cluster.Machine, d engine.Disruption) error {
	if s = s.Current(); s == nil {
		return nil
	}
	f, err := s.Host(m).QuickProbe(ctx)
	if err != nil {
		return err
	}
	now := m.With(f)
	if !s.Facts.MayRunMember(now) || !now.MemberStopsWith(d) {
		return nil
	}
	return quorumGuard(s, now, etcd.Members.CanRestart)(ctx)
}

// QuorumCheck refuses a change that rule objects to, on the membership as it is now.
// It waits out an election before it takes no for an answer.
func QuorumCheck(ctx context.Context, s *cluster.Survey, awaited string, rule func(etcd.Members) error) (all etcd.Members, _ error) {
	limited, cancel := context.WithTimeout(ctx, 3*s.Timeouts.Request)
	defer cancel()
	var objection error
	err := engine.Await(limited, awaited, func(ctx context.Context) (err error) {
		if all, err = s.Members(ctx); err == nil {
			err = rule(all)
		}
		if ctx.Err() == nil || objection == nil {
			objection = err
		}
		return engine.Retryable(err)
	})
	if err == nil || ctx.Err() != nil {
		return all, err
	}
	return nil, engine.WithFix(engine.Refuse("%v", objection), "Bring the unhealthy members back; kwiz status shows them.")
}

// quorumGuard is guard for a change to the machine's member, if it has one.
func quorumGuard(s *cluster.Survey, m *cluster.Machine, rule func(etcd.Members, etcd.Member) error) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := QuorumCheck(ctx, s, "etcd to be able to spare "+m.Name, func(all etcd.Members) error {
			if own, isMember := s.Facts.MemberAmong(all, m); isMember {
				return rule(all, own)
			}
			return nil
		})
		return err
	}
}

// goneGuard refuses for as long as the machine is a member.
func goneGuard(s *cluster.Survey, m *cluster.Machine) func(context.Context) error {
	return func(ctx context.Context) error {
		// In 3.4 the member list is each member's own, and may lag.
		_, err := QuorumCheck(ctx, s, m.Name+" to be out of etcd", func(all etcd.Members) error {
			if own, isMember := s.Facts.MemberAmong(all, m); isMember {
				return fmt.Errorf("%s is still a member of etcd", own)
			}
			return nil
		})
		return err
	}
}

// KubeletRestart is what a restart of the machine's kubelet may stop. Containers run on through one,
// unless another version has been installed since the kubelet started.
func KubeletRestart(s *cluster.Survey, m *cluster.Machine) engine.Disruption {
	if node, _ := s.Facts.Node(m.Name); m.Facts != nil && m.Facts.Programs[host.Kubelet].Version == node.Kubelet {
		return engine.Nothing
	}
	return engine.StaticPods
}
