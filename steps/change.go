package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

// change is hosts that join a cluster and hosts that leave it. Its methods are the stages
// that add, remove and replace are made of; each is empty where there is nothing for it to do.
type change struct {
	act.Actor
	check.Change
	request   Request
	inherited kube.LabelsAndTaints // by the joining, from the leaving
	watched   []event.Finding      // signs of life in the dead
}

type machines = []*cluster.Machine

// newChange surveys the hosts concerned.
func (c *Cluster) newChange(ctx context.Context, cfg *config.Config, r Request, joining []config.Host, leaving []string) (change, error) {
	a := c.survey(ctx, cfg, slices.Concat(joining, hostsNamed(cfg, leaving)))
	ch := change{Actor: a, request: r, Change: check.Change{Dead: r.Dead, Endpoint: r.Endpoint, Allow: r.Allow}}
	for _, h := range joining {
		ch.Joining = append(ch.Joining, a.Machines[h.Name])
	}
	for _, name := range leaving {
		if a.Machines[name] == nil && a.Blind() == nil {
			unlisted := &cluster.Machine{Host: config.Host{Name: name}, Problem: cluster.ErrUnlisted}
			_, isNode := a.Node(name)
			if _, isMember := a.Member(unlisted); isNode || isMember {
				a.Machines[name] = unlisted
			} else if !c.wasNode(ctx, a, name) {
				return ch, unknownNode(name, append(nodeNames(a.Facts), hostNames(cfg)...))
			}
		}
	}
	ch.Leaving = machinesNamed(a.Facts, leaving)
	return ch, nil
}

// wasNode tells a node that is gone already, whose removal has nothing to do, from a mistyped name.
func (c *Cluster) wasNode(ctx context.Context, a act.Actor, name string) bool {
	if removed := c.history().removed(name); removed || a.Standalone {
		return removed
	}
	remembered, _ := a.API.Remembers(ctx, name) // somebody else may have removed it
	return remembered
}

// study reads what else the change depends on, and no more.
func (c *change) study(ctx context.Context) {
	if c.Blind() != nil {
		return
	}
	if members := slices.Concat(c.NewMembers(c.Facts), c.OldMembers(c.Facts)); len(members) > 0 && c.External() {
		c.ReadEtcdAuth(ctx)
		c.ReadEtcdHosts(ctx)
		c.ReadDetails(ctx, lists.Distinct(slices.Concat(members, c.MemberHosts(), when(c.Config.Puppet != nil, c.ControlPlanes()...))))
		if c.HasHiera() {
			c.Hiera, c.HieraProblem = c.ReadHiera(ctx)
		}
	}
	planeLeaves := slices.ContainsFunc(c.Leaving, c.CountsAsPlane)
	if planeLeaves || c.External() && len(c.NewMembers(c.Facts))+len(c.OldMembers(c.Facts)) > 0 {
		if c.External() {
			c.ReadEtcdHosts(ctx)
		}
		c.ReadCAKeys(ctx)
	}
	c.studyJoining(ctx)
	if c.Standalone {
		return
	}
	newPlane := slices.ContainsFunc(c.Joining, (*cluster.Machine).IsPlane)
	if planeLeaves || newPlane && c.Proxied() {
		c.ReadAllHosts(ctx)
	}
	if c.APIProblem == nil && (newPlane || planeLeaves) {
		c.ReadEndpoint(ctx)
	}
	if c.APIProblem == nil {
		c.ReadEtcdClients(ctx, c.OldMembers(c.Facts))
	}
	if c.APIProblem == nil && c.Dead {
		c.ReadHeartbeats(ctx, c.leavingNodes())
	} else if c.APIProblem == nil && len(c.Leaving) > 0 {
		// Whatever --pod-selector spares from eviction is lost in the reset all the same.
		c.ReadLoads(ctx, c.leavingNodes(), kube.Filter{SkipWaitForDelete: c.request.Drain.SkipWaitForDelete, ChunkSize: c.request.Drain.ChunkSize})
	}
	for _, m := range when(c.Dead && c.request.DryRun && c.APIProblem == nil, c.Leaving...) {
		if sign, _ := c.SignOfLife(ctx, m); sign != "" {
			c.watched = append(c.watched, check.NotDead(m.Name, sign)...)
		}
	}
}

func (c *change) studyJoining(ctx context.Context) {
	if members := only(c.Joining, c.NeedsMember); len(members) > 0 {
		c.CredentialsProblem = c.ReadCredentials(ctx, members)
		c.NameMembers(members)
	}
	if nodes := only(c.Joining, c.NeedsNode); len(nodes) > 0 && !c.Standalone {
		c.AskMirror(ctx, nodes, c.Kubeadm.Version, c.request.DryRun)
	}
	// A control plane that has joined may still lack its peers' static pods.
	if nodes := only(c.Joining, func(m *cluster.Machine) bool { return c.NeedsNode(m) || m.IsPlane() }); len(nodes) > 0 && !c.Standalone {
		c.ReadSetups(ctx, nodes)
		c.TryRoutes(ctx, nodes)
	}
	c.studyPatterns(ctx)
}

func (c change) leavingNodes() (names []string) {
	for _, m := range c.Leaving {
		if _, exists := c.Node(m.Name); exists {
			names = append(names, m.Name)
		}
	}
	return names
}

// plan puts a runbook together with the findings and the preview. Where the cluster cannot be read, there is none.
func (c change) plan(runbook func(change) [][]engine.Stage) engine.Plan {
	if c.Blind() != nil {
		return engine.Plan{Findings: c.Findings(c.Facts)}
	}
	preview := c.preview() // first, for it may find trouble in Hiera
	findings := slices.Concat(c.Findings(c.Facts), c.Patterns(c.Facts, c.turnover()), c.drainFindings(), only(c.watched, func(f event.Finding) bool { return !slices.Contains(c.Findings(c.Facts), f) }))
	return engine.Plan{Findings: findings, Preview: preview, Stages: slices.Concat(runbook(c)...)}
}

// snapshot saves etcd ahead of a change of its members, and takes out those that earlier tries left.
func (c change) snapshot() []engine.Stage {
	members := slices.Concat(c.NewMembers(c.Facts), c.OldMembers(c.Facts))
	stale := onNoHost(etcdLane)
	for _, member := range c.Stale(c.Facts) {
		stale.Steps = append(stale.Steps, c.RemoveStale(member))
	}
	return []engine.Stage{snapshotStage(c.Actor, len(members) > 0), {ID: "stale", Title: "Remove stale members", Lanes: []engine.Lane{stale}}}
}

// configuration comes last: for as long as a leaving host is listed, a later run knows what is left to do.
func (c change) configuration() []engine.Stage {
	listed := only(c.Leaving, func(m *cluster.Machine) bool { _, is := c.Config.Host(m.Name); return is })
	return []engine.Stage{
		each(deprovisionStage, "Deprovision", together, when(c.Config.Hooks.Deprovision != "", listed...), func(m *cluster.Machine) engine.Step {
			return c.Deprovision(m, c.request.variables(c.Config))
		}),
		stage("configuration", "Configuration", inTurn, slices.Concat(c.Joining, listed), func(m *cluster.Machine) []engine.Step {
			if slices.Contains(listed, m) {
				return []engine.Step{c.Unlist(m.Name)}
			}
			return slices.Concat(when(m.Address != "" && !c.Config.Lists(m.Host), c.List(m)), when(c.NeedsMember(m), c.FinishJoin(m)))
		}),
	}
}
