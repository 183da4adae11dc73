package steps

import (
	"cmp"
	"path/filepath"
	"slices"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// history is one cluster's runs, oldest first.
type history []journal.Summary

func (c *Cluster) history() history {
	runs, _ := journal.List(c.options.JournalDir) // a directory that cannot be read stops a run at its start
	return lists.Filter(runs, c.Owns)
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

// without leaves a run out.
func (h history) without(run string) history {
	return lists.Reject(h, func(s journal.Summary) bool { return s.Run == run })
}

// begun leaves out the runs that were refused. They have changed nothing,
// so resuming a refused run resumes its predecessor. It also leaves out those that are never resumed.
func (h history) begun() (runs history) {
	instead := map[string]string{}
	for _, run := range h {
		if earlier, refused := instead[run.Header.Resumes]; refused {
			run.Header.Resumes = earlier
		}
		if run.Result == event.Refused {
			instead[run.Run] = run.Header.Resumes
		} else if r, _ := recorded(run); r.Info().Resume != op.Never {
			runs = append(runs, run)
		}
	}
	return runs
}

// latest is the last run that got as far as a change, stopped short, or continued one that did.
func (h history) latest() journal.Summary {
	for _, run := range slices.Backward(h.begun()) {
		if r, _ := recorded(run); r.Info().Lock != op.ReadOnly || stoppedShort(run) || run.Header.Resumes != "" {
			return run
		}
	}
	return journal.Summary{}
}

// stoppedShort reports whether a run left work undone.
func stoppedShort(run journal.Summary) bool {
	died := run.Result == "" && run.Run != "" && !run.Live
	return died || run.Result == event.Failed || run.Result == event.Interrupted
}

func (h history) unfinished() history {
	h = h.begun()
	continued := map[string]bool{}
	for _, run := range h {
		continued[run.Header.Resumes] = true
	}
	return lists.Filter(h, func(run journal.Summary) bool { return stoppedShort(run) && !continued[run.Run] })
}

// latestOf follows a run through those that continued it.
func (h history) latestOf(run journal.Summary) journal.Summary {
	for _, earlier := range slices.Backward(h) {
		if run.Result == event.Refused && earlier.Run == run.Header.Resumes {
			run = earlier
		}
	}
	for _, later := range h.begun() {
		if later.Header.Resumes == run.Run {
			run = later
		}
	}
	return run
}

// lineage names a run and those that it continued.
func (h history) lineage(run string) []string {
	if run == "" {
		return nil
	}
	ids := []string{run}
	for _, earlier := range slices.Backward(h) {
		if earlier.Run == run {
			ids, run = append(ids, run), earlier.Header.Resumes
		}
	}
	return slices.Compact(ids)
}

// removed reports whether one of the runs was asked to remove the node.
func (h history) removed(node string) bool {
	return slices.ContainsFunc(h, func(run journal.Summary) bool {
		r, _ := recorded(run)
		return slices.Contains(r.Values(func(k op.Kind) bool { return k == op.LeavingHosts }), node)
	})
}

// Live finds this cluster's latest run that is under way and can be joined, in whichever process.
func (c *Cluster) Live() (journal.Summary, bool) {
	for _, run := range slices.Backward(live.Listening(c.options.JournalDir)) {
		if run.Live && c.Owns(run) {
			return run, true
		}
	}
	return journal.Summary{}, false
}
