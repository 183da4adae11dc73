package steps

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/prepare"
)

// prepareHosts gives the new nodes' hosts what they lack: kernel settings, and containerd as the cluster has it.
func (c change) prepareHosts() []engine.Stage {
	return []engine.Stage{stage("prepare", "Prepare", together, only(c.Joining, c.NeedsNode), func(m *cluster.Machine) (steps []engine.Step) {
		for _, task := range c.Preparation(m) {
			steps = append(steps, c.Prepare(m, task))
		}
		return append(steps, when(m.Address == "", c.PrepareUnseen(m))...)
	})}
}

func (c change) fetchOSPackages(m *cluster.Machine) (steps []engine.Step) {
	for _, task := range c.Preparation(m) {
		steps = append(steps, when(task.Packages != nil, c.FetchOSPackages(m, task))...)
	}
	return steps
}

// updateNoProxy tells the hosts that stay of those that come and go.
func (c change) updateNoProxy() []engine.Stage {
	return []engine.Stage{stage("no-proxy", "Proxy settings", together, c.staying(), func(m *cluster.Machine) []engine.Step {
		edit := func(f *host.Facts) []prepare.File { return c.reexempt(m, f) }
		return when(edit(m.Facts) != nil, c.Reexempt(m, edit))
	})}
}

func (c change) staying() machines {
	return only(c.Surveyed(), func(m *cluster.Machine) bool { return c.Joined(m) && !slices.Contains(c.Leaving, m) })
}

func (c change) reexempt(on *cluster.Machine, f *host.Facts) []prepare.File {
	var add, drop []string
	for _, m := range c.Joining {
		add = append(add, when(c.Exempted(m, on), c.Aliases(m)...)...)
	}
	for _, m := range c.Leaving {
		drop = append(drop, c.Aliases(m)...)
	}
	return prepare.Reexempt(f, add, drop)
}

// enterBalancer has the operator's command send traffic to the new control planes, once they serve.
func (c change) enterBalancer() []engine.Stage {
	return c.balancer("add", only(c.Joining, func(m *cluster.Machine) bool {
		return m.IsPlane() && (c.NeedsNode(m) || c.request.continues.isPending(m.Name, "balancer-add"))
	}))
}

// leaveBalancer comes before the old control planes stop serving.
func (c change) leaveBalancer() []engine.Stage {
	return c.balancer("remove", only(c.Leaving, func(m *cluster.Machine) bool { node, _ := c.Node(m.Name); return node.ControlPlane }))
}

func (c change) balancer(action string, planes machines) []engine.Stage {
	return []engine.Stage{each("balancer-"+action, "Balancer", inTurn, when(c.Config.Hooks.Balancer != "", planes...), func(m *cluster.Machine) engine.Step {
		return c.TellBalancer(m, action, c.request.variables(c.Config))
	})}
}
