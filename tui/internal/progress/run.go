// Package progress folds a run's events into its state. It has no clock and no
// I/O, so a live run and a recorded one look the same to whatever draws them.
package progress

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
)

// Run is what the events so far say. Its zero value awaits the first.
type Run struct {
	Reword func(fix string) string // optional; see describe.Page

	Cursor       int64 // the Seq of the last event
	ID           string
	Header       event.Header
	Plan         event.Plan
	Began, Ended time.Time // of the first event, and of the last so far
	Whole        Task      // its parts are the stages

	Logs     map[string]Log // by host
	Prompts  []event.Event  // those still open, oldest first
	Gauges   []event.Gauge
	Cleanups []event.Event // the cleanups that the run's end did, or failed to do
	Wait     *event.Wait   // of a cleanup, which belongs to no step
	Paused   bool
	Stopping bool

	Result   event.Result // empty until the end
	Text     string
	Failure  *event.Failure
	Changes  []string // of the plan since its review, if the run was refused for that
	Warnings []string
	Report   *event.Report
	Saved    []event.Item // the snapshots and backups

	idle      time.Duration // see Idle
	idleSince time.Time

	steps    map[string]*Task
	outcomes map[[2]string]event.Outcome // by node and pod
}

// Unfinished is the Result of a run whose record was cut off.
const Unfinished event.Result = "unfinished"

// Step finds a step by its path. It is nil for an event outside of any.
func (r *Run) Step(path string) *Task { return r.steps[path] }

// Outcome is what was forecast for a pod of a node, if anything.
func (r *Run) Outcome(node, pod string) event.Outcome { return r.outcomes[[2]string{node, pod}] }

// Elapsed is the time that the run has worked. It leaves out the time that it was Idle.
func (r *Run) Elapsed(now time.Time) time.Duration {
	if r.Result != "" {
		now = r.Ended
	}
	return now.Sub(r.Began) - r.Idle(now)
}

// Idle is the time in which no step ran because the run was paused, or waited for an answer.
func (r *Run) Idle(now time.Time) time.Duration {
	if r.idleSince.IsZero() {
		return r.idle
	}
	return r.idle + max(0, now.Sub(r.idleSince))
}

// Apply takes in the next event. It passes over types that it does not know.
func (r *Run) Apply(e event.Event) {
	r.apply(e)
	r.idle, r.idleSince = r.Idle(e.Time), time.Time{}
	if (r.Paused || len(r.Prompts) > 0) && r.Whole.Count(Running) == 0 {
		r.idleSince = e.Time
	}
}

func (r *Run) apply(e event.Event) {
	r.Cursor, r.Ended = e.Seq, e.Time
	if step := r.Step(e.Step); step != nil {
		r.applyToStep(step, e)
		return
	}
	switch e.Type {
	case event.RunStart:
		r.start(e)
	case event.RunPause, event.RunGo:
		r.Paused = e.Type == event.RunPause
	case event.RunStop:
		r.Stopping, r.Paused = true, false
	case event.Vitals:
		r.Gauges = e.Gauges
	case event.WaitStart, event.WaitEnd:
		r.Wait = e.Wait
	case event.CleanupEnd:
		if e.Cleanup != nil && e.Result != event.Already {
			r.Cleanups = append(r.Cleanups, e)
		}
	case event.RunEnd:
		r.Result, r.Text, r.Failure, r.Changes = e.Result, e.Text, e.Failure, e.Changes
		r.Warnings, r.Report = e.Warnings, e.Report
		r.Prompts, r.Wait, r.Paused, r.Stopping = nil, nil, false, false
	}
}

// CutOff ends a run that has no more events, if none of them did. Its steps under way count as interrupted.
func (r *Run) CutOff() {
	if r.Result != "" {
		return
	}
	for _, step := range r.steps {
		if step.State() == Running {
			step.Wait = nil
			step.move(Interrupted, r.Ended)
		}
	}
	r.Apply(event.Event{Seq: r.Cursor, Time: r.Ended, Type: event.RunEnd, Result: Unfinished})
}

// Rewind forgets every event, but keeps the logs' allocated memory.
func (r *Run) Rewind() {
	for host, log := range r.Logs {
		r.Logs[host] = log.emptied()
	}
	*r = Run{Logs: r.Logs}
}

func (r *Run) start(e event.Event) {
	if e.Header == nil || e.Plan == nil {
		return
	}
	r.ID, r.Header, r.Plan, r.Began = e.Run, *e.Header, *e.Plan, e.Time
	r.steps = map[string]*Task{}
	if r.Logs == nil {
		r.Logs = map[string]Log{}
	}
	r.outcomes = map[[2]string]event.Outcome{}
	for _, o := range r.Plan.Forecast {
		r.outcomes[[2]string{o.Node, o.Pod}] = o.Outcome
	}
	for _, s := range r.Plan.Stages {
		stage := r.Whole.add(s.Title, "")
		for _, l := range s.Lanes {
			lane := stage.add(l.Host, l.Host)
			for _, step := range l.Steps {
				r.steps[step.Path] = lane.add(step.Title, l.Host)
				r.steps[step.Path].Path = step.Path
				for task := r.steps[step.Path]; task != nil; task = task.Parent {
					task.tally[Pending]++
				}
			}
		}
	}
}

func (r *Run) applyToStep(step *Task, e event.Event) {
	log := func(kind LineKind, text string) { r.Logs[step.Host] = r.Logs[step.Host].With(kind, text) }
	switch e.Type {
	case event.StepStart:
		step.LogLine, step.Failure, step.Offer = r.Logs[step.Host].Len(), nil, nil
		step.Tries++
		step.move(Running, e.Time)
		log(Heading, step.Title)
	case event.StepRetry:
		log(Remark, "retrying: "+e.Text)
	case event.StepEnd:
		step.Wait, step.Failure = nil, e.Failure
		step.move(StateAfter(e.Result), e.Time)
		if e.Failure != nil {
			log(Trouble, e.Failure.Cause)
			if fix := e.Failure.Fix; fix != "" && r.Reword != nil {
				log(Remark, "fix: "+r.Reword(fix))
			} else if fix != "" {
				log(Remark, "fix: "+fix)
			}
		}
	case event.Log:
		log(Output, e.Text)
	case event.WaitStart, event.WaitEnd:
		step.Wait = e.Wait
	case event.Progress:
		if e.Item != nil {
			step.report(*e.Item)
		}
		if e.Item != nil && e.Item.State == event.Saved {
			r.Saved = append(r.Saved, *e.Item)
		}
	case event.Offer:
		if step.Offer = nil; len(e.Choices) > 0 {
			step.Offer = &e
		}
	case event.Prompt:
		if e.Failure != nil {
			r.Prompts = append(r.Prompts, e)
		}
	case event.Answer:
		r.Prompts = slices.DeleteFunc(r.Prompts, func(p event.Event) bool { return p.Seq == e.Prompt })
		r.Stopping = r.Stopping || e.Choice == event.Abort
		step.Offer = nil
		log(Remark, Decision(e))
	}
}

// Decision puts an Answer into words.
func Decision(e event.Event) string {
	return strings.TrimSpace(e.By + " chose to " + strings.ReplaceAll(string(e.Choice), "-", " ") + " " + e.Text)
}

// Feed is where events come from, such as a journal. Read returns those after
// the cursor, waits if there are none yet, and returns io.EOF after the last.
type Feed interface {
	Read(ctx context.Context, cursor int64) ([]event.Event, error)
}

// Drain hands every event after the cursor to each, until the run ends.
func Drain(ctx context.Context, feed Feed, cursor int64, each func(event.Event) error) error {
	for {
		events, err := feed.Read(ctx, cursor)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, e := range events {
			if err := each(e); err != nil {
				return err
			}
			cursor = e.Seq
		}
	}
}

// Line is a line of a host's log.
type Line struct {
	Kind LineKind
	Text string
}

// LineKind tells a host's output from what kwiz sets between it.
type LineKind uint8

// The kinds of line.
const (
	Output  LineKind = iota
	Heading          // a step begins
	Remark           // a retry, a fix or an answer
	Trouble          // why a step failed
	Noise            // Output that is harmless; see KindOf
)

// Log is a host's lines. Their kinds are kept apart, where each takes one byte and not eight.
type Log struct {
	kinds []LineKind
	texts []string
}

// NewLog is empty, with room for so many lines.
func NewLog(room int) Log { return Log{make([]LineKind, 0, room), make([]string, 0, room)} }

// Len counts the lines.
func (l Log) Len() int { return len(l.texts) }

// At is a line, counting from 0.
func (l Log) At(i int) Line { return Line{l.kinds[i], l.texts[i]} }

// With is the log with one more line. The old value must not be added to again.
func (l Log) With(kind LineKind, text string) Log {
	return Log{append(l.kinds, kind), append(l.texts, text)}
}

func (l Log) emptied() Log { return Log{l.kinds[:0], l.texts[:0]} }
