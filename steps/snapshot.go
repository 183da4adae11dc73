package steps

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/etcd"
)

// snapshot needs neither the API nor a quorum. It replaces an earlier snapshot of that name, and nothing else unasked.
func (c *Cluster) snapshot(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	other := false
	if info, err := os.Stat(r.File); err == nil && !info.Mode().IsRegular() {
		return act.Actor{}, engine.Plan{}, usagef("%s is not a file", r.File)
	} else if err == nil && info.Size() > 0 {
		_, err = etcd.Inspect(r.File)
		other = err != nil
	}
	a := c.survey(ctx, cfg, nil)
	return a, engine.Plan{
		Findings: check.Snapshot(a.Facts, r.File, other),
		Stages:   []engine.Stage{onEtcd("snapshot", "Snapshot etcd", a.SaveSnapshot(r.File))},
	}, nil
}

// locate makes the name of a snapshot a path that means the same from any folder.
func (c *Cluster) locate(file string) (string, error) {
	switch {
	case file == "":
		return "", nil
	case !c.options.Served:
		return filepath.Abs(file)
	case !filepath.IsLocal(file) || strings.HasPrefix(file, "."):
		return "", usagef("%q is not the name of a snapshot in the server's folder", file)
	}
	return filepath.Join(c.options.SnapshotDir, file), nil
}

// Snapshots lists those that kwiz has saved ahead of changes, the latest first, each fit to be a Request's File.
func (c *Cluster) Snapshots() (files []string) {
	for _, file := range slices.Backward(act.AutoSnapshots(c.options.SnapshotDir, c.Config().Name)) {
		if !c.options.Served {
			file = filepath.Join(c.options.SnapshotDir, file)
		}
		files = append(files, file)
	}
	return files
}
