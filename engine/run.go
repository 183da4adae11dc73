package engine

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/redact"
)

// Mode says how far a run goes, and who deals with a failure.
type Mode int

// The modes. The zero value changes nothing.
const (
	DryRun      Mode = iota // show the plan
	Unconfirmed             // show the plan, which nobody agreed to
	Unattended              // run; the first failure ends it
	Attended                // run; a failure becomes a prompt
)

// Options are the circumstances of a run.
type Options struct {
	Mode   Mode
	Header event.Header
	Allow  []string // IDs of the findings that the operator overrides
	Dir    string   // where a run that gets to its first step keeps its journal; empty keeps it in memory
	// Resume, if set, gives the Header's Continue for a run that has a journal there.
	Resume func(run string) string
	// Redactor, if set, knows the secrets that the journal keeps out besides those of a known shape.
	Redactor *redact.Redactor
}

// Run is a plan under way. It belongs to no viewer: any number may read its
// journal and call its methods, from any goroutine, or none at all.
type Run struct {
	id       string
	plan     Plan
	attended bool
	journal  *journal.Journal

	alive    context.Context // Kill cancels it
	active   context.Context // Kill, Stop or a failure cancels it
	kill     context.CancelFunc
	halt     context.CancelFunc
	finished chan struct{}
	lock     Lock

	mu       sync.Mutex
	wake     *sync.Cond // the pause ended, a prompt closed, or the run halted
	paused   bool
	prompts  map[int64]prompt
	offers   map[string]offer // by the step's path
	cleanups []event.Cleanup
	changed  bool     // a step that changes the cluster has begun its work
	worked   bool     // some step did not find its work there already
	skipped  []string // the steps that an operator has skipped, as HOST: TITLE
	warnings []string
	notes    []string // see Note
	ending   *runEnd  // why the run ends before its last step
	result   event.Result
}

type runEnd struct {
	result  event.Result
	text    string
	failure *event.Failure
	changes []string
	report  *event.Report
}

// Start begins a run and returns at once. A plan that is blocked, empty or only
// to be shown makes a run too, which has ended by then.
func Start(plan Plan, o Options) (*Run, error) {
	outline := plan.Outline(o.Allow)
	verdict := resultWithoutSteps(outline, o.Mode)
	id := time.Now().UTC().Format("20060102-150405-") + strings.ToLower(rand.Text()[:4])

	r := &Run{
		id: id, plan: plan, attended: o.Mode == Attended, journal: new(journal.Journal),
		finished: make(chan struct{}), prompts: map[int64]prompt{}, offers: map[string]offer{},
		cleanups: slices.Clone(plan.Cleanups),
	}
	var err error
	if verdict == "" && o.Dir != "" {
		if r.journal, err = journal.Create(filepath.Join(o.Dir, id+".jsonl")); err != nil {
			return nil, err
		}
		if o.Resume != nil {
			o.Header.Continue = o.Resume(id)
		}
	}
	r.journal.RedactWith(o.Redactor)
	o.Header.Resumes = plan.Resumes
	start := event.Event{Type: event.RunStart, Format: event.Format, Run: id, Header: &o.Header, Plan: &outline}
	if _, err = r.journal.Append(start); err != nil {
		return nil, err
	}

	r.wake = sync.NewCond(&r.mu)
	r.alive, r.kill = context.WithCancel(context.Background())
	r.active, r.halt = context.WithCancel(r.alive)
	if verdict != "" {
		r.end(r.withOmissions(runEnd{result: verdict}))
	} else {
		go r.run(o.Header)
	}
	return r, nil
}

// resultWithoutSteps is the result of a run that will take no step. It is empty for any other run.
func resultWithoutSteps(outline event.Plan, mode Mode) event.Result {
	switch {
	case event.Blocked(outline.Findings):
		return event.Refused
	case len(outline.Stages) == 0:
		return event.Already
	case mode == DryRun:
		return event.Planned
	case mode == Unconfirmed:
		return event.Unconfirmed
	}
	return ""
}

// ID names the run. IDs sort by time.
func (r *Run) ID() string { return r.id }

// Journal is the run's record.
func (r *Run) Journal() *journal.Journal { return r.journal }

// Wait returns once the run has ended.
func (r *Run) Wait() event.Result {
	<-r.finished
	return r.result
}

func (r *Run) run(header event.Header) {
	if !r.acquire(header) {
		r.end(r.outcome(nil))
		return
	}
	if !r.replan() {
		r.release()
		r.end(r.outcome(nil))
		return
	}
	stopWatching := r.watchVitals()
	r.runStages()
	notDone := r.runCleanups()
	r.runAlways(r.outcome(notDone).result)
	stopWatching()
	end := r.outcome(notDone)
	if r.plan.Report != nil && r.worked && r.alive.Err() == nil {
		end.report = r.plan.Report(r.alive, end.result, len(r.skipped)+len(r.warnings) == 0)
	}
	r.release()
	r.end(end)
}

// proceed is a safe point. It waits until the run is not paused and ready, which is called
// under the lock, is true. It reports whether the run continues.
func (r *Run) proceed(ready func() bool) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.active.Err() == nil && (r.paused || !ready()) {
		r.wake.Wait()
	}
	if r.active.Err() != nil {
		r.endEarlyLocked(runEnd{result: event.Interrupted})
	}
	return r.active.Err() == nil
}

// endEarly lets no further step begin. The first reason given is the one reported,
// except that a failure outranks an interruption.
func (r *Run) endEarly(why runEnd) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.endEarlyLocked(why)
}

func (r *Run) endEarlyLocked(why runEnd) {
	if r.ending == nil || r.ending.result == event.Interrupted && why.result != event.Interrupted {
		r.ending = &why
	}
	r.halt()
	r.wake.Broadcast()
}

func (r *Run) outcome(notDone []string) runEnd {
	r.mu.Lock()
	defer r.mu.Unlock()
	end := runEnd{result: event.Already}
	switch {
	case r.ending != nil:
		end = *r.ending
	case r.worked:
		end.result = event.Done
	}
	if end.result == event.Refused && r.changed {
		end.result = event.Failed
	}
	if len(notDone) > 0 {
		end.text = strings.TrimSpace(end.text + " " + strings.Join(notDone, " "))
		if end.result != event.Interrupted {
			end.result = event.Failed
		}
	}
	end.text = strings.TrimSpace(end.text + " " + strings.Join(slices.Sorted(slices.Values(r.notes)), " "))
	return r.withOmissions(end)
}

// withOmissions adds to a successful run's last message what the run has left undone.
func (r *Run) withOmissions(end runEnd) runEnd {
	if end.result != event.Done && end.result != event.Already {
		return end
	}
	if len(r.skipped) > 0 {
		end.text += " Skipped: " + strings.Join(r.skipped, "; ") + "."
	}
	end.text = strings.TrimSpace(end.text + " " + r.plan.Omits)
	return end
}

func (r *Run) end(end runEnd) {
	r.result = end.result
	_, _ = r.journal.Append(event.Event{
		Type: event.RunEnd, Result: end.result, Text: end.text, Failure: end.failure, Changes: end.changes,
		Warnings: r.warnings, Report: end.report,
	})
	r.kill()
	close(r.finished)
}

// emit records e. A run that cannot write its journal stops at the next safe point.
func (r *Run) emit(e event.Event) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, err := r.emitLocked(e)
	return err
}

func (r *Run) emitLocked(e event.Event) (int64, error) {
	seq, err := r.journal.Append(e)
	if err != nil {
		r.endEarlyLocked(runEnd{result: event.Failed, text: fmt.Sprintf("Stopped: %v.", err)})
	}
	return seq, err
}

func (r *Run) watchVitals() (stop func()) {
	if r.plan.Vitals == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(r.alive)
	var watching sync.WaitGroup
	watching.Go(func() {
		var last []event.Gauge
		for {
			if now := r.plan.Vitals(ctx); ctx.Err() == nil && !slices.Equal(now, last) {
				last = now
				_ = r.emit(event.Event{Type: event.Vitals, Gauges: now})
			}
			if !pause(ctx, 2*time.Second) {
				return
			}
		}
	})
	return func() { cancel(); watching.Wait() }
}
