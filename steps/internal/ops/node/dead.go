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

// Heartbeat is when a node had last renewed its lease, and when kwiz read that.
type Heartbeat struct {
	kube.Heartbeat
	Read time.Time
}

// readHeartbeats also watches the dead for a dry run, which takes no step that would.
func (c *Change) readHeartbeats(ctx context.Context, e *op.Env) error {
	c.Heartbeats, c.SignsOfLife = map[string]Heartbeat{}, map[string]string{}
	reading, cancel := context.WithTimeout(ctx, e.Config.Timeouts.Step)
	defer cancel()
	for _, node := range c.leavingNodes() {
		seen, err := e.Survey.API.Heartbeat(reading, node)
		if err != nil {
			return err
		}
		c.Heartbeats[node] = Heartbeat{seen, time.Now()}
	}
	if e.DryRun {
		for _, m := range c.Leaving {
			c.SignsOfLife[m.Name], _ = signOfLife(ctx, e.Survey, m, c.Heartbeats[m.Name])
		}
	}
	return nil
}

// confirmDeath watches the hosts that the operator says are off.
func confirmDeath(e *op.Env, c *Change) []op.Stage {
	if !c.Departure.Dead {
		return nil
	}
	confirm := func(m *cluster.Machine) engine.Step { return confirmDead(e.Survey, m, c.Heartbeats[m.Name]) }
	return []op.Stage{op.Each("dead", "Watch for signs of life", op.Together, c.Leaving, confirm)}
}

// confirmDead refuses if the machine shows any sign of life: over SSH, in etcd, or by renewing its node's lease.
func confirmDead(s *cluster.Survey, m *cluster.Machine, seen Heartbeat) engine.Step {
	return engine.Step{
		ID: "dead", Title: "See that it is off", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			sign, err := signOfLife(ctx, s, m, seen)
			if sign != "" {
				return engine.WithFix(engine.Refuse("%s is not dead: %s", m.Name, sign), "Power it off, or leave out --dead.")
			}
			if own, isMember := s.Facts.Member(m); isMember && err == nil {
				s.Etcd.GiveUp(own)
			}
			return err
		},
	}
}

// signOfLife watches the machine for as long as its kubelet would need to renew its lease.
func signOfLife(ctx context.Context, s *cluster.Survey, m *cluster.Machine, seen Heartbeat) (sign string, _ error) {
	const margin = 2 * time.Second
	until := seen.Read.Add(seen.Every + margin)
	if node, exists := s.Facts.Node(m.Name); !exists || node.Silent || seen.Every == 0 {
		until = time.Time{} // the cluster has watched it for far longer
	}
	// The review may have taken any time.
	sshAnswers := make(chan bool, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
		defer cancel()
		err := cluster.ErrUnlisted
		if m.Address != "" {
			_, err = s.Host(m).Probe(ctx)
		}
		sshAnswers <- ctx.Err() == nil && cluster.Answered(err)
	}()
	if _, own, _, _ := s.Member(ctx, m); !own.Version.IsZero() {
		sign = "its etcd member answers"
	}
	err := engine.Await(ctx, m.Name+" to stay silent", func(ctx context.Context) error {
		if s.API == nil || sign != "" {
			return nil
		}
		now, err := s.API.Heartbeat(ctx, m.Name)
		if err == nil && now.Last.After(seen.Last) {
			sign = "its kubelet has renewed its lease"
		} else if err == nil && time.Now().Before(until) {
			return engine.NotYet("its kubelet, which renews its lease every %v, has not done so", seen.Every)
		}
		return err
	})
	if <-sshAnswers {
		sign = "it answers SSH"
	}
	return sign, err
}

// releasePods lets a dead node's pods and volumes go elsewhere, which its kubelet will never agree to.
func releasePods(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "release", Title: "Release its pods and volumes", Timeout: s.Timeouts.Drain, Interruptible: true,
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
