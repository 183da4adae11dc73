package steps

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/localfile"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

// snapshot needs neither the API nor a quorum. It replaces no file unasked.
func (c *Cluster) snapshot(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	if info, err := os.Stat(r.File); err == nil && !info.Mode().IsRegular() {
		return act.Actor{}, engine.Plan{}, usagef("%s is not a file", r.File)
	}
	a := c.survey(ctx, cfg, nil)
	exists := localfile.Exists(r.File)
	if exists && !r.left(etcdLane, "snapshot") { // only a hook is left
		return a, engine.Plan{}, nil
	}
	return a, planSnapshot(a, r.File, exists), nil
}

func planSnapshot(a act.Actor, file string, exists bool) engine.Plan {
	return engine.Plan{
		Findings: check.Snapshot(a.Facts, file, exists),
		Stages:   []engine.Stage{onEtcd("snapshot", "Snapshot etcd", a.SaveSnapshot(file, exists))},
	}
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
