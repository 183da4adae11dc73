package progress

import (
	"cmp"
	"time"

	"kwiz/engine/event"
)

// State is how far a task has come.
type State int

// The states.
const (
	Pending State = iota
	Running
	Begun // a stage or lane with steps behind it and ahead of it, and none running
	Done
	Already
	Skipped
	Failed
	Interrupted
	stateCount
)

// StateAfter is the state that a result leaves.
func StateAfter(result event.Result) State { return cmp.Or(statesAfter[result], Failed) }

var statesAfter = map[event.Result]State{
	event.Done: Done, event.Already: Already, event.Skipped: Skipped, event.Interrupted: Interrupted,
}

// Task is a node of a plan's tree: the whole, a stage, a lane or a step.
type Task struct {
	Title        string
	Host         string // of a lane or a step
	Parent       *Task
	Parts        []*Task
	Began, Ended time.Time // of its first step's first try, and of the last one to end
	LogLine      int       // where it begins in its host's log

	// Only steps have these.
	Path    string
	Offer   *event.Event // what an operator can do about the item that holds it up
	Tries   int
	Wait    *event.Wait
	Items   []event.Item // in the order that they were first reported
	Failure *event.Failure

	worked       time.Duration // until workingSince
	workingSince time.Time
	itemIndex    map[string]int
	tally        [stateCount]int // its steps, so that no frame has to walk the tree
}

// State sums up the task's steps, the most urgent first.
func (t *Task) State() State {
	switch steps := t.Steps(); {
	case t.tally[Failed] > 0:
		return Failed
	case t.tally[Running] > 0:
		return Running
	case t.tally[Interrupted] > 0:
		return Interrupted
	case t.tally[Pending] == steps:
		return Pending
	case t.tally[Pending] > 0:
		return Begun
	case t.tally[Already] == steps:
		return Already
	case t.tally[Skipped] == steps:
		return Skipped
	}
	return Done
}

// Steps counts the task's steps.
func (t *Task) Steps() (n int) {
	for _, count := range t.tally {
		n += count
	}
	return n
}

// Count counts the task's steps that are in one state.
func (t *Task) Count(s State) int { return t.tally[s] }

// Passed counts the steps that the run has got past.
func (t *Task) Passed() int { return t.tally[Done] + t.tally[Already] + t.tally[Skipped] }

// Complete reports whether the run has got past all of the task's steps.
func (t *Task) Complete() bool { return t.Passed() == t.Steps() }

// Underway reports whether the task has begun and is not complete.
func (t *Task) Underway() bool { return t.State() != Pending && !t.Complete() }

// Elapsed is the time in which one of the task's steps was running. A pause or a prompt does not count.
func (t *Task) Elapsed(now time.Time) time.Duration {
	if t.tally[Running] > 0 {
		return t.worked + now.Sub(t.workingSince)
	}
	return t.worked
}

// Current is the last of the task's steps to have begun, or else its first.
func (t *Task) Current() *Task {
	if len(t.Parts) == 0 {
		return t
	}
	current := t.Parts[0]
	for _, part := range t.Parts {
		if part.State() != Pending {
			current = part
		}
	}
	return current.Current()
}

// Holds reports whether other is t or a part of it, at any depth.
func (t *Task) Holds(other *Task) bool {
	return other != nil && (other == t || t.Holds(other.Parent))
}

func (t *Task) add(title, host string) *Task {
	part := &Task{Title: title, Host: host, Parent: t}
	t.Parts = append(t.Parts, part)
	return part
}

// move takes a step into another state.
func (t *Task) move(to State, at time.Time) {
	from := t.State()
	for task := t; task != nil; task = task.Parent {
		task.worked, task.workingSince = task.Elapsed(at), at
		task.tally[from]--
		task.tally[to]++
		if task.Began.IsZero() {
			task.Began, task.LogLine = at, t.LogLine
		}
		task.Ended = at
	}
}

func (t *Task) report(item event.Item) {
	if i, known := t.itemIndex[item.Name]; known {
		t.Items[i] = item
		return
	}
	if t.itemIndex == nil {
		t.itemIndex = map[string]int{}
	}
	t.itemIndex[item.Name] = len(t.Items)
	t.Items = append(t.Items, item)
}
