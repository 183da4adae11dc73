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

// AddToBalancer has the operator's hook send traffic to the new control planes among the hosts, once they serve.
func AddToBalancer(e *op.Env, c *Change, hosts []*cluster.Machine) []op.Stage {
	return []op.Stage{TellBalancer(e, "add", lists.Filter(hosts, func(m *cluster.Machine) bool {
		return m.Is(config.ControlPlane) && (c.Cluster.NeedsNode(m) || e.Earlier.Pending(m.Name, "balancer-add"))
	}))}
}

// removeFromBalancer comes before the old control planes stop serving.
func removeFromBalancer(e *op.Env, c *Change) []op.Stage {
	return []op.Stage{TellBalancer(e, "remove", c.oldBackends())}
}

// oldBackends lists the leaving control planes that have a Node. A run that deleted the Node has told the balancer.
func (c *Change) oldBackends() []*cluster.Machine {
	return lists.Filter(c.Leaving, func(m *cluster.Machine) bool {
		node, _ := c.Cluster.Node(m.Name)
		return node.ControlPlane
	})
}

// TellBalancer runs the operator's hook, if there is one, with the action for each of the control planes.
func TellBalancer(e *op.Env, action string, controlPlanes []*cluster.Machine) op.Stage {
	s, id, hook := e.Survey, "balancer-"+action, config.Hook{Run: e.Config.Hooks.Balancer}
	if hook.Run == "" {
		controlPlanes = nil
	}
	return op.Each(id, "Load balancer", op.InTurn, controlPlanes, func(m *cluster.Machine) engine.Step {
		tell := step.Hook(s, id, hook, m, nil)
		tell.Title = "Load balancer hook: " + redact.Program(hook.Run)
		tell.Do = func(ctx context.Context) error { // only now is the address of a provisioned host known
			variables := []string{"KWIZ_ACTION=" + action, "KWIZ_BACKEND=" + backend(s.Facts, m)}
			return step.Hook(s, id, hook, m, append(variables, e.HookVariables...)).Do(ctx)
		}
		return tell
	})
}

// checkBalancer says what an outside load balancer must learn, unless a hook tells it.
func (c *Change) checkBalancer(fs *finding.List) {
	if changes := c.balancerChanges(); changes != "" {
		fs.Add(finding.Balancer, c.Cluster.Endpoint(), "the load balancer behind this endpoint must %s", changes)
	}
}

// balancerChanges is what the operator has to change in the load balancer, or empty.
func (c *Change) balancerChanges() string {
	f := c.Cluster
	if f.Config.Hooks.Balancer != "" || c.Endpoint == nil {
		return ""
	}
	var changes []string
	for _, m := range c.Joining {
		if m.Is(config.ControlPlane) && m.WasRead() && !f.Joined(m) {
			changes = append(changes, "add "+backend(f, m))
		}
	}
	for _, m := range c.oldBackends() {
		changes = append(changes, "remove "+backend(f, m))
	}
	if changes == nil || !c.Endpoint.Balanced() {
		return ""
	}
	return strings.Join(changes, ", and ")
}

// backend is the HOST:PORT of a control plane's API server, also of one that is yet to join.
func backend(f *cluster.Facts, m *cluster.Machine) string {
	port := "6443" // of a cluster that is not yet created
	if controlPlanes := f.APIServers(); len(controlPlanes) > 0 {
		port = controlPlanes[0].APIServer().Port()
	}
	return net.JoinHostPort(f.Aliases(m)[0], port)
}
