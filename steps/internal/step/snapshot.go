package step

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/localfile"
	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcd"
)

const snapshotName = "20060102-150405.000" // a layout of time

// AutoSnapshot saves a backup to the state directory, ahead of a change that could need it.
func AutoSnapshot(s *cluster.Survey, snapshotDir, occasion string) engine.Step {
	step := SaveSnapshot(s, "", false)
	step.Do = func(ctx context.Context) error {
		path := AutoSnapshotPath(s.Facts, snapshotDir, ".tar")
		hosts, unread, err := ReadForBackup(ctx, s)
		if err != nil {
			return err
		}
		for name, err := range unread {
			engine.Logf(ctx, "the files of %s are left out: %v", name, err)
		}
		return Save(ctx, path, false, func(file io.Writer, progress *engine.Transfer) error {
			return WriteBackup(ctx, s, file, progress, archive.Backup{Occasion: occasion, Hosts: hosts}, nil)
		})
	}
	return step
}

// AutoSnapshotPath names an automatic snapshot that is taken now: .tar for a backup, .db for a plain one.
func AutoSnapshotPath(f *cluster.Facts, snapshotDir, extension string) string {
	// Two clusters may well have the same name.
	dir := fmt.Sprintf("%s%.4x", autoDir(f.Config.Name), sha256.Sum256(f.Admin.CA()))
	return filepath.Join(snapshotDir, dir, time.Now().UTC().Format(snapshotName)+extension)
}

// SaveSnapshot saves etcd to a file.
func SaveSnapshot(s *cluster.Survey, path string, replace bool) engine.Step {
	write := func(ctx context.Context, file io.Writer, progress *engine.Transfer) error {
		source, err := freshest(ctx, s)
		if err != nil {
			return err
		}
		return engine.During(ctx, source.String()+" to send its database", func() error {
			return s.Etcd.Snapshot(ctx, source, func(size int64) (io.Writer, error) {
				progress.Expect(size)
				return io.MultiWriter(file, progress), nil
			})
		})
	}
	return engine.Step{
		ID: "snapshot", Title: "Snapshot etcd", Timeout: s.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return Save(ctx, path, replace, func(file io.Writer, progress *engine.Transfer) error {
				return write(ctx, file, progress)
			})
		},
	}
}

// Save writes a snapshot or a backup on this machine, and names it in the run's report.
func Save(ctx context.Context, path string, replace bool, write func(io.Writer, *engine.Transfer) error) error {
	progress := engine.NewTransfer(ctx, path, event.Saving, 0)
	if err := localfile.Save(path, replace, func(file *os.File) error { return write(file, progress) }); err != nil {
		return err
	}
	engine.Logf(ctx, "saved %s (SHA-256 verified)", path)
	progress.Finish(event.Saved)
	return nil
}

func freshest(ctx context.Context, s *cluster.Survey) (etcd.Member, error) {
	members, err := s.Members(ctx)
	source, found := members.Freshest()
	if err == nil && !found {
		err = engine.NotYet("no member answers")
	}
	return source, err
}

// autoDir is how the name of a cluster's directory begins. Eight hex digits of its CA's hash follow.
func autoDir(cluster string) string { return "auto-" + url.PathEscape(cluster) + "-" }

// AutoSnapshots lists, oldest first and relative to dir, what AutoSnapshot has saved of clusters of that name.
func AutoSnapshots(dir, cluster string) []string {
	files, _ := fs.Glob(os.DirFS(dir), autoDir(cluster)+"????????/*") // an escaped name has no wildcard
	files = slices.DeleteFunc(files, func(file string) bool { return SnapshotTime(file).IsZero() })
	slices.SortFunc(files, func(a, b string) int { return strings.Compare(filepath.Base(a), filepath.Base(b)) })
	return files
}

// SnapshotTime is when AutoSnapshot began to save a file, a backup or a plain snapshot. It is zero for any other.
func SnapshotTime(file string) time.Time {
	extension := filepath.Ext(file)
	if extension != ".tar" && extension != ".db" {
		return time.Time{}
	}
	taken, _ := time.Parse(snapshotName, strings.TrimSuffix(filepath.Base(file), extension))
	return taken
}
