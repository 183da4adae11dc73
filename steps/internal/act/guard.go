package act

import (
	"context"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
)

// A step says what it may stop on its host. Whether that is a member of etcd depends on what the host runs at that
// moment, whatever its roles.

// GuardMembers gives each step that may stop a member the quorum guard, and has the members' hosts take turns.
func (a Actor) GuardMembers(plan *engine.Plan) {
	for i, stage := range plan.Stages {
		atStake := 0
		for _, lane := range stage.Lanes {
			m, worst := a.Machines[lane.Host], engine.Nothing
			for j, step := range lane.Steps {
				if step.Disrupts != engine.Nothing {
					lane.Steps[j].Guard, worst = a.guarded(m, step), max(worst, step.Disrupts)
				}
			}
			if worst != engine.Nothing && a.StopsMember(m, worst) {
				atStake++
			}
		}
		if atStake > 1 { // two guards side by side would each count on the other's member
			plan.Stages[i].Window = 1
		}
	}
}

func (a Actor) guarded(m *cluster.Machine, step engine.Step) func(context.Context) error {
	return func(ctx context.Context) error {
		if step.Guard != nil {
			if err := step.Guard(ctx); err != nil {
				return err
			}
		}
		return a.canSpare(ctx, m, step.Disrupts)
	}
}

// canSpare refuses a disruption that would stop a member which etcd needs for its quorum.
func (a Actor) canSpare(ctx context.Context, m *cluster.Machine, d engine.Disruption) error {
	a, created := a.current()
	if !created {
		return nil
	}
	f, err := a.Host(m).QuickProbe(ctx)
	if err != nil {
		return err
	}
	now := &cluster.Machine{Host: m.Host, Facts: f, Details: m.Details}
	if !a.MayRunMember(now) || !now.MemberStopsWith(d) {
		return nil
	}
	return a.quorumGuard(now, etcd.Members.CanRestart)(ctx)
}

// guard refuses a change that rule objects to, on the membership as it is now.
// It waits out an election before it takes no for an answer.
func (a Actor) guard(ctx context.Context, awaited string, rule func(etcd.Members) error) (all etcd.Members, _ error) {
	patience, cancel := context.WithTimeout(ctx, 3*a.Config.Timeouts.Request)
	defer cancel()
	var objection error
	err := engine.Await(patience, awaited, func(ctx context.Context) (err error) {
		if all, err = a.members(ctx); err == nil {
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
func (a Actor) quorumGuard(m *cluster.Machine, rule func(etcd.Members, etcd.Member) error) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := a.guard(ctx, "etcd to be able to spare "+m.Name, func(all etcd.Members) error {
			if own, isMember := a.MemberAmong(all, m); isMember {
				return rule(all, own)
			}
			return nil
		})
		return err
	}
}

// goneGuard refuses for as long as the machine is a member.
func (a Actor) goneGuard(m *cluster.Machine) func(context.Context) error {
	return func(ctx context.Context) error {
		// In 3.4 the member list is each member's own, and may lag.
		_, err := a.guard(ctx, m.Name+" to be out of etcd", func(all etcd.Members) error {
			if own, isMember := a.MemberAmong(all, m); isMember {
				return fmt.Errorf("%s is still a member of etcd", own)
			}
			return nil
		})
		return err
	}
}

// kubeletRestart is what a restart of the machine's kubelet may stop. Containers run on through one,
// unless another version has been installed since the kubelet started.
func (a Actor) kubeletRestart(m *cluster.Machine) engine.Disruption {
	if node, _ := a.Node(m.Name); m.Facts != nil && m.Facts.Programs[host.Kubelet].Version == node.Kubelet {
		return engine.Nothing
	}
	return engine.StaticPods
}

// kubeletRestartForCertificates is kubeletRestart, unless there is no quorum to keep: new certificates are to bring it back.
func (a Actor) kubeletRestartForCertificates(m *cluster.Machine) engine.Disruption {
	if a.APIProblem != nil || !a.Etcd.HasQuorum() {
		return engine.Nothing
	}
	return a.kubeletRestart(m)
}
