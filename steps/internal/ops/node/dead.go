package node

import (
	"context"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/op"
)

// heartbeat is when a node had last renewed its lease, and when kwiz read that.
type heartbeat struct {
	kube.Heartbeat
	read time.Time
}

// readHeartbeats reads the leaving nodes' leases. A dry run does not get to confirmDeath, so it watches the hosts too.
func (c *Change) readHeartbeats(ctx context.Context, e *op.Env) error {
	c.heartbeats, c.SignsOfLife = map[string]heartbeat{}, map[string]string{}
	reading, cancel := context.WithTimeout(ctx, e.Config.Timeouts.Step)
	defer cancel()
	for _, node := range c.existingNodes(c.Leaving) {
		seen, err := e.Survey.API.Heartbeat(reading, node)
		if err != nil {
			return err
		}
		c.heartbeats[node] = heartbeat{seen, time.Now()}
	}
	if e.DryRun {
		for _, m := range c.Leaving {
			c.SignsOfLife[m.Name], _ = signOfLife(ctx, e.Survey, m, c.heartbeats[m.Name])
		}
	}
	return nil
}

// confirmDeath refuses if a host that is said to be dead answers over SSH or in etcd, or renews its node's lease.
func confirmDeath(e *op.Env, c *Change) []op.Stage {
	if !c.Departure.Dead {
		return nil
	}
	s := e.Survey
	confirm := func(m *cluster.Machine) engine.Step {
		return engine.Step{
			ID: "dead", Title: "Confirm that " + m.Name + " is down",
			Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
			Do: func(ctx context.Context) error {
				sign, err := signOfLife(ctx, s, m, c.heartbeats[m.Name])
				if sign != "" {
					refusal := engine.Refuse("%s is not dead: %s", m.Name, sign)
					return engine.WithFix(refusal, "Power "+m.Name+" off, or leave out --dead.")
				}
				if own, isMember := s.Facts.Member(m); isMember && err == nil {
					s.Etcd.GiveUp(own)
				}
				return err
			},
		}
	}
	return []op.Stage{op.Each("dead", "Confirm host is down", op.Together, c.Leaving, confirm)}
}

// signOfLife watches the machine for as long as its kubelet would need to renew its lease.
func signOfLife(ctx context.Context, s *cluster.Survey, m *cluster.Machine, seen heartbeat) (sign string, _ error) {
	const margin = 2 * time.Second
	until := seen.read.Add(seen.Every + margin)
	if node, exists := s.Facts.Node(m.Name); !exists || node.Silent || seen.Every == 0 {
		until = time.Time{} // the cluster has watched it for far longer
	}
	// SSH and etcd are asked again, since the operator may have spent a long time on the review.
	sshAnswers := make(chan bool, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
		defer cancel()
		err := cluster.ErrUnlisted
		if m.Address != "" {
			_, err = s.Host(m).ProbeProgress(ctx)
		}
		sshAnswers <- ctx.Err() == nil && cluster.Answered(err)
	}()
	if _, own, _, _ := s.Member(ctx, m); !own.Version.IsZero() {
		sign = "its etcd member answers"
	}
	err := engine.Await(ctx, m.Name+" to show no sign of life", func(ctx context.Context) error {
		if s.API == nil || sign != "" {
			return nil
		}
		now, err := s.API.Heartbeat(ctx, m.Name)
		if err == nil && now.Last.After(seen.Last) {
			sign = "its kubelet has renewed its lease"
		} else if err == nil && time.Now().Before(until) {
			return engine.NotYet("no lease renewal so far; a running kubelet renews its lease every %v", seen.Every)
		}
		return err
	})
	if <-sshAnswers {
		sign = "the host answers SSH"
	}
	return sign, err
}

// releasePods lets a dead node's pods and volumes go elsewhere, without waiting for its kubelet.
func releasePods(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "release", Title: "Release pods and volumes", Timeout: s.Timeouts.Drain, Interruptible: true,
		Done: func(ctx context.Context) (bool, error) {
			_, exists, err := s.API.Node(ctx, m.Name)
			return !exists, err
		},
		Do: func(ctx context.Context) error {
			if err := s.API.SetScheduling(ctx, m.Name, kube.Cordoned); err != nil {
				return err
			}
			if err := s.API.Taint(ctx, m.Name, kube.OutOfService); err != nil {
				return err
			}
			pods, err := s.API.ForgetPods(ctx, m.Name)
			for _, pod := range pods {
				engine.Report(ctx, event.Item{Name: pod, State: "released", Done: true})
			}
			if err != nil {
				return err
			}
			return s.API.AwaitDetached(ctx, m.Name)
		},
	}
}
