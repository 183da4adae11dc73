package create

import (
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// verifyNodes tests the nodes that this run joins, if the cluster is to have a CNI plugin.
func (p planner) verifyNodes(e *op.Env, l *later) []op.Stage {
	interrupted := e.Earlier.AnyPending(func(s op.PastStep) bool { return s.ID == verify.StepID })
	nodes := lists.Filter(p.Nodes(), func(m *cluster.Machine) bool { return interrupted || p.isUnproven(m) })
	hasNetwork := p.Network != nil || p.HasNetwork || slices.ContainsFunc(p.s.Facts.Nodes, kube.Node.Ready)
	if len(nodes) == 0 || !hasNetwork {
		return nil
	}
	dns := func(s *cluster.Survey, _ *join.Facts, _ *cluster.Machine) []engine.Step {
		return []engine.Step{awaitDNS(s)}
	}
	test := func(s *cluster.Survey, _ *join.Facts, m *cluster.Machine) []engine.Step {
		return []engine.Step{verify.Step(s, m.Name, e.Allow)}
	}
	return []op.Stage{
		op.Once("dns", "DNS", op.LocalLane, l.lanes(dns)(nodes[0])...),
		op.PerHost("verify", "Verify", op.Together, nodes, l.lanes(test)),
	}
}

// awaitDNS gives CoreDNS a minute, and leaves it to the nodes' tests to report one that does not start.
// It also brings the survey's nodes up to date, since the tests choose among them.
func awaitDNS(s *cluster.Survey) engine.Step {
	return step.Wait(s, "coredns", "Wait for CoreDNS", func(ctx context.Context) error {
		until := time.Now().Add(time.Minute)
		err := engine.Await(ctx, "CoreDNS to start", func(ctx context.Context) error {
			dns, err := s.API.Addon(ctx, kube.CoreDNS)
			if err == nil && !dns.Available && time.Now().Before(until) {
				return engine.NotYet("the CoreDNS pods are not ready")
			}
			return err
		})
		if err != nil {
			return err
		}
		nodes, err := s.API.Nodes(ctx)
		if err == nil {
			s.Update(func() { s.Facts.Nodes = nodes })
		}
		return err
	})
}
