package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/op"
)

// enterLocalProxies has the nodes' local proxies send requests to the new control planes, once those serve.
func enterLocalProxies(e *op.Env, c *Change) []op.Stage {
	return updateLocalProxies(e, c, "proxies-add", cluster.Turnover{Joining: c.turnover().Joining})
}

// leaveLocalProxies comes before the old control planes stop serving.
func leaveLocalProxies(e *op.Env, c *Change) []op.Stage {
	return updateLocalProxies(e, c, "proxies-remove", cluster.Turnover{Leaving: c.turnover().Leaving})
}

func updateLocalProxies(e *op.Env, c *Change, id string, t cluster.Turnover) []op.Stage {
	f := c.Cluster
	if len(t.Joining)+len(t.Leaving) == 0 || f.Standalone {
		return nil
	}
	unprovisioned := slices.ContainsFunc(t.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	nodes := lists.Filter(lists.Without(f.Surveyed(), c.Leaving...), func(m *cluster.Machine) bool {
		proxy := c.Nodes.LocalProxies[m.Name]
		if proxy == nil { // a new control plane gets that of its peers, if they have one
			return m.Is(config.ControlPlane) && slices.Contains(c.pendingNodes(), m) && c.Nodes.TemplateProxy(m) != nil
		}
		_, diff, err := join.UpdateProxy(f, *proxy, t.Joining, t.Leaving)
		return diff != nil || err != nil || unprovisioned
	})
	update := func(m *cluster.Machine) engine.Step { return join.UpdateLocalProxy(e.Survey, m, t) }
	return []op.Stage{op.Each(id, "Local proxies", op.Together, nodes, update)}
}

// UpdateNoProxy tells the hosts that stay of those that come and go, if they have an HTTP proxy.
func UpdateNoProxy(e *op.Env, c *Change) []op.Stage {
	outdated := lists.Filter(c.staying(), func(m *cluster.Machine) bool { return c.noProxyFiles(m, m.Facts) != nil })
	return []op.Stage{op.Each("no-proxy", "Proxy settings", op.Together, outdated, func(m *cluster.Machine) engine.Step {
		return join.UpdateNoProxy(e.Survey, m, func(now *host.Facts) []prepare.File { return c.noProxyFiles(m, now) })
	})}
}

// noProxyFiles are the files to change on a host that has these facts.
func (c *Change) noProxyFiles(on *cluster.Machine, facts *host.Facts) []prepare.File {
	var add, drop []string
	for _, m := range c.Joining {
		if join.Exempted(c.Cluster, m, on) {
			add = append(add, c.Cluster.Aliases(m)...)
		}
	}
	for _, m := range c.Leaving {
		drop = append(drop, c.Cluster.Aliases(m)...)
	}
	return prepare.Reexempt(facts, add, drop)
}
