package node

import (
	"context"
	"net"
	"strings"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// EnterBalancer has the operator's hook send traffic to the new control planes among the hosts, once they serve.
func EnterBalancer(e *op.Env, c *Change, hosts []*cluster.Machine) []op.Stage {
	return []op.Stage{TellBalancer(e, "add", lists.Filter(hosts, func(m *cluster.Machine) bool {
		return m.Is(config.ControlPlane) && (c.Cluster.NeedsNode(m) || e.Earlier.Pending(m.Name, "balancer-add"))
	}))}
}

// leaveBalancer comes before the old control planes stop serving.
func leaveBalancer(e *op.Env, c *Change) []op.Stage {
	return []op.Stage{TellBalancer(e, "remove", c.balancedLeaving())}
}

// balancedLeaving lists the leaving control planes whose Node still exists. A run that deleted it has told the balancer.
func (c *Change) balancedLeaving() []*cluster.Machine {
	return lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		node, _ := c.Cluster.Node(m.Name)
		return node.ControlPlane
	})
}

// TellBalancer runs the operator's hook, if there is one, with the action for each of the control planes.
func TellBalancer(e *op.Env, action string, controlPlanes []*cluster.Machine) op.Stage {
	if e.Config.Hooks.Balancer == "" {
		controlPlanes = nil
	}
	return op.Each("balancer-"+action, "Balancer", op.InTurn, controlPlanes, func(m *cluster.Machine) engine.Step {
		return tellBalancer(e.Survey, m, action, e.HookVariables)
	})
}

// tellBalancer has the operator's command add a control plane to the balancer, or remove it.
func tellBalancer(s *cluster.Survey, m *cluster.Machine, action string, variables []string) engine.Step {
	hook := config.Hook{Run: s.Facts.Config.Hooks.Balancer}
	base := step.Hook(s, "balancer-"+action, hook, m, variables)
	base.Title = "Tell the balancer: " + redact.Program(hook.Run)
	base.Do = func(ctx context.Context) error { // only now is the address of a provisioned host known
		return step.Hook(s, base.ID, hook, m, append([]string{"KWIZ_ACTION=" + action, "KWIZ_BACKEND=" + backend(s.Facts, m)}, variables...)).Do(ctx)
	}
	return base
}

// checkBalancer says what an outside balancer must learn, unless a hook tells it.
func (c *Change) checkBalancer(fs *finding.List) {
	f := c.Cluster
	var changes []string
	for _, m := range c.Joining {
		if m.Is(config.ControlPlane) && m.Facts != nil && !f.Joined(m) {
			changes = append(changes, "add "+backend(f, m))
		}
	}
	for _, m := range c.balancedLeaving() {
		changes = append(changes, "remove "+backend(f, m))
	}
	if changes != nil && f.Config.Hooks.Balancer == "" && c.Endpoint != nil && c.Endpoint.Balanced() {
		fs.Add(finding.Balancer, f.Endpoint(), "whatever spreads this endpoint over the API servers must %s", strings.Join(changes, ", and "))
	}
}

// backend is the HOST:PORT of a control plane's API server, also of one that is yet to join.
func backend(f *cluster.Facts, m *cluster.Machine) string {
	port := "6443" // of a cluster that is yet to be made
	if controlPlanes := f.APIServers(); len(controlPlanes) > 0 {
		port = controlPlanes[0].APIServer().Port()
	}
	return net.JoinHostPort(f.Aliases(m)[0], port)
}
