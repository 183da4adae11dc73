package step

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
)

// waitingToSpare begins the message of a guard that waits. A member's name follows.
const waitingToSpare = "etcd to have quorum without "

// CanSpare refuses a disruption that would stop a member which etcd needs for its quorum.
func CanSpare(ctx context.Context, s *cluster.Survey, m *cluster.Machine, d engine.Disruption) error {
	if s = s.Current(); s == nil {
		return nil
	}
	f, err := s.Host(m).ProbeState(ctx)
	if err != nil {
		return err
	}
	now := m.WithState(f)
	if !s.Facts.MayRunMember(now) || !now.MemberStopsWith(d) {
		return nil
	}
	return checkMember(ctx, s, now, waitingToSpare+m.Name, etcd.Members.CanRestart)
}

// QuorumCheck refuses a change that rule objects to, on the membership as it is now.
// It first waits for as long as an election may take.
func QuorumCheck(ctx context.Context, s *cluster.Survey, awaited string, rule func(etcd.Members) error,
) (all etcd.Members, _ error) {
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
	refusal := engine.Refuse("%v", objection)
	return nil, engine.WithFix(refusal, "Start the unhealthy etcd members again: `kwiz status` lists them.")
}

// checkMember is QuorumCheck for a change to the machine's member. A machine without one passes.
func checkMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine, awaited string,
	rule func(etcd.Members, etcd.Member) error,
) error {
	_, err := QuorumCheck(ctx, s, awaited, func(all etcd.Members) error {
		if own, isMember := s.Facts.MemberAmong(all, m); isMember {
			return rule(all, own)
		}
		return nil
	})
	return err
}

// checkNotMember refuses for as long as the machine is a member. In 3.4 the list is each member's own, and may lag.
func checkNotMember(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	return checkMember(ctx, s, m, m.Name+" to be removed from etcd", func(_ etcd.Members, own etcd.Member) error {
		return fmt.Errorf("%s is still an etcd member", own)
	})
}

// KubeletRestart is what a restart of the machine's kubelet may stop. Containers run on through one,
// unless another version has been installed since the kubelet started.
func KubeletRestart(s *cluster.Survey, m *cluster.Machine) engine.Disruption {
	if node, _ := s.Facts.Node(m.Name); m.Facts != nil && m.Binary(host.Kubelet).Version == node.Kubelet {
		return engine.Nothing
	}
	return engine.StaticPods
}
