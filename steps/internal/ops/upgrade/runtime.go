package upgrade

import (
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/containerd"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/release"
	"kwiz/steps/op"
)

// runtimeNodes lists those that --containerd is for: the chosen ones, and any other that is drained for its kubelet.
func (o Options) runtimeNodes(f *cluster.Facts, last *Hop) []kube.Node {
	return lists.Filter(f.Nodes, func(n kube.Node) bool { return o.Has(n) || slices.Contains(last.NeedDrain, n.Name) })
}

// runtimeSteps has each host's steps for containerd. They belong to the first hop, since a later kubelet may need it.
type runtimeSteps map[string]struct{ try, replace engine.Step }

func (u *Facts) runtimeSteps(e *op.Env, hop *Hop) runtimeSteps {
	all := runtimeSteps{}
	if hop != u.firstHop() {
		return all
	}
	for _, m := range u.Runtime.Machines {
		steps := all[m.Name]
		steps.try, steps.replace = u.Runtime.Steps(e, m, !slices.Contains(hop.NeedDrain, m.Name))
		all[m.Name] = steps
	}
	return all
}

// withRuntimes adds the hosts that get containerd in this hop to a list of hosts.
func (h hopSteps) withRuntimes(machines []*cluster.Machine) []*cluster.Machine {
	replaced := lists.Filter(h.facts.Runtime.Machines, func(m *cluster.Machine) bool { return h.replace(m) != nil })
	return lists.Distinct(slices.Concat(machines, replaced))
}

// replace is the step that replaces the host's containerd in this hop, or nil.
func (h hopSteps) replace(m *cluster.Machine) []engine.Step {
	if steps, has := h.runtime[m.Name]; has {
		return []engine.Step{steps.replace}
	}
	return nil
}

func (h hopSteps) needsDrain(m *cluster.Machine) bool {
	return slices.Contains(h.hop.NeedDrain, m.Name) || h.replace(m) != nil
}

// onlyRuntime is the turn of a node whose kubelet stays as it is.
func (h hopSteps) onlyRuntime(m *cluster.Machine) []engine.Step {
	drain, uncordon := h.roll.DrainAndUncordon(m, true)
	return slices.Concat(drain, evict.KeepCordonedUntilHealthy(h.s, m.Name, h.replace(m)), uncordon)
}

// checkRuntime also covers the nodes that get only containerd, which checkKubernetes does not look at.
func (u *Facts) checkRuntime(f *cluster.Facts, o Options) (fs finding.List) {
	if o.Containerd == "" {
		return nil
	}
	fs, last := lists.Filter(check.Reach(f), event.Finding.Blocks), u.lastHop()
	for _, node := range o.runtimeNodes(f, last) {
		switch m, why := f.Machines[node.Name], cannotUpgrade(f, node); {
		case containerd.Running(node) == u.Runtime.Version && !u.Runtime.Has(node.Name):
		case why != "":
			fs.Add(finding.LeftBehind, node.Name, "%s", why)
		case m == nil:
			fs.Add(finding.NotConfigured, node.Name, "this control plane is not in the configuration")
		case !m.WasRead():
			fs = append(fs, check.Reach(f, m.Name)...)
		case node.ControlPlane || f.StopsMember(m, engine.StaticPods):
			rolling.CheckRestart(&fs, rolling.AfterRestarts(f), m, node)
			fallthrough
		default:
			check.Identity(&fs, f, m)
		}
	}
	if least := release.Of(last.Target).MinContainerd; u.Runtime.Version.Compare(least) < 0 {
		fs.Add(finding.RuntimeTooOld, "containerd", "%s needs containerd %d.%d or later",
			last.Target, least.Major, least.Minor)
	}
	return slices.Concat(fs, u.Runtime.Check(), rolling.CheckUncordon(f, u.Runtime.Machines))
}
