package steps

import (
	"cmp"
	"os"
	"path/filepath"
	"time"

	"kwiz/engine"
	"kwiz/engine/journal"
	"kwiz/steps/internal/audit"
	"kwiz/steps/internal/lists"
)

// record does the bookkeeping beside a run's journal. Close waits for it.
func (c *Cluster) record(run *engine.Run) {
	if run.Journal().Path() == "" { // it takes no step, or is practice
		return
	}
	cfg := c.Config()
	log := cfg.AdminLog
	log.File = cmp.Or(log.File, filepath.Join(c.options.JournalDir, "..", "admin.log"))
	c.recording.Go(func() {
		missed := audit.Follow(run, log)
		c.mu.Lock()
		c.unrecorded = append(c.unrecorded, missed...)
		if err := run.Journal().Err(); err != nil {
			c.unrecorded = append(c.unrecorded, JournalError{err})
		}
		c.mu.Unlock()
		if keep := cfg.History.Keep; keep > 0 {
			c.history().expired(time.Now().Add(-keep)).remove()
		}
	})
}

// JournalError is a run whose journal lacks events, so that history and resume know too little of it.
type JournalError struct{ error }

// Unrecorded waits for the bookkeeping of the runs, which must have ended. It
// returns what their journals and the admin log have missed since the last call.
func (c *Cluster) Unrecorded() []error {
	c.recording.Wait()
	c.mu.Lock()
	defer c.mu.Unlock()
	missed := c.unrecorded
	c.unrecorded = nil
	return missed
}

// expired are the runs that were over by a time, and that no other run needs. A run
// needs those that it continues, whose lock it takes over, for as long as it is kept.
func (h history) expired(by time.Time) history {
	needed := map[string]bool{}
	current := lists.Filter(h, func(run journal.Summary) bool { return run.Live || run.Ended.After(by) })
	for _, run := range append(current, h.unfinished()...) {
		needed[run.Run] = true
		if run.Header.Resumes != "" {
			for _, earlier := range h.lineage(run.Run) {
				needed[earlier] = true
			}
		}
	}
	return lists.Filter(h, func(run journal.Summary) bool { return !needed[run.Run] })
}

// remove deletes journals, oldest first, and stops at an error: a failed run whose
// continuation was deleted would be offered for resuming again.
func (h history) remove() {
	for _, run := range h {
		if os.Remove(run.Path) != nil {
			return
		}
	}
}
