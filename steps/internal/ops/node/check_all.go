package node

import (
	"context"
	"errors"
	"slices"

	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/op"
)

// CheckAll is kwiz check. It checks the health and a drain of each host that has joined, and a join of each other.
// It returns only the context's error.
func CheckAll(ctx context.Context, e *op.Env, names []string) (finding.List, error) {
	s := e.Read(ctx, e.Config.Named(names...)...)
	f := s.Facts
	c := NewChange(f, nil, f.Named(names...)...)
	if f.ReadError() != nil {
		return c.CheckAll(), ctx.Err()
	}
	s.TestEndpoint(ctx)
	s.CorrectReadiness(ctx)
	err := c.Read(ctx, e)
	if err == nil {
		c.Drain, err = evict.Gather(ctx, e, c.existingNodes(c.Joining), evict.InTurn, evict.Options{})
	}
	if refusal, refused := errors.AsType[op.Refusal](err); refused {
		noAPI := lists.Filter(refusal, func(f event.Finding) bool { return f.ID == finding.NoAPI.ID })
		return check.GravestFirst(f, append(c.checkHealth(), noAPI...)), ctx.Err()
	}
	return c.CheckAll(), ctx.Err()
}

// CheckAll runs every check that applies to the hosts in Joining, whether or not they have joined.
func (c *Change) CheckAll() finding.List {
	f, fs := c.Cluster, c.checkHealth()
	if f.ReadError() != nil {
		return check.GravestFirst(f, fs)
	}
	unjoined := *c
	unjoined.Joining = nil
	check.Nodes(&fs, f, c.Joining)
	for _, m := range c.Joining {
		_, exists := f.Node(m.Name)
		if m.WasRead() && (!exists && m.HasNodeRole() || f.NeedsMember(m)) {
			unjoined.Joining = append(unjoined.Joining, m)
		}
		fs.Advise(evict.Losses(m.Name, c.Drain.Pods[m.Name], evict.Options{}))
	}
	fs.Advise(lists.Filter(c.Drain.Obstacles(f), func(found event.Finding) bool {
		return found.Blocks() || found.ID == finding.SurgeUnfinished.ID
	}))
	for _, found := range unjoined.CheckHosts() {
		// Nobody has asked for the join, so its warnings about the cluster, such as even-voters, are left out.
		ofHost := slices.Contains(cluster.Names(unjoined.Joining), found.Object)
		if !slices.Contains(fs, found) && (found.Blocks() || ofHost) {
			fs = append(fs, found)
		}
	}
	return check.GravestFirst(f, fs)
}

// checkHealth needs no more than the survey.
func (c *Change) checkHealth() finding.List {
	fs := append(check.Reach(c.Cluster, cluster.Names(c.Joining)...), check.Lock(c.Cluster, nil, true)...)
	check.ControlPlanes(&fs, c.Cluster)
	check.MissingMembers(&fs, c.Cluster)
	check.Endpoint(&fs, c.Cluster)
	check.Skew(&fs, c.Cluster, c.Cluster.Nodes...)
	return fs
}
