package steps

import (
	"context"
	"maps"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
)

func (c *Cluster) replace(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	hosts, err := r.newHosts(cfg)
	if err != nil {
		return act.Actor{}, engine.Plan{}, err
	}
	change, err := c.newChange(ctx, cfg, r, hosts, r.Names[:1])
	if err != nil {
		return change.Actor, engine.Plan{}, err
	}
	change.inherit()
	change.study(ctx)
	if r.Dead {
		return change.Actor, change.plan(replaceDeadRunbook), nil
	}
	return change.Actor, change.plan(replaceRunbook), nil
}

// replaceRunbook adds before it removes, so that nothing is ever one short.
func replaceRunbook(c change) [][]engine.Stage {
	return [][]engine.Stage{
		c.provision(),
		c.prepare(),
		c.snapshot(),
		c.addMembers(),
		c.dropFromHiera(),
		c.repointConsumers(),
		c.joinNodes(),
		c.enterBalancer(),
		c.enterProxies(),
		c.leaveBalancer(),
		c.leaveProxies(),
		c.moveEndpoint(),
		c.emptyNodes(),
		c.removeMembers(),
		c.updatePeers(),
		c.updateKubeadmFiles(),
		c.updateNoProxy(),
		c.removeNodes(),
		c.configuration(),
	}
}

// replaceDeadRunbook removes first: etcd takes no member while one is down, and the nodes may be without their
// endpoint. Only the Node stays to the end, since it is where a later run would find the labels and taints.
func replaceDeadRunbook(c change) [][]engine.Stage {
	made := c.Joining[0].Address != "" // else the nodes must not wait for it
	return [][]engine.Stage{
		when(made, c.prepare()...),
		c.confirmDeath(),
		c.leaveBalancer(),
		c.leaveProxies(),
		c.snapshot(),
		c.removeMembers(),
		c.dropFromHiera(),
		c.moveEndpoint(),
		c.emptyNodes(),
		c.provision(),
		when(!made, c.prepare()...),
		c.addMembers(),
		c.repointConsumers(),
		c.joinNodes(),
		c.enterBalancer(),
		c.enterProxies(),
		c.updatePeers(),
		c.updateKubeadmFiles(),
		c.updateNoProxy(),
		c.removeNodes(),
		c.configuration(),
	}
}

// inherit gives the new host the roles, labels and taints of the old, as the cluster has them.
func (c *change) inherit() {
	if len(c.Leaving) == 0 {
		return
	}
	old, fresh := c.Leaving[0], c.Joining[0]
	node, isNode := c.Node(old.Name)
	_, isMember := c.Member(old)
	roles := slices.Concat(old.Roles,
		when(node.ControlPlane, config.ControlPlane),
		when(isNode && !node.Tainted, config.Worker),
		when(isMember && c.External(), config.Etcd),
	)
	fresh.Roles, c.inherited = slices.Compact(slices.Sorted(slices.Values(roles))), node.LabelsAndTaints()
	if _, listed := c.Config.Host(fresh.Name); !listed {
		fresh.Labels = maps.Clone(old.Labels)
	}
}
