// Package rollout gives hosts new files, one host after another, and restarts what reads them. Either every host ends
// up with the change or none does: until the last is proven, each has a cleanup that rolls it back.
// The ConfigMaps change last, so a run that stops never leaves them ahead of the hosts.
package rollout

import (
	"context"
	"maps"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Kubelet is the one program that is no static pod. The others go by their names in package kubeadm.
const Kubelet = string(host.Kubelet)

// Change is what one host gets. The zero value is nothing.
type Change struct {
	Files       host.Files          `json:"-"` // nil content deletes a file
	Readers     map[string][]string // by program, the files for which it must restart
	Checkpoints []string            // files that are deleted while the kubelet is stopped
}

// Set adds a file, and the programs that read it when they start.
func (c *Change) Set(file string, content []byte, programs ...string) {
	if c.Files == nil {
		c.Files, c.Readers = host.Files{}, map[string][]string{}
	}
	c.Files[file] = content
	for _, program := range programs {
		c.Readers[program] = lists.Distinct(append(c.Readers[program], file))
	}
}

// Restarts reports whether the change restarts one of the programs.
func (c Change) Restarts(programs ...string) bool {
	return slices.ContainsFunc(programs, func(program string) bool { return len(c.Readers[program]) > 0 })
}

// Rollout is a change to a cluster.
type Rollout struct {
	Changes    map[string]Change // by host
	ConfigMaps []ConfigMap
	Pace       rolling.Pace
	Drain      *evict.Facts // of the nodes that must be empty for their change; may be nil
	Source     string       // where the operator corrects a bad setting, such as a file; may be empty

	Checks []op.Stage    // they follow the hosts, and a failure in them still rolls back
	After  []engine.Step // they follow the ConfigMaps, likewise
	IsNext bool          // it follows another rollout in the same plan, which deals with what an earlier run has left
}

// Stages is the runbook.
func (r Rollout) Stages(e *op.Env) []op.Stage {
	s, f := e.Survey, e.Survey.Facts
	hosts := r.hosts(f)
	onlyFiles := lists.Filter(hosts, func(m *cluster.Machine) bool {
		return len(r.Changes[m.Name].Readers) == 0 && !r.isUnproven(m)
	})
	restarting := lists.Without(hosts, onlyFiles...)
	controlPlanes := lists.Filter(restarting, func(m *cluster.Machine) bool {
		return m.RunsAPIServer() || f.RunsMember(m)
	})
	roll := &rolling.Roll{Env: e, Pace: r.Pace, Drain: r.Drain, KeepsPods: r.Drain == nil || len(r.Drain.Nodes) == 0}
	turn := func(m *cluster.Machine) []engine.Step { return r.turn(roll, m) }
	apply := func(m *cluster.Machine) engine.Step { return r.apply(e, m) }

	var stages []op.Stage
	if !r.IsNext {
		stages = append(stages, roll.AwaitEarlierDrains(restarting))
	}
	if len(restarting) > 0 {
		stages = append(stages, roll.HealthHook(restarting))
	}
	stages = append(stages,
		op.Each("files", "Write files", op.Together, onlyFiles, apply),
		rolling.OneByOne("control-planes", "Control planes", controlPlanes, turn),
	)
	stages = append(stages, roll.Workers(lists.Without(restarting, controlPlanes...), turn)...)
	stages = append(stages, op.Once("leaders", "Leader election", op.LocalLane, r.awaitLeaders(s)...))
	stages = append(stages, r.Checks...)

	update := func(c ConfigMap) engine.Step { return c.update(s) }
	updates := append(lists.Map(r.ConfigMaps, update), r.After...)
	stages = append(stages, op.Once("configmaps", "ConfigMaps", op.LocalLane, updates...))

	backedUp := lists.Filter(f.Surveyed(), func(m *cluster.Machine) bool {
		return slices.Contains(hosts, m) || r.hasBackup(m)
	})
	isCommit := func(past op.PastStep) bool { return past.ID == commitID }
	if len(backedUp)+len(r.ConfigMaps) == 0 && (r.IsNext || !e.Earlier.AnyPending(isCommit)) {
		return stages
	}
	deleteBackup := func(m *cluster.Machine) engine.Step { return deleteBackup(s, m) }
	return append(stages,
		op.Once("commit", "Commit", op.LocalLane, commit(s, backedUp)),
		op.Each("backups", "Delete backups", op.Together, backedUp, deleteBackup))
}

func (r Rollout) hasBackup(m *cluster.Machine) bool {
	return !r.IsNext && m.WasRead() && m.Jobs[host.Rollout] != ""
}

// isUnproven reports whether an earlier run has stopped in the middle of the host.
func (r Rollout) isUnproven(m *cluster.Machine) bool {
	return r.hasBackup(m) && m.Jobs[host.RolloutTrial] != ""
}

// hosts lists those with work. One that is unproven goes first, since it may be down. The control plane that is the
// nodes' endpoint goes last, so that a bad setting fails on another.
func (r Rollout) hosts(f *cluster.Facts) []*cluster.Machine {
	rank := func(m *cluster.Machine) int {
		switch {
		case r.isUnproven(m):
			return 0
		case slices.Contains(f.OwnAddresses(m), f.Endpoint()):
			return 2
		}
		return 1
	}
	hosts := lists.Filter(f.Surveyed(), func(m *cluster.Machine) bool {
		return len(r.Changes[m.Name].Files) > 0 || r.isUnproven(m)
	})
	slices.SortStableFunc(hosts, func(a, b *cluster.Machine) int { return rank(a) - rank(b) })
	return hosts
}

func (r Rollout) turn(roll *rolling.Roll, m *cluster.Machine) []engine.Step {
	s, change := roll.Env.Survey, r.Changes[m.Name]
	work := []engine.Step{r.apply(roll.Env, m)}
	if r.isUnproven(m) && s.Facts.HasStackedMember(m) { // the earlier run may have been restarting etcd
		work[0].Disrupts = engine.WholeHost
	}
	if change.Restarts(kubeadm.Etcd) {
		peer := []engine.Step{step.PointKubeletAtPeer(s, m)}
		if own, _ := s.Facts.Member(m); own.Healthy() && !r.isUnproven(m) {
			peer = append(peer, step.AwaitEtcdProbed(s, m))
		}
		work = slices.Concat(peer, work, []engine.Step{step.PointKubeletBack(s, m)})
	}
	if r.Drain != nil && slices.Contains(r.Drain.Nodes, m.Name) {
		drain, uncordon := roll.DrainAndUncordon(m, true)
		return slices.Concat(drain, evict.KeepCordonedUntilHealthy(s, m.Name, work), uncordon)
	}
	before, after := roll.InPlace(m, change.Restarts(Kubelet))
	return slices.Concat(before, work, after)
}

// Restarted lists the hosts on which a program restarts.
func (r Rollout) Restarted(program string) []string {
	names := slices.Sorted(maps.Keys(r.Changes))
	return lists.Filter(names, func(name string) bool { return r.Changes[name].Restarts(program) })
}

const commitID = "commit"

// commit ends the time in which a failure rolls back.
func commit(s *cluster.Survey, hosts []*cluster.Machine) engine.Step {
	return engine.Step{
		ID: commitID, Title: "Keep the new settings", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			for _, setting := range restorable {
				configMapCleanup.Drop(ctx, setting.Name)
			}
			for _, m := range hosts {
				hostCleanup.Drop(ctx, m.Name)
			}
			for _, setting := range restorable {
				if err := s.API.Delete(ctx, backupOf(setting)); err != nil {
					return err
				}
			}
			return nil
		},
	}
}

func deleteBackup(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "delete-backup", Title: "Delete the old files", Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error { return s.Host(m).ClearPending(ctx, host.Rollout) },
	}
}
