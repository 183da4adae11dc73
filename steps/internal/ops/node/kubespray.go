package node

import (
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/kubespray"
	"kwiz/steps/op"
)

// checkKubespray finds what the change cannot keep up of kubespray's additions.
func (c *Change) checkKubespray(fs *finding.List) {
	f := c.Cluster
	c.Kubespray.Check(fs)
	if len(c.controlPlanes().Joining) > 0 && slices.ContainsFunc(f.APIServers(), kubespray.HasAllowList) {
		c.checkLeftBehind(fs, func(kube.Node) bool { return true }, "the addresses that its kubelet may connect to")
	}
	for _, m := range c.Leaving {
		check.OtherEtcdOn(fs, f, m)
	}
	if len(c.newMembers()) > 0 {
		check.OtherEtcdLeftOut(fs, f, "gets no member on the new host")
	}
}

// allowNewHosts precedes the joins: a kubelet that lists addresses must hear a new API server, and its own host.
func allowNewHosts(e *op.Env, c *Change) []op.Stage {
	return updateAllowLists(e, c, "kubelets-allow", c.Joining, nil)
}

// disallowOldHosts follows the resets, since a leaving API server talks to the kubelets until then.
func disallowOldHosts(e *op.Env, c *Change) []op.Stage {
	return updateAllowLists(e, c, "kubelets-disallow", nil, c.Leaving)
}

func updateAllowLists(e *op.Env, c *Change, id string, joining, leaving []*cluster.Machine) []op.Stage {
	nodes := lists.Filter(c.Cluster.Surveyed(), func(m *cluster.Machine) bool {
		stays := c.Cluster.Joined(m) && !slices.Contains(leaving, m)
		return stays && kubespray.NeedsAllowList(c.Cluster, m, joining, leaving)
	})
	update := func(m *cluster.Machine) engine.Step { return kubespray.UpdateAllowList(e.Survey, m, joining, leaving) }
	return []op.Stage{op.Each(id, "Kubelet allow lists", op.Together, nodes, update)}
}

// finishAsKubespray gives etcd's members the new hosts' certificates, and the new control planes their renewal timer.
func finishAsKubespray(e *op.Env, c *Change) []op.Stage {
	s, f, k := e.Survey, c.Cluster, &c.Kubespray
	members := lists.Without(lists.Distinct(slices.Concat(f.MemberHosts(), c.newExternalMembers())), c.Leaving...)
	members = lists.Filter(members, func(m *cluster.Machine) bool { return k.LacksCertificates(f, m, c.Joining) })
	share := func(m *cluster.Machine) engine.Step { return kubespray.ShareCertificates(s, m, c.Joining) }

	untimed := lists.Filter(c.Joining, func(m *cluster.Machine) bool { return k.LacksTimer(f, m) })
	start := func(m *cluster.Machine) engine.Step { return kubespray.StartTimer(s, k, m, slices.Index(untimed, m)) }
	return []op.Stage{
		op.Each("etcd-certificates", "etcd certificates", op.Together, members, share),
		op.Each("renewal", "Certificate renewal timer", op.Together, untimed, start),
	}
}
