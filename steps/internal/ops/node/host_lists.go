package node

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/join"
	"kwiz/steps/internal/phase/member"
	"kwiz/steps/internal/prepare"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// The stages in this file update what lists the cluster's hosts: proxies, kubeadm's files and the configuration.

// addToLocalProxies has the nodes' local proxies send requests to the new control planes, once those serve.
func addToLocalProxies(e *op.Env, c *Change) []op.Stage {
	return updateLocalProxies(e, c, "proxies-add", cluster.ControlPlaneChanges{Joining: c.controlPlanes().Joining})
}

// removeFromLocalProxies comes before the old control planes stop serving.
func removeFromLocalProxies(e *op.Env, c *Change) []op.Stage {
	return updateLocalProxies(e, c, "proxies-remove", cluster.ControlPlaneChanges{Leaving: c.controlPlanes().Leaving})
}

func updateLocalProxies(e *op.Env, c *Change, id string, t cluster.ControlPlaneChanges) []op.Stage {
	f := c.Cluster
	if len(t.Joining)+len(t.Leaving) == 0 || f.EtcdOnly {
		return nil
	}
	unprovisioned := slices.ContainsFunc(t.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	nodes := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		proxy := c.JoinFacts.LocalProxies[m.Name]
		if proxy == nil { // a new control plane gets its peers' proxy, if they have one
			isNew := m.Is(config.ControlPlane) && slices.Contains(c.pendingNodes(), m)
			return isNew && c.JoinFacts.TemplateProxy(m) != nil
		}
		_, diff, err := join.UpdateProxy(f, *proxy, t)
		return diff != nil || err != nil || unprovisioned
	})
	update := func(m *cluster.Machine) engine.Step { return join.UpdateLocalProxy(e.Survey, m, t) }
	return []op.Stage{op.Each(id, "Local proxies", op.Together, nodes, update)}
}

// UpdateNoProxy brings no_proxy up to date on the nodes that stay, if they have an HTTP proxy.
func UpdateNoProxy(e *op.Env, c *Change) []op.Stage {
	outdated := lists.Filter(c.remaining(), func(m *cluster.Machine) bool {
		return c.Cluster.Joined(m) && c.noProxyFiles(m, m.Facts) != nil
	})
	update := func(m *cluster.Machine) engine.Step {
		return join.UpdateNoProxy(e.Survey, m, func(now *host.Facts) []prepare.File { return c.noProxyFiles(m, now) })
	}
	return []op.Stage{op.Each("no-proxy", "Update no_proxy", op.Together, outdated, update)}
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

// updateKubeadmFiles updates certSANs in kubeadm-config, and then the control planes' copies of that configuration.
// It must follow every other change to kubeadm-config.
func updateKubeadmFiles(e *op.Env, c *Change) (stages []op.Stage) {
	s, f, t, members := e.Survey, c.Cluster, c.controlPlanes(), c.changingMembers()
	if f.EtcdOnly || len(t.Joining)+len(t.Leaving)+len(members) == 0 {
		return nil
	}
	if !slices.Equal(f.SANsAfter(f.Kubeadm.SANs, t), f.Kubeadm.SANs) {
		edit := func(_ context.Context, now kubeadm.ClusterConfig, text []byte) ([]byte, error) {
			if want := f.SANsAfter(now.SANs, t); !slices.Equal(want, now.SANs) {
				return kubeadm.Set(text, want, "apiServer", "certSANs")
			}
			return text, nil
		}
		updateSANs := step.EditKubeadmConfig(s, "sans", edit)
		stages = append(stages, op.Once("kubeadm-sans", "API server SANs", op.LocalLane, updateSANs))
	}
	changing := len(members)+len(t.Leaving) > 0 || slices.ContainsFunc(t.Joining, f.NeedsNode)
	controlPlanes := lists.Without(lists.Distinct(slices.Concat(f.APIServers(), t.Joining)), c.Leaving...)
	outdated := lists.Filter(controlPlanes, func(m *cluster.Machine) bool {
		if !m.WasRead() {
			return f.Peer(m).Files[host.KubeadmFile] != nil
		}
		want := f.KubeadmFile(m, m.Files, f.Kubeadm, t)
		return want != nil && (changing || !bytes.Equal(want, m.Files[host.KubeadmFile]))
	})
	update := func(m *cluster.Machine) engine.Step { return step.UpdateKubeadmFile(s, m, t) }
	return append(stages, op.Each("kubeadm-files", "kubeadm config files", op.Together, outdated, update))
}

// updateConfiguration comes last: for as long as a leaving host is listed, a later run knows what is left to do.
func updateConfiguration(e *op.Env, c *Change) []op.Stage {
	s, f := e.Survey, c.Cluster
	listed := lists.Filter(c.Leaving, func(m *cluster.Machine) bool { return len(f.Config.Named(m.Name)) > 0 })
	var destroyed []*cluster.Machine
	if f.Config.Hooks.Deprovision != "" {
		destroyed = listed
	}
	destroy := func(m *cluster.Machine) engine.Step {
		hook := step.Hook(s, "deprovision", config.Hook{Run: f.Config.Hooks.Deprovision}, m, e.HookVariables)
		hook.Title = "Deprovision: " + redact.Program(f.Config.Hooks.Deprovision)
		return hook
	}
	update := func(m *cluster.Machine) (steps []engine.Step) {
		if slices.Contains(listed, m) {
			return []engine.Step{editConfig(s, func() error { return f.Config.Remove(m.Name) })}
		}
		if m.Address != "" && !f.Config.Lists(m.Host) {
			steps = append(steps, editConfig(s, func() error { return f.Config.Add(entry(f, m)) }))
		}
		if f.NeedsMember(m) {
			steps = append(steps, member.FinishJoin(s, m))
		}
		return steps
	}
	return []op.Stage{
		op.Each("deprovision", "Deprovision", op.Together, destroyed, destroy).As(op.Deprovision),
		op.PerHost("configuration", "kwiz's configuration", op.InTurn, slices.Concat(c.Joining, listed), update),
	}
}

// entry is the host as the configuration lists it. Only an inventory names a node's addresses and a stacked member.
func entry(f *cluster.Facts, m *cluster.Machine) config.Host {
	h := m.Host
	if !f.Config.Inventory {
		return h
	}
	if h.NodeIPs = m.ClusterIPs(); len(h.NodeIPs) == 0 && m.WasRead() && slices.Contains(m.Addresses, m.Address) {
		h.NodeIPs = []string{m.Address}
	}
	listsMembers := slices.ContainsFunc(f.Config.Hosts, func(o config.Host) bool { return o.Is(config.Etcd) })
	if m.Is(config.ControlPlane) && !f.External() && listsMembers {
		h.Roles = append(slices.Clone(h.Roles), config.Etcd)
	}
	return h
}

func editConfig(s *cluster.Survey, edit func() error) engine.Step {
	return engine.Step{
		ID: "update-config", Title: "Update " + filepath.Base(s.Facts.Config.Path),
		Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(context.Context) error {
			return engine.WithFix(edit(),
				"Make the file writable, or edit the file by hand. The cluster itself needs no repair.")
		},
	}
}
