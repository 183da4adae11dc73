package replay

import (
	"cmp"
	"math"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/tui/internal/progress"
)

// The most that a gap between two events takes on a timeline.
const (
	idleSkipped = 2 * time.Second
	idleKept    = time.Duration(math.MaxInt64)
)

// timeline lays a journal's events out along the time that they take to play.
type timeline struct {
	*journal.Journal
	longestGap time.Duration

	end                     place
	stages, steps, failures []place
	titles                  map[string]string // of the steps, by their paths
	lengths                 map[string]int    // of the hosts' logs, roughly
}

// place is where an event lies on a timeline. Its zero value is before the first.
type place struct {
	seq   int64
	at    time.Duration
	clock time.Time // the run's own, which here never goes back
}

func inOrder(a, b place) int { return cmp.Compare(a.seq, b.seq) }

func newTimeline(j *journal.Journal, longestGap time.Duration) *timeline {
	t := &timeline{Journal: j, longestGap: longestGap, titles: map[string]string{}, lengths: map[string]int{}}
	var (
		outline progress.Run
		stage   *progress.Task
		failed  = map[string]int{} // by step, the index of its latest failure
	)
	for e := range j.After(0) {
		t.end = t.next(t.end, &e)
		t.lengths[e.Host]++
		switch e.Type {
		case event.RunStart:
			outline.Apply(e)
		case event.StepStart:
			step := outline.Step(e.Step)
			if step == nil {
				continue
			}
			t.steps, t.titles[e.Step] = append(t.steps, t.end), step.Title
			if step.Parent.Parent != stage {
				t.stages, stage = append(t.stages, t.end), step.Parent.Parent
			}
		case event.StepEnd:
			if e.Failure != nil {
				t.failures, failed[e.Step] = append(t.failures, t.end), len(t.failures)
			}
		case event.Prompt: // it shows a failure better than the step's end does
			if i, found := failed[e.Step]; found {
				t.failures[i] = t.end
			}
		}
	}
	slices.SortFunc(t.failures, inOrder)
	return t
}

// next is the place of e, which follows the event at p.
func (t *timeline) next(p place, e *event.Event) place {
	switch gap := e.Time.Sub(p.clock); {
	case p.seq == 0:
		p.clock = e.Time
	case gap > 0:
		p.clock, p.at = e.Time, p.at+min(gap, t.longestGap)
	}
	p.seq = e.Seq
	return p
}

// event is the one numbered seq.
func (t *timeline) event(seq int64) event.Event {
	for e := range t.After(seq - 1) {
		return e
	}
	return event.Event{}
}
