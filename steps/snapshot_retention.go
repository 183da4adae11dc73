package steps

import (
	"os"
	"path/filepath"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// keptOperations is how many of a cluster's operations keep their automatic snapshots. Each holds every Secret.
const keptOperations = 5

// pruneSnapshots waits for a run, and deletes the snapshots that have expired if it has added one.
func (c *Cluster) pruneSnapshots(run *engine.Run, began time.Time) {
	if run.Wait(); run.Journal().Path() == "" { // it never began, and another run's snapshot is not its business
		return
	}
	files := step.AutoSnapshots(c.options.SnapshotDir, c.Config().Name)
	if len(files) == 0 || step.SnapshotTime(files[len(files)-1]).Before(began.Truncate(time.Millisecond)) {
		return
	}
	runs, err := journal.List(c.options.JournalDir)
	if err != nil { // without the journals, each retry would count as an operation
		return
	}
	runs = lists.Filter(runs, func(run journal.Summary) bool { return c.isNamed(run.Header) })

	// Two clusters of one name have a directory each.
	dir := filepath.Dir(files[len(files)-1])
	var own []string
	for _, file := range lists.Filter(files, func(file string) bool { return filepath.Dir(file) == dir }) {
		own = append(own, filepath.Join(c.options.SnapshotDir, file))
	}
	for _, file := range expiredSnapshots(own, runs) {
		_ = os.Remove(file) // the next run tries again
	}
}

// tries are the runs of one operation: the first, those that resume it, and those that repeat it until one completes.
type tries struct {
	runs      history
	request   op.Request
	complete  bool
	snapshots []string
}

// expiredSnapshots takes a cluster's automatic snapshots, oldest first. A rollback may need any of an operation's,
// so they expire together, once the operation has ended and enough others have followed.
func expiredSnapshots(files []string, runs history) (expired []string) {
	operations := operationsWith(files, runs)
	unfinished := runs.unfinished()
	for i, group := range operations {
		open := slices.ContainsFunc(group.runs, func(run journal.Summary) bool {
			return run.Live || slices.ContainsFunc(unfinished, func(o journal.Summary) bool { return o.Run == run.Run })
		})
		if !open && i < len(operations)-keptOperations {
			expired = append(expired, group.snapshots...)
		}
	}
	for _, run := range unfinished { // a restore needs its file until it is over
		r, _ := recorded(run)
		expired = lists.Without(expired, r.Text(op.SavedSnapshot))
	}
	return expired
}

// operationsWith groups snapshots by operation, the least recently tried first.
// A snapshot without a journal is a group of its own.
func operationsWith(files []string, runs history) []*tries {
	var operations []*tries
	for _, run := range runs {
		request, _ := recorded(run)
		if request.Info().Lock == op.ReadOnly { // it takes no lock, so another run's snapshot may fall in its time
			continue
		}
		at := slices.IndexFunc(operations, func(t *tries) bool { return !t.complete && t.request.SameWork(request) })
		if at < 0 {
			operations, at = append(operations, &tries{request: request}), len(operations)
		}
		group := operations[at]
		group.runs = append(group.runs, run)
		group.complete = !request.Abort && (run.Result == event.Done || run.Result == event.Already)

		taken := func(file string) bool { return tookSnapshot(run, file) }
		group.snapshots, files = append(group.snapshots, lists.Filter(files, taken)...), lists.Reject(files, taken)
	}
	for _, file := range files {
		run := journal.Summary{Started: step.SnapshotTime(file)}
		operations = append(operations, &tries{runs: history{run}, snapshots: []string{file}})
	}
	operations = lists.Filter(operations, func(group *tries) bool { return len(group.snapshots) > 0 })
	slices.SortStableFunc(operations, func(a, b *tries) int {
		return a.runs[len(a.runs)-1].Started.Compare(b.runs[len(b.runs)-1].Started)
	})
	return operations
}

func tookSnapshot(run journal.Summary, file string) bool {
	taken := step.SnapshotTime(file)
	return !taken.Before(run.Started.Truncate(time.Millisecond)) && (run.Live || !taken.After(run.Ended))
}
