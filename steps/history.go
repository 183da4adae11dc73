package steps

import (
	"cmp"
	"path/filepath"
	"slices"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// history is one cluster's runs, oldest first.
type history []journal.Summary

func (c *Cluster) history() history {
	runs, _ := journal.List(c.options.JournalDir) // a folder that cannot be read stops a run at its start
	return only(runs, c.Owns)
}

// Owns reports whether a run was on this cluster. Names alone will not do: two may have been left at the default.
func (c *Cluster) Owns(run journal.Summary) bool {
	return c.isNamed(run.Header) && (run.Header.Config == "" || run.Header.Config == c.configFile())
}

func (c *Cluster) isNamed(h event.Header) bool {
	return h.Cluster == c.Config().Name && h.Practice == c.Practice()
}

// configFile is empty for the practice cluster, which has another each time.
func (c *Cluster) configFile() string {
	if c.Practice() {
		return ""
	}
	resolved, _ := filepath.EvalSymlinks(c.Config().Path)
	return cmp.Or(resolved, c.Config().Path)
}

// latest is the last run that got as far as a change, or stopped short.
func (h history) latest() journal.Summary {
	for _, run := range slices.Backward(h) {
		if r, _ := recorded(run); r.Operation != Snapshot && run.Result != event.Refused || stoppedShort(run) {
			return run
		}
	}
	return journal.Summary{}
}

// stoppedShort reports whether a run left work undone. One that was refused has, if it continued another.
func stoppedShort(run journal.Summary) bool {
	switch run.Result {
	case event.Failed, event.Interrupted:
		return true
	case event.Refused:
		return run.Header.Resumes != ""
	}
	return run.Result == "" && run.Run != "" && !run.Live
}

func (h history) unfinished() history {
	continued := map[string]bool{}
	for _, run := range h {
		continued[run.Header.Resumes] = true
	}
	return only(h, func(run journal.Summary) bool { return stoppedShort(run) && !continued[run.Run] })
}

// latestOf follows a run through those that continued it.
func (h history) latestOf(run journal.Summary) journal.Summary {
	for _, later := range h {
		if later.Header.Resumes == run.Run {
			run = later
		}
	}
	return run
}

// lineage names a run and those that it continued.
func (h history) lineage(run string) []string {
	var ids []string
	for _, earlier := range slices.Backward(h) {
		if earlier.Run == run {
			ids, run = append(ids, run), earlier.Header.Resumes
		}
	}
	return ids
}

// removed reports whether one of the runs was asked to remove the node.
func (h history) removed(node string) bool {
	return slices.ContainsFunc(h, func(run journal.Summary) bool {
		r, err := recorded(run)
		return err == nil && (r.Operation == RemoveNode || r.Operation == ReplaceNode) && slices.Contains(r.Names, node) && !slices.Contains(r.newNames(), node)
	})
}

// Live finds this cluster's latest run that is under way, in whichever process.
func (c *Cluster) Live() (journal.Summary, bool) {
	for _, run := range slices.Backward(c.history()) {
		if run.Live {
			return run, true
		}
	}
	return journal.Summary{}, false
}
