package steps

import (
	"bytes"
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// These are the parts of a change that only nodes need which an installer such as kubespray has laid out.

// turnover lists the control planes among the hosts.
func (c change) turnover() cluster.Turnover {
	return cluster.Turnover{Joining: only(c.Joining, (*cluster.Machine).IsPlane), Leaving: only(c.Leaving, c.CountsAsPlane)}
}

// studyPatterns reads how the nodes are laid out, for the newcomers to follow.
func (c *change) studyPatterns(ctx context.Context) {
	nodes, t := only(c.Joining, (*cluster.Machine).IsKubernetes), c.turnover()
	if c.Standalone || c.APIProblem != nil || len(nodes)+len(t.Leaving) == 0 {
		return
	}
	if c.ReadProxiedNodes(ctx); len(t.Joining)+len(t.Leaving) > 0 {
		// A proxy whose pod the API does not show is found if its host has been read anyway.
		known := slices.Clone(c.ProxiedNodes)
		for _, m := range only(c.Surveyed(), c.Joined) {
			known = append(known, m.Name)
		}
		c.ReadLocalProxies(ctx, known)
	}
	if len(nodes) > 0 {
		c.ReadPatterns(ctx, nodes)
	}
	if planes := only(t.Joining, c.NeedsNode); len(planes) > 0 && c.External() && c.APIProblem == nil {
		c.APIProblem = c.ReadClientCredential(ctx, planes)
	}
}

// beforeJoin lays a newcomer out as its pattern is.
func (c change) beforeJoin(m *cluster.Machine) []engine.Step {
	like := c.Pattern(m)
	return slices.Concat(
		when(like.KubeletFiles != nil || like.PKILink != "", c.FollowPattern(m, c.inherited.With(m.Taints).Taints)),
		when(m.IsPlane() && c.Client != nil, c.CertifyClient(m)),
	)
}

// localProxy comes before a worker can be Ready, since kube-proxy, and so the network plug-in, depend on it.
func (c change) localProxy(m *cluster.Machine) []engine.Step {
	if !c.lacksProxy(m) {
		return nil
	}
	return []engine.Step{c.AddLocalProxy(m, c.turnover().Joining)}
}

func (c change) lacksProxy(m *cluster.Machine) bool {
	return !m.IsPlane() && c.Pattern(m).LocalProxy != nil && (m.LocalProxy == nil || !c.Joined(m))
}

func (c change) loopback(m *cluster.Machine) []engine.Step {
	return when(c.Loopbacks(m, nil) != nil && (!c.Joined(m) || c.Loopbacks(m, m.Facts) != nil), c.UseLoopback(m))
}

// enterProxies has the local proxies send requests to the new control planes, once they serve.
func (c change) enterProxies() []engine.Stage {
	return c.relist("proxies-add", cluster.Turnover{Joining: c.turnover().Joining})
}

// leaveProxies comes before the old control planes stop serving.
func (c change) leaveProxies() []engine.Stage {
	return c.relist("proxies-remove", cluster.Turnover{Leaving: c.turnover().Leaving})
}

func (c change) relist(id string, t cluster.Turnover) []engine.Stage {
	unmade := slices.ContainsFunc(t.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	nodes := only(c.Surveyed(), func(m *cluster.Machine) bool {
		if slices.Contains(c.Leaving, m) || len(t.Joining)+len(t.Leaving) == 0 {
			return false
		}
		if m.LocalProxy == nil { // a new control plane gets that of its peers, if they have one
			return m.IsPlane() && slices.Contains(c.Joining, m) && c.NeedsNode(m) && !c.Standalone && c.Pattern(m).LocalProxy != nil
		}
		_, diff, err := c.Relist(*m.LocalProxy, t.Joining, t.Leaving)
		return diff != nil || err != nil || unmade
	})
	return []engine.Stage{each(id, "Local proxies", together, nodes, func(m *cluster.Machine) engine.Step {
		return c.RelistAPIServers(m, t)
	})}
}

// updateKubeadmFiles comes after all that changes kubeadm's configuration in the cluster.
func (c change) updateKubeadmFiles() []engine.Stage {
	t := c.turnover()
	members := slices.Concat(c.NewMembers(c.Facts), c.OldMembers(c.Facts))
	if c.Standalone || len(t.Joining)+len(t.Leaving)+len(members) == 0 {
		return nil
	}
	pending := len(members)+len(t.Leaving) > 0 || slices.ContainsFunc(t.Joining, c.NeedsNode)
	planes := only(lists.Distinct(slices.Concat(c.ControlPlanes(), t.Joining)), func(m *cluster.Machine) bool {
		switch {
		case slices.Contains(c.Leaving, m):
			return false
		case m.Facts == nil:
			return c.Pattern(m).Files[host.KubeadmFile] != nil
		}
		want := c.KubeadmFile(m, m.Facts, c.Kubeadm, t)
		return want != nil && (pending || !bytes.Equal(want, m.Files[host.KubeadmFile]))
	})
	sans := onNoHost(localLane, when(!slices.Equal(c.SANsAfter(c.Kubeadm.SANs, t), c.Kubeadm.SANs), c.UpdateSANs(t))...)
	return []engine.Stage{
		{ID: "kubeadm-sans", Title: "The API servers' names", Lanes: []engine.Lane{sans}},
		each("kubeadm-files", "kubeadm's files", together, planes, func(m *cluster.Machine) engine.Step {
			return c.UpdateKubeadmFile(m, t)
		}),
	}
}
