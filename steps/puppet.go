package steps

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// withoutPuppet has the Puppet agent disabled on every host that the work changes, from before the first step until
// the last. A scheduled run could put back a file, a package or a service in between. Without agents, nothing is added.
func withoutPuppet(ctx context.Context, s *cluster.Survey, work op.Plan) (stages []op.Stage, fs finding.List) {
	changed := changedHosts(s.Facts, work)
	existing := lists.Filter(changed, (*cluster.Machine).HasAgent)
	_, unread := cluster.ReadEach(ctx, s, existing, func(ctx context.Context, m *cluster.Machine) (any, error) {
		return s.Agent(ctx, m)
	})
	broken := lists.Filter(existing, func(m *cluster.Machine) bool { return cluster.IsBrokenAgent(unread[m.Name]) })
	for _, m := range broken { // a broken Puppet must not stand in the way of a repair
		fs.Merge(finding.Unchecked, m.Name,
			"kwiz cannot read Puppet's settings, so Puppet is not disabled: %v", unread[m.Name])
	}
	existing = lists.Without(existing, broken...)

	var provisioned []*cluster.Machine // where other hosts have an agent, these may come with one
	if slices.ContainsFunc(s.Facts.Surveyed(), (*cluster.Machine).HasAgent) {
		provisioned = lists.Filter(changed, func(m *cluster.Machine) bool { return m.Address == "" })
	}
	if len(existing)+len(provisioned) == 0 {
		return work.Stages, fs
	}

	disable := func(m *cluster.Machine) engine.Step { return step.DisablePuppet(s, m) }
	enable := func(m *cluster.Machine) engine.Step { return step.EnablePuppet(s, m) }
	admitted, last := hostsExistFromTo(work.Stages)
	return slices.Concat(
		[]op.Stage{op.Each("disable-puppet", "Disable Puppet", op.Together, existing, disable)},
		work.Stages[:admitted],
		[]op.Stage{op.Each("disable-new-puppet", "Disable Puppet", op.Together, provisioned, disable)},
		work.Stages[admitted:last],
		[]op.Stage{op.Each("enable-puppet", "Enable Puppet", op.Together, append(existing, provisioned...), enable)},
		work.Stages[last:],
	), fs
}

// changedHosts lists the machines that have a step which is not harmless, and those that the plan affects otherwise.
func changedHosts(f *cluster.Facts, work op.Plan) []*cluster.Machine {
	names := cluster.Names(work.Affects)
	for _, stage := range work.Stages {
		for _, lane := range stage.Lanes {
			if !lane.NoHost && slices.ContainsFunc(lane.Steps, func(s engine.Step) bool { return !s.Harmless }) {
				names = append(names, lane.Host)
			}
		}
	}
	slices.Sort(names)
	return f.Named(slices.Compact(names)...)
}
