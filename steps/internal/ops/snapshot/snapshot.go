// Package snapshot has kwiz etcd snapshot. It needs neither the API nor a quorum, and replaces no file unasked.
package snapshot

import (
	"context"
	"os"
	"path/filepath"

	"kwiz/engine/event"
	"kwiz/engine/localfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Options are those of kwiz etcd snapshot.
type Options struct {
	File string `json:"file,omitempty"`
}

// Facts is the state of the file.
type Facts struct {
	Exists bool
	Saved  bool // by the run that is resumed, which has at most a hook left
}

// Snapshot saves etcd to a file.
var Snapshot = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:    "etcd snapshot",
		Short:   "Save an etcd snapshot to a file on this machine",
		Example: "  kwiz etcd snapshot prod.db --yes",
		Menu: op.Menu{
			Group: "etcd", Key: "s", Title: "Save a snapshot",
			Summary: "Saves all of etcd's data to a file.",
			Points: []string{
				"The file appears only after its checksum is verified.",
				"The file contains every Secret, so only its owner can read it.",
			},
		},
		Lock: op.ReadOnly, Sessions: true,
	},
	Params:   func(o *Options) []op.Param { return []op.Param{{Arg: "FILE", Value: &o.File, Kind: op.NewSnapshot}} },
	Form:     func(o *Options, _ *config.Config) []op.Field { return []op.Field{op.SnapshotField(&o.File)} },
	Validate: func(o Options, _ *config.Config) error { return op.ValidateSnapshot(o.File) },
	Gather:   gather,
	Check: func(f *cluster.Facts, o Options, file Facts) finding.List {
		if file.Saved {
			return nil
		}
		fs := check.ReachEtcd(f)
		if file.Exists {
			fs.Add(finding.FileExists, o.File, "a file with this name exists")
		}
		return append(fs, check.EtcdWarnings(f)...)
	},
	Plan: func(e *op.Env, o Options, file Facts) op.Plan {
		if file.Saved {
			return op.Plan{}
		}
		save := step.SaveSnapshot(e.Survey, o.File, file.Exists)
		change := event.Change{Object: "File " + filepath.Base(o.File), To: "a snapshot of all etcd data"}
		if file.Exists {
			change.From = "its current content"
		}
		return op.Plan{
			Stages:  []op.Stage{op.Once("snapshot", "Snapshot etcd", op.EtcdLane, save)},
			Preview: event.Preview{Summary: []event.Change{change}},
			Next:    []string{"Keep " + filepath.Base(o.File) + " in secure storage: it contains every Secret."},
		}
	},
}

func gather(ctx context.Context, e *op.Env, o Options) (Facts, error) {
	info, err := os.Stat(o.File)
	if err == nil && !info.Mode().IsRegular() {
		return Facts{}, op.Usagef("%s is not a file", o.File)
	}
	e.Read(ctx)
	file := Facts{Exists: localfile.Exists(o.File)}
	file.Saved = file.Exists && !e.Earlier.Left(op.EtcdLane, "snapshot")
	// A run can be killed between giving the file its name and recording that.
	if err == nil && !file.Saved && e.Earlier.IsResumed() && info.ModTime().After(e.Earlier.Started) {
		file.Saved = isWhole(o.File, info.Size())
	}
	return file, nil
}

func isWhole(path string, size int64) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	return etcd.Verify(file, size) == nil
}
