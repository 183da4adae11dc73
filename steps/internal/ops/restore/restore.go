// Package restore has kwiz etcd restore. It goes by the hosts' setup, since neither the API nor etcd may answer.
package restore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// Options are those of kwiz etcd restore.
type Options struct {
	File string `json:"file,omitempty"`
}

// Facts is the restore that is left to do.
type Facts struct {
	Target   Target
	Hosts    []*cluster.Machine // of the members of the restored cluster
	Unpacked bool               // by the run that is resumed, which has put the data in place on some host
	// Started is set once that run has started etcd and the API servers. Its last stage wipes the marks
	// by which a restore is known, so only its journal tells that the data is in place and in use.
	Started bool
}

// Restore gives every member a snapshot's data.
var Restore = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:    "etcd restore",
		Short:   "Restore a snapshot on every etcd member, even without quorum or an API",
		Example: "  kwiz etcd restore prod.db --dry-run",
		Menu: op.Menu{
			Group: "etcd", Key: "R", Title: "Restore a snapshot",
			Summary: "Restores a snapshot on every etcd member, even without quorum or an API.",
			Points: []string{
				"Everything written after the snapshot is lost.",
				"etcd and the API servers stop while the data is replaced.",
				"The old data is kept on each host.",
			},
		},
		Lock: op.HostsOnly, Resume: op.FromJournal, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return []op.Param{{Arg: "FILE", Value: &o.File, Kind: op.SavedSnapshot}}
	},
	Form:     func(o *Options, _ *config.Config) []op.Field { return []op.Field{op.SnapshotField(&o.File)} },
	Validate: func(o Options, _ *config.Config) error { return op.ValidateSnapshot(o.File) },
	Confirm: func(_ Options, cluster string) op.Confirmation {
		return op.Confirmation{Name: cluster, Purpose: "restore this cluster"}
	},
	Gather: gather,
	Check:  checkRestore,
	Plan:   plan,
}

func gather(ctx context.Context, e *op.Env, o Options) (r Facts, _ error) {
	if _, err := os.Stat(o.File); err != nil {
		return r, op.Usagef("cannot read %s: %w", o.File, errors.Unwrap(err))
	}
	backup, damage := etcd.Inspect(o.File)
	f := e.Read(ctx, e.Config.WithRole(config.Etcd)...).Facts
	if damage != nil {
		return r, op.Refusal(BadSnapshot(o.File, damage))
	}

	votes := func(m *cluster.Machine) bool { own, isMember := f.Member(m); return isMember && !own.Learner }
	r.Hosts = lists.Filter(f.Surveyed(), func(m *cluster.Machine) bool {
		return hasMemberSetUp(m) && m.Jobs[host.Join] == "" && (m.Jobs[host.JoinEtcd] == "" || votes(m))
	})
	// A restore that is not resumed starts over, since the data that an earlier one has left may have been in use.
	finished := func(stages ...string) bool {
		inStages := func(s op.PastStep) bool { return slices.Contains(stages, s.Stage) }
		return e.Earlier.IsResumed() && !e.Earlier.AnyPending(inStages)
	}
	committed := func(m *cluster.Machine) bool { return m.Restore.Hash == backup.Hash && m.Restore.Committed }
	r.Unpacked = finished("unpack") && slices.ContainsFunc(r.Hosts, committed)
	r.Started = finished("start-etcd", "start-api")
	// Once one member has this snapshot's data in place, all must have the same. A host without it is left out.
	r.Hosts = lists.Reject(r.Hosts, func(m *cluster.Machine) bool {
		own, _ := f.Member(m)
		serving := votes(m) && own.Healthy()
		return r.Unpacked && m.Restore.Hash == "" && !serving
	})

	r.Target = Target{File: o.File, Backup: backup, Token: "kwiz-" + rand.Text()}
	r.Target.Bump = f.Etcd.BumpFrom(backup.Revision, f.LatestClock())
	for i, m := range r.Hosts {
		restored := etcd.Member{ID: uint64(i + 1), Name: m.Etcd().Name(), PeerURLs: m.Etcd().PeerURLs()}
		r.Target.Members = append(r.Target.Members, restored)
	}
	return r, nil
}

// plan has the new data ready on every member before it stops anything.
func plan(e *op.Env, o Options, r Facts) op.Plan {
	s, servers := e.Survey, e.Survey.Facts.APIServers()
	p := op.Plan{Inputs: map[string]string{o.File: r.Target.Backup.Hash}}
	add := func(id, title string, on []*cluster.Machine, build func(*cluster.Survey, *cluster.Machine) engine.Step) {
		p.Stages = append(p.Stages, op.Each(id, title, op.Together, on, func(m *cluster.Machine) engine.Step {
			return build(s, m)
		}))
	}
	if !r.Started {
		if !r.Unpacked {
			add("unpack", "Unpack the snapshot", r.Hosts, r.Target.unpack)
		}
		add("stop-api", "Stop the API servers", servers, stopAPIServer)
		add("stop-etcd", "Stop etcd", r.Hosts, stopEtcd)
		add("swap", "Replace etcd's data", r.Hosts, r.Target.swap)
		add("start-etcd", "Start etcd", r.Hosts, startEtcd)
		add("start-api", "Start the API servers", servers, startAPIServer)

		p.Preview.Summary = r.summary(s.Facts)
		p.Preview.Members = op.Membership(s.Facts.Etcd, r.Target.Members)
		for i := range p.Preview.Members.After.Members {
			p.Preview.Members.After.Members[i].Leader = false // they elect one
		}
	}
	if !r.Started || e.Earlier.AnyPending(func(op.PastStep) bool { return true }) {
		add("finish", "Finish", lists.Distinct(slices.Concat(r.Hosts, servers)), finish)
	}
	p.Results = []event.Change{{Object: "etcd data", To: "restored from " + r.Target.describe()}}
	p.Next = []string{
		"Check the nodes and etcd with `kwiz status`.",
		"When you no longer need the old data, delete it next to each member's data directory: it contains Secrets.",
	}
	return p
}

func (r Target) describe() string {
	return fmt.Sprintf("snapshot %s, revision %d", filepath.Base(r.File), r.Backup.Revision)
}

// summary leaves out the current revision and members if no member answers.
func (r Facts) summary(f *cluster.Facts) []event.Change {
	data, revision := event.Change{Object: "etcd data", To: r.Target.describe()}, int64(0)
	for _, m := range f.Etcd {
		revision = max(revision, m.Revision)
	}
	if revision > 0 {
		data.From = fmt.Sprint("revision ", revision)
	}
	changes := append([]event.Change{data}, op.MembersChange(f.Etcd, r.Target.Members)...)
	if len(f.APIServers()) == 0 {
		return append(changes, event.Change{Object: "etcd", To: "down while the data is replaced"})
	}
	return append(changes, event.Change{Object: "etcd and the API", To: "down while the data is replaced"})
}
