package steps

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// restore goes by how the hosts are set up, since neither the API nor etcd may have anything to say.
func (c *Cluster) restore(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	if _, err := os.Stat(r.File); err != nil {
		return act.Actor{}, engine.Plan{}, usagef("cannot read %s: %w", r.File, errors.Unwrap(err))
	}
	backup, damage := etcd.Inspect(r.File)
	a := c.survey(ctx, cfg, etcdHosts(cfg))
	if damage != nil {
		return a, engine.Plan{Findings: check.BadSnapshot(r.File, damage)}, nil
	}
	votes := func(m *cluster.Machine) bool { member, isMember := a.Member(m); return isMember && !member.Learner }
	members := only(a.Surveyed(), func(m *cluster.Machine) bool {
		return len(m.Etcd().PeerURLs()) > 0 && !m.Foreign && m.Jobs[host.Join] == "" && (m.Jobs[host.JoinEtcd] == "" || votes(m))
	})
	// Once one member has this snapshot's data in place, it must be that very data on all: who has none is left out.
	// A restore that is not resumed starts over, since the data that an earlier one has put in place may have been in use.
	committed := func(m *cluster.Machine) bool { return m.Restore.Hash == backup.Hash && m.Restore.Committed }
	begun := r.resuming && !r.continues.hasPendingStage("unpack/") && slices.ContainsFunc(members, committed)
	members = except(members, func(m *cluster.Machine) bool {
		member, _ := a.Member(m)
		serving := votes(m) && member.Healthy()
		return begun && m.Restore.Hash == "" && !serving
	})
	restoring := act.Restoring{File: r.File, Backup: backup, Token: "kwiz-" + rand.Text(), Bump: a.Etcd.BumpFrom(backup.Revision, a.LatestClock())}
	for i, m := range members {
		restoring.Members = append(restoring.Members, etcd.Member{ID: uint64(i + 1), Name: m.Etcd().Name(), PeerURLs: m.Etcd().PeerURLs()})
	}
	plan := planRestore(a, members, restoring, begun)
	plan.Findings, plan.Preview.Members = check.Restore(a.Facts, r.File, backup, members), membership(a.Etcd, restoring.Members)
	for i := range plan.Preview.Members.After.Members {
		plan.Preview.Members.After.Members[i].Leader = false // they elect one
	}
	if r.resuming {
		plan = restOfRestore(plan, r.continues)
	}
	plan.Inputs = map[string]string{r.File: backup.Hash}
	return a, plan, nil
}

// restOfRestore keeps a resumed restore from being done twice. Its last stage wipes the marks by which it is known,
// so once that has begun, only the earlier run's journal tells that the data is in place and in use.
func restOfRestore(plan engine.Plan, end *ending) engine.Plan {
	if end.hasPendingStage("start-") {
		return plan
	}
	return engine.Plan{Stages: only(plan.Stages, func(s engine.Stage) bool { return s.ID == "finish" && len(end.pending) > 0 })}
}

// planRestore has the new data ready on every member before it stops anything.
func planRestore(a act.Actor, members machines, r act.Restoring, begun bool) engine.Plan {
	planes := a.ControlPlanes()
	return engine.Plan{Stages: []engine.Stage{
		each("unpack", "Unpack", together, when(!begun, members...), func(m *cluster.Machine) engine.Step { return a.StageRestore(m, r) }),
		each("stop-api", "Stop the API servers", together, planes, func(m *cluster.Machine) engine.Step { return a.StopForRestore(m, false) }),
		each("stop-etcd", "Stop etcd", together, members, func(m *cluster.Machine) engine.Step { return a.StopForRestore(m, true) }),
		each("swap", "Swap the data", together, members, func(m *cluster.Machine) engine.Step { return a.SwapInRestore(m, r) }),
		each("start-etcd", "Start etcd", together, members, a.StartRestored),
		each("start-api", "Start the API servers", together, planes, a.StartAPIServer),
		each("finish", "Finish", together, lists.Distinct(slices.Concat(members, planes)), a.FinishRestore),
	}}
}
