package backup

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"kwiz/engine"
	"kwiz/steps/config"
	"kwiz/steps/internal/finding"
	"kwiz/steps/op"
)

const timeLayout = "20060102-150405.000"

// Saved is a file that kwiz has put into backup.directory.
type Saved struct {
	Path string
	Time time.Time
}

func prefix(cfg *config.Config) string { return url.PathEscape(cfg.Name) + "-" }

func newFile(cfg *config.Config, encrypted bool) string {
	name := prefix(cfg) + time.Now().UTC().Format(timeLayout) + ".tar"
	if encrypted {
		name += ".age"
	}
	return filepath.Join(cfg.Backup.Directory, name)
}

// List lists this cluster's files in backup.directory, oldest first. It goes by their names.
func List(cfg *config.Config) (saved []Saved) {
	entries, _ := os.ReadDir(cfg.Backup.Directory) // a directory that cannot be read has no backups
	for _, entry := range entries {
		stamp, isOwn := strings.CutPrefix(strings.TrimSuffix(entry.Name(), ".age"), prefix(cfg))
		if taken, err := time.Parse(timeLayout+".tar", stamp); isOwn && err == nil && entry.Type().IsRegular() {
			saved = append(saved, Saved{filepath.Join(cfg.Backup.Directory, entry.Name()), taken})
		}
	}
	return saved
}

// prune follows a good backup, and deletes the oldest of those before it. Files from a clock that was ahead stay.
func prune(cfg *config.Config, keep int) engine.Step {
	return engine.Step{
		ID: "prune", Title: "Keep the latest " + op.Count(keep, "backup"), Timeout: cfg.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) error {
			saved := until(List(cfg), time.Now())
			for _, old := range saved[:max(0, len(saved)-keep)] {
				if err := os.Remove(old.Path); err != nil {
					return err
				}
				engine.Logf(ctx, "deleted %s", old.Path)
			}
			return nil
		},
	}
}

func until(saved []Saved, now time.Time) []Saved {
	for len(saved) > 0 && saved[len(saved)-1].Time.After(now) {
		saved = saved[:len(saved)-1]
	}
	return saved
}

// CheckAge warns if backups are configured, and the last one is too old. Without a directory, it goes by the last run.
func CheckAge(cfg *config.Config, lastRun, now time.Time) (fs finding.List) {
	settings, last, where := cfg.Backup, lastRun, "this state directory records no backup"
	if settings.Directory != "" {
		last, where = time.Time{}, settings.Directory+" has no backup of this cluster"
		if saved := until(List(cfg), now); len(saved) > 0 {
			last = saved[len(saved)-1].Time
		}
	}
	switch {
	case settings.Directory == "" && len(settings.Recipients) == 0:
	case last.IsZero():
		fs.Add(finding.OldBackup, cfg.Name, "%s", where)
	case now.Sub(last) > settings.MaxAge:
		fs.Add(finding.OldBackup, cfg.Name, "the last backup was made %s", Age(last, now))
	}
	return fs
}

// Age is a time as in "3 hours ago".
func Age(t, now time.Time) string { return humanize.RelTime(t, now, "ago", "from now") }
