package node

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/op"
)

// keepCAKeys gives a host that stays the keys that only a leaving host has.
func keepCAKeys(s *cluster.Survey, c *Change) op.Stage {
	return op.PerHost("ca-key", "Keep the CA's key", op.InTurn, c.Leaving, func(m *cluster.Machine) (steps []engine.Step) {
		for _, file := range c.CAKeys.OnlyOn(m, c.Leaving) {
			if keeper := c.keyKeeper(m, file); keeper != nil { // none is a finding
				steps = append(steps, copyCAKey(s, m, keeper, file, c.CAKeys[m.Name][file], len(steps)))
			}
		}
		return steps
	})
}

// copyCAKey copies a key that only a leaving machine has, the nth of them. Without it no certificate could be
// renewed, and no host added, so the step cannot be skipped.
func copyCAKey(s *cluster.Survey, m, keeper *cluster.Machine, file string, key []byte, nth int) engine.Step {
	id := "ca-key"
	if nth > 0 {
		id = fmt.Sprint(id, "-", nth+1)
	}
	return engine.Step{
		ID: id, Title: "Copy " + file + " to " + keeper.Name, Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			h := s.Host(keeper)
			f, err := h.QuickProbe(ctx)
			if err != nil {
				return err
			}
			// Beside the keeper's own copy of the CA, which is where it will be looked for.
			target := file
			if trust := f.Etcd().Trust(); m.IsEtcdCAKey(file) && len(trust) > 0 && path.Dir(file) != path.Dir(trust[0]) {
				target = strings.TrimSuffix(trust[0], path.Ext(trust[0])) + ".key"
			}
			had, err := h.Read(ctx, target)
			if err != nil {
				return err
			}
			if len(had[target]) > 0 && !bytes.Equal(had[target], key) { // that may be a last copy too
				target += ".from-" + m.Name
			}
			if err := h.Write(ctx, target, key, 0o600); err != nil {
				return err
			}
			engine.Logf(ctx, "%s has it as %s", keeper.Name, target)
			return nil
		},
	}
}

// checkLastKeys finds a CA's key that might leave the cluster with the machine.
func (c *Change) checkLastKeys(fs *finding.List, m *cluster.Machine) {
	f := c.Cluster
	if c.CAKeyProblems[m.Name] != nil {
		fs.Add(finding.LastCAKey, m.Name, "it may have the only copy of a CA's key, and its keys cannot be read: %v", c.CAKeyProblems[m.Name])
	}
	for _, file := range c.CAKeys.OnlyOn(m, c.Leaving) {
		if c.keyKeeper(m, file) == nil && f.Standalone { // elsewhere, that no control plane stays is a finding
			fs.Add(finding.LastCAKey, m.Name, "it has the only copy of %s, and kwiz reaches no host that stays and could keep it", file)
		}
	}
}

// keyKeeper is the host that gets a key of the leaving machine: a member for that of an external etcd, else a control plane.
func (c *Change) keyKeeper(m *cluster.Machine, file string) *cluster.Machine {
	f := c.Cluster
	var members, controlPlanes []*cluster.Machine
	for _, o := range slices.Concat(f.MemberHosts(), f.APIServers(), c.Joining) {
		joins := slices.Contains(c.Joining, o)
		if slices.Contains(c.Leaving, o) {
			continue
		}
		if slices.Contains(f.MemberHosts(), o) || joins && f.NeedsMember(o) {
			members = append(members, o)
		}
		if slices.Contains(f.APIServers(), o) || joins && o.Is(config.ControlPlane) {
			controlPlanes = append(controlPlanes, o)
		}
	}
	if f.External() && m.IsEtcdCAKey(file) && len(members) > 0 {
		return members[len(members)-1]
	}
	if len(controlPlanes) > 0 {
		return controlPlanes[0]
	}
	return nil
}
