package step

import (
	"context"
	"crypto/sha256"
	"fmt"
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
	"kwiz/steps/internal/cluster"
)

const snapshotName = "20060102-150405.000.db" // a layout of time

// AutoSnapshot saves etcd to the state directory, ahead of a change that could need it.
func AutoSnapshot(s *cluster.Survey, snapshotDir string) engine.Step {
	step := SaveSnapshot(s, "", false)
	step.Do = func(ctx context.Context) error {
		// Two clusters may well have the same name.
		dir := fmt.Sprintf("%s%.4x", autoDir(s.Facts.Config.Name), sha256.Sum256(s.Facts.Admin.CA()))
		return save(ctx, s, filepath.Join(snapshotDir, dir, time.Now().UTC().Format(snapshotName)), false)
	}
	return step
}

// SaveSnapshot saves etcd to a file.
func SaveSnapshot(s *cluster.Survey, path string, replace bool) engine.Step {
	return engine.Step{
		ID: "snapshot", Title: "Snapshot etcd", Timeout: s.Timeouts.Snapshot, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error { return save(ctx, s, path, replace) },
	}
}

func save(ctx context.Context, s *cluster.Survey, path string, replace bool) error {
	members, err := s.Members(ctx)
	if err != nil {
		return err
	}
	source, found := members.Freshest()
	if !found {
		return engine.NotYet("no member answers")
	}
	return engine.During(ctx, source.String()+" to send its database", func() error {
		progress := engine.NewTransfer(ctx, path, event.Saving, source.DBSize)
		write := func(file *os.File) error { return s.Etcd.Snapshot(ctx, source, file, progress) }
		if err := localfile.Save(path, replace, write); err != nil {
			return err
		}
		engine.Logf(ctx, "saved %s (from %s, SHA-256 verified)", path, source)
		progress.Finish(event.Saved)
		return nil
	})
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

// SnapshotTime is when AutoSnapshot began to save a file. It is zero for any other.
func SnapshotTime(file string) time.Time {
	taken, _ := time.Parse(snapshotName, filepath.Base(file))
	return taken
}
