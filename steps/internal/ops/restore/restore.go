// Package restore has kwiz etcd restore and kwiz recover. Both give every member of etcd the same data, and then make
// the cluster agree with the hosts. They go by the hosts' setup, since neither the API nor etcd may answer.
package restore

import (
	"context"

	"kwiz/steps/config"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/op"
)

// Options are those of kwiz etcd restore.
type Options struct {
	File     string `json:"file,omitempty"`
	Identity string `json:"identity,omitempty"`
}

// Restore gives every member a snapshot's data.
var Restore = &op.Spec[Options, *Facts]{
	Info: op.Info{
		Name:    "etcd restore",
		Short:   "Restore a snapshot or a backup on every etcd member, even without quorum or an API",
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
		return []op.Param{{Arg: "FILE", Value: &o.File, Kind: op.SavedSnapshot}, backup.IdentityParam(&o.Identity)}
	},
	Form: func(o *Options, _ *config.Config) []op.Field {
		return []op.Field{op.SnapshotField(&o.File), backup.IdentityField(&o.Identity)}
	},
	Validate: func(o Options, _ *config.Config) error { return op.ValidateSnapshot(o.File) },
	Confirm: func(_ Options, cluster string) op.Confirmation {
		return op.Confirmation{Name: cluster, Purpose: "restore this cluster"}
	},
	Gather: gatherRestore,
	Check:  checkRestore,
	Plan:   func(e *op.Env, _ Options, r *Facts) op.Plan { return r.plan(e) },
}

func gatherRestore(ctx context.Context, e *op.Env, o Options) (*Facts, error) {
	r, err := read(ctx, e, o.File, o.Identity)
	if err != nil {
		return nil, err
	}
	// A restore that is not resumed starts over, since the data that an earlier one has left may have been in use.
	switch {
	case hasFinished(e, "unpack", "stop-api", "stop-etcd", "swap"):
		r.continueWith(InPlace)
	case hasFinished(e, "unpack") && r.committedHash() == r.File.Snapshot.Hash:
		r.continueWith(Unpacked)
	default:
		r.Source = FromFile
	}
	return r, r.decide(ctx, e, "")
}
