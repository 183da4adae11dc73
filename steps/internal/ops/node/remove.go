package node

import (
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// removeRunbook is kwiz node remove. It takes away everything that depends on a host before the host itself.
func removeRunbook(e *op.Env, c *Change) []op.Stage {
	return slices.Concat(
		confirmDeath(e, c), // --dead
		snapshotEtcd(e, c),
		leaveBalancer(e, c),
		leaveLocalProxies(e, c),
		moveEndpoint(e, c), // if nodes reach the API through a leaving host
		emptyNodes(e, c),
		removeFromHiera(e, c),
		updateEtcdServers(e, c),
		removeMembers(e, c),
		updateMembers(e, c),
		updateKubeadmFiles(e, c),
		UpdateNoProxy(e, c),
		removeNodes(e, c),
		updateConfiguration(e, c),
	)
}

// moveEndpoint gives a new endpoint to everything that reaches the API through a leaving host.
func moveEndpoint(e *op.Env, c *Change) []op.Stage {
	f := c.Cluster
	if len(c.turnover().Leaving) == 0 || f.Standalone {
		return nil
	}
	mv, needed := c.Endpoint.Move(c.Leaving, c.Joining, c.Departure.Endpoint)
	// A node that joins earlier in this run copies the old endpoint.
	joinsFirst := func(m *cluster.Machine) bool { return !c.Departure.Dead && slices.Contains(c.pendingNodes(), m) }
	servers := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		return slices.Contains(f.APIServers(), m) || joinsFirst(m) && m.Is(config.ControlPlane)
	})
	if !needed || len(servers) == 0 || mv.To == "" && mv.NewHost == nil {
		return nil
	}
	nodes := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		return joinsFirst(m) || len(mv.References(m.Facts)) > 0 && !m.Foreign
	})
	restartKubeProxy := c.Endpoint.ProxyConfig != nil && !c.Nodes.KubeProxyIsLocal
	return mv.Stages(e.Survey, servers, nodes, restartKubeProxy)
}

// emptyNodes drains the leaving nodes. The pods and volumes of dead ones are released instead.
func emptyNodes(e *op.Env, c *Change) []op.Stage {
	nodes := c.existingNodes(c.Leaving)
	if !c.Departure.Dead {
		return evict.Stages(e.Survey, c.Drain, nodes)
	}
	release := func(m *cluster.Machine) engine.Step { return releasePods(e.Survey, m) }
	return []op.Stage{op.Each("release", "Release", op.Together, c.Cluster.Named(nodes...), release)}
}

// removeNodes runs kubeadm reset on the hosts that answer, and deletes their Nodes.
func removeNodes(e *op.Env, c *Change) []op.Stage {
	nodes := lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		_, exists := c.Cluster.Node(m.Name)
		return !c.Cluster.Standalone && (exists || m.HasNodeRole())
	})
	remove := func(m *cluster.Machine) (steps []engine.Step) {
		if m.WasRead() && !m.Foreign { // another cluster's node only leaves the configuration
			steps = append(steps, step.Reset(e.Survey, m, c.Leaving))
		}
		return append(steps, step.DeleteNode(e.Survey, m.Name))
	}
	return []op.Stage{op.PerHost("remove", "Remove", op.Together, nodes, remove)}
}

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
			ID: "dead", Title: "See that it is off", Timeout: s.Timeouts.Step, Harmless: true, Interruptible: true,
			Do: func(ctx context.Context) error {
				sign, err := signOfLife(ctx, s, m, c.heartbeats[m.Name])
				if sign != "" {
					refusal := engine.Refuse("%s is not dead: %s", m.Name, sign)
					return engine.WithFix(refusal, "Power it off, or leave out --dead.")
				}
				if own, isMember := s.Facts.Member(m); isMember && err == nil {
					s.Etcd.GiveUp(own)
				}
				return err
			},
		}
	}
	return []op.Stage{op.Each("dead", "Watch for signs of life", op.Together, c.Leaving, confirm)}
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

// releasePods lets a dead node's pods and volumes go elsewhere, without waiting for its kubelet.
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
