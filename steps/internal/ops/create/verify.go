package create

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/verify"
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
		return []engine.Step{verify.AwaitDNS(s)}
	}
	test := func(s *cluster.Survey, _ *join.Facts, m *cluster.Machine) []engine.Step {
		return []engine.Step{verify.Step(s, m.Name, e.Allow)}
	}
	return []op.Stage{
		op.Once("dns", "DNS", op.LocalLane, l.lanes(dns)(nodes[0])...),
		op.PerHost("verify", "Verify", op.Together, nodes, l.lanes(test)),
	}
}
