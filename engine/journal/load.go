package journal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine/event"
)

// Limits, far above real use, that keep a hostile file from exhausting time or memory.
const (
	maxSize    = 512 << 20
	maxEvents  = 5_000_000
	maxOthers  = 500_000 // events that are not log lines
	maxPrompts = 10_000
	maxStages  = 1_000
	maxSteps   = 100_000

	// What exceeds these is cut off.
	maxText     = 64 << 10
	maxName     = 1 << 10
	maxFindings = 10_000
	maxList     = 100 // gauges, choices, and a failure's last lines
)

// Load reads a file from anywhere into a journal that takes no more events, and
// that is as safe to show as a live one: its first event is the only RunStart,
// with a sound plan; events count from 1; a step is in the plan; an answer has
// its prompt; no text holds an escape or a secret. It may lack its RunEnd.
func Load(path string) (*Journal, error) {
	l := loader{last: time.Unix(0, 0), hosts: map[string]string{}, open: map[int64]int64{}}
	if err := scanRun(path, l.take); err != nil {
		return nil, err
	}
	return &Journal{path: absolute(path), events: l.events, closed: true}, nil
}

type loader struct {
	events store
	reread rereader
	last   time.Time
	hosts  map[string]string // by the paths of the plan's steps
	open   map[int64]int64   // prompts, from their number in the file to their new one

	size, others, prompts int
}

func (l *loader) take(r *record) error {
	e := &r.Event
	l.size += len(r.line) + 1
	if !isOutput(e) {
		l.others++
	}
	if !r.plain || len(e.Text) > maxText {
		*e = bounded.Rewrite(*e)
		if err := l.bound(e); err != nil {
			return err
		}
		*e = l.reread.redact(*e)
	} else {
		e.Text = l.reread.line(e.Step, e.Text)
	}
	if l.fit(e) {
		l.events.add(e)
	}
	if e.Type == event.RunEnd {
		return errStopScan
	}
	return l.excess()
}

// bound cuts e's lists, and refuses a plan that no viewer could draw.
func (l *loader) bound(e *event.Event) error {
	e.Gauges, e.Choices = head(e.Gauges, maxList), head(e.Choices, maxList)
	if e.Failure != nil {
		e.Failure.Output = head(e.Failure.Output, maxList)
	}
	if l.events.count > 0 {
		e.Header, e.Plan = nil, nil
		return nil
	}
	e.Plan.Findings = head(e.Plan.Findings, maxFindings)
	steps := 0
	for _, stage := range e.Plan.Stages {
		if len(stage.Lanes) == 0 {
			return errors.New("the plan has a stage without hosts")
		}
		for _, lane := range stage.Lanes {
			steps += len(lane.Steps)
			if len(lane.Steps) == 0 {
				return errors.New("the plan has a host without steps")
			}
			if slices.ContainsFunc(lane.Steps, func(step event.Step) bool { return step.Path == "" }) {
				return errors.New("the plan has a step without a path")
			}
		}
	}
	if len(e.Plan.Stages) > maxStages || steps > maxSteps {
		return fmt.Errorf("the plan has more than %d stages or %d steps", maxStages, maxSteps)
	}
	return nil
}

// fit makes e agree with the events before it, or reports that it cannot.
func (l *loader) fit(e *event.Event) bool {
	if seconds := e.Time.Unix(); seconds < 0 || seconds >= 1<<32 { // missing, or past the year 2106
		e.Time = l.last
	}
	l.last = e.Time
	if host, planned := l.hosts[e.Step]; planned {
		e.Host = host
	} else {
		e.Step = ""
	}
	if isOutput(e) && e.Step == "" {
		e.Host = "" // or made-up hosts could defeat the store's sharing
	}

	switch e.Type {
	case event.RunStart:
		if l.events.count > 0 {
			return false
		}
		for _, stage := range e.Plan.Stages {
			for _, lane := range stage.Lanes {
				for _, step := range lane.Steps {
					l.hosts[step.Path] = lane.Host
				}
			}
		}
	case event.Prompt:
		l.prompts++
		l.open[e.Seq] = l.events.count + 1
	case event.Answer:
		prompt, open := l.open[e.Prompt]
		delete(l.open, e.Prompt)
		e.Prompt = prompt
		return open
	case event.RunEnd:
		e.Step, e.Result = "", cmp.Or(e.Result, event.Failed)
	}
	return true
}

func (l *loader) excess() error {
	switch {
	case l.size > maxSize:
		return fmt.Errorf("larger than %d MiB", maxSize>>20)
	case l.events.count > maxEvents:
		return fmt.Errorf("more than %d events", maxEvents)
	case l.others > maxOthers:
		return fmt.Errorf("more than %d events that are not log lines", maxOthers)
	case l.prompts > maxPrompts:
		return fmt.Errorf("more than %d prompts", maxPrompts)
	}
	return nil
}

var bounded = event.Rewriter{
	Prose: plainUpTo(maxText), Command: plainUpTo(maxText), Name: plainUpTo(maxName), Term: plainUpTo(maxName),
}

func plainUpTo(limit int) func(string) string {
	return func(text string) string {
		if len(text) > limit {
			text = strings.ToValidUTF8(text[:limit], "") + "…"
		}
		return event.Plain(text)
	}
}

func head[T any](list []T, n int) []T { return list[:min(len(list), n)] }
