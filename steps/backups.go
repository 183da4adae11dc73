package steps

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/textfile"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/ops/backup"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Snapshot is a file that kwiz has saved, and that can be restored.
type Snapshot struct {
	File       string // as a request would name it
	Time       time.Time
	Kubernetes string // empty if the file would have to be decrypted or searched for it
	Occasion   string
}

// Snapshots lists the automatic snapshots and the files in backup.directory, the latest first.
func (c *Cluster) Snapshots() (all []Snapshot) {
	cfg, runs := c.Config(), c.history()
	for _, name := range step.AutoSnapshots(c.options.SnapshotDir, cfg.Name) {
		file := filepath.Join(c.options.SnapshotDir, name)
		saved := describe(file, step.SnapshotTime(file))
		took := func(run journal.Summary) bool { return tookSnapshot(run, file) }
		if at := slices.IndexFunc(runs, took); at >= 0 && saved.Occasion == "" {
			request, _ := recorded(runs[at])
			saved.Occasion = request.Occasion()
		}
		if c.options.Served {
			saved.File = name
		}
		all = append(all, saved)
	}
	if !c.options.Served {
		for _, saved := range backup.List(cfg) {
			all = append(all, describe(saved.Path, saved.Time))
		}
	}
	slices.SortStableFunc(all, func(a, b Snapshot) int { return b.Time.Compare(a.Time) })
	return all
}

func describe(path string, taken time.Time) Snapshot {
	s := Snapshot{File: path, Time: taken}
	if file, err := os.Open(path); err == nil {
		defer func() { _ = file.Close() }()
		if b, err := archive.Describe(file); err == nil {
			s.Kubernetes, s.Occasion = b.Kubernetes, b.Occasion
		}
	}
	return s
}

// checkBackups is the part of kwiz check that looks at this machine.
func (c *Cluster) checkBackups() []event.Finding {
	var last time.Time
	if cfg := c.Config(); len(cfg.Backup.Recipients) > 0 {
		for _, run := range c.history() {
			if request, _ := recorded(run); request.Name() == backup.Create.Name && run.Result == event.Done {
				last = run.Started
			}
		}
	}
	return backup.CheckAge(c.Config(), last, time.Now())
}

// BackupReport is what kwiz backup verify has found. Of a file that cannot be opened, it has only findings.
type BackupReport struct {
	File       string          `json:"file"`
	Cluster    string          `json:"cluster,omitempty"`
	Time       time.Time       `json:"time,omitzero"`
	Occasion   string          `json:"occasion,omitempty"`
	Kubernetes string          `json:"kubernetes,omitempty"`
	Endpoint   string          `json:"endpoint,omitempty"`
	Nodes      []string        `json:"nodes,omitempty"`
	Hosts      []string        `json:"hosts,omitempty"` // whose files it has
	Files      int             `json:"files,omitempty"`
	Revision   int64           `json:"revision,omitempty"`
	Keys       int             `json:"keys,omitempty"` // of etcd
	Secrets    string          `json:"secrets,omitempty"`
	Findings   []event.Finding `json:"findings"`
}

// Verification is a request of kwiz backup verify.
type Verification struct {
	File, Identity string
	Stdin          io.Reader // for the file -
	Scratch        string    // a directory with room for the database
	Ask            func(ctx context.Context, name, problem string) (string, error)
}

// VerifyBackup needs no cluster. Its error is an op.UsageError.
func VerifyBackup(ctx context.Context, v Verification) (BackupReport, error) {
	r := BackupReport{File: v.File}
	identities, err := backup.Identities(ctx, &cluster.Fleet{Asker: cluster.Asker{Ask: v.Ask}}, v.Identity)
	var f *backup.File
	if err == nil && v.File == "-" {
		f, err = backup.Read(v.File, v.Stdin, identities, v.Scratch)
	} else if err == nil {
		f, err = backup.Open(v.File, identities, v.Scratch)
	}
	if errors.As(err, new(op.UsageError)) {
		return r, err
	} else if failure, is := errors.AsType[*fs.PathError](err); is {
		return r, op.UsageError{Err: textfile.WithPath(failure.Path, err)}
	} else if err != nil {
		r.Findings = backup.Refuse(v.File, err)
		return r, nil
	}
	origin := f.Origin()
	r.Time, r.Occasion, r.Kubernetes = origin.Time, origin.Occasion, origin.Kubernetes.String()
	r.Endpoint, r.Nodes = origin.Endpoint, cluster.NodeNames(origin.Nodes)
	r.Revision, r.Keys = f.Snapshot.Revision, f.Snapshot.Keys
	r.Secrets, r.Findings = f.SecretTest(), append([]event.Finding{}, f.Check()...)
	if f.Backup != nil {
		r.Cluster = f.Backup.Cluster
		for _, h := range f.Backup.Hosts {
			r.Hosts, r.Files = append(r.Hosts, h.Name), r.Files+len(h.Files)
		}
	}
	return r, nil
}
