package node

import (
	"context"
	"path/filepath"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/op"
)

// updateConfiguration comes last: for as long as a leaving host is listed, a later run knows what is left to do.
func updateConfiguration(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	listed := lists.Filter(c.Leaving, func(m *cluster.Machine) bool { return len(f.Config.Named(m.Name)) > 0 })
	var destroyed []*cluster.Machine
	if f.Config.Hooks.Deprovision != "" {
		destroyed = listed
	}
	destroy := func(m *cluster.Machine) engine.Step { return deprovision(s, m, e.HookVariables) }
	update := func(m *cluster.Machine) (steps []engine.Step) {
		if slices.Contains(listed, m) {
			return []engine.Step{removeFromConfig(s, m.Name)}
		}
		if m.Address != "" && !f.Config.Lists(m.Host) {
			steps = append(steps, addToConfig(s, m))
		}
		if f.NeedsMember(m) {
			steps = append(steps, member.FinishJoin(s, m))
		}
		return steps
	}
	return []op.Stage{
		op.Each("deprovision", "Deprovision", op.Together, destroyed, destroy).As(op.Deprovision),
		op.PerHost("configuration", "Configuration", op.InTurn, slices.Concat(c.Joining, listed), update),
	}
}

// addToConfig writes the host into the configuration file.
func addToConfig(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return editConfig(s, func() error { return s.Facts.Config.Add(entry(s, m)) })
}

// entry adds what an inventory spells out, and kwiz.yaml leaves to the cluster: a node's addresses, and a stacked member.
func entry(s *cluster.Survey, m *cluster.Machine) config.Host {
	h := m.Host
	if !s.Facts.Config.Inventory {
		return h
	}
	if h.NodeIPs = m.ClusterIPs(); len(h.NodeIPs) == 0 && m.Facts != nil && slices.Contains(m.Addresses, m.Address) {
		h.NodeIPs = []string{m.Address}
	}
	if m.Is(config.ControlPlane) && !s.Facts.External() && slices.ContainsFunc(s.Facts.Config.Hosts, func(o config.Host) bool { return o.Is(config.Etcd) }) {
		h.Roles = append(slices.Clone(h.Roles), config.Etcd)
	}
	return h
}

// removeFromConfig takes the host out of the configuration file.
func removeFromConfig(s *cluster.Survey, name string) engine.Step {
	return editConfig(s, func() error { return s.Facts.Config.Remove(name) })
}

func editConfig(s *cluster.Survey, edit func() error) engine.Step {
	return engine.Step{
		ID: "update-config", Title: "Update " + filepath.Base(s.Facts.Config.Path), Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(context.Context) error {
			return engine.WithFix(edit(), "The cluster is as it should be. Make the file writable, or edit it by hand.")
		},
	}
}
