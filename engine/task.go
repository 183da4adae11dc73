package engine

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

// task is a step while it runs. It travels in the context, so that code far
// below a step can report without being handed anything. Outside a run there is
// none, and the functions that report do nothing.
type task struct {
	run        *Run
	host, path string

	mu     sync.Mutex
	tail   []string // the last lines logged
	logged int      // bytes
	wait   event.Wait
}

type taskKey struct{}

func taskOf(ctx context.Context) *task {
	t, _ := ctx.Value(taskKey{}).(*task)
	return t
}

func (t *task) emit(e event.Event) {
	if t != nil {
		e.Host, e.Step = t.host, t.path
		_ = t.run.emit(e) // the run stops itself
	}
}

// Report records the progress of one item that the step works through, such as a pod.
func Report(ctx context.Context, item event.Item) {
	taskOf(ctx).emit(event.Event{Type: event.Progress, Item: &item})
}

// Warn logs what the operator should know although the step succeeds. The run's end repeats each warning once.
func Warn(ctx context.Context, warning string) {
	t := taskOf(ctx)
	if t == nil {
		return
	}
	t.log("warning: " + warning)
	t.run.mu.Lock()
	defer t.run.mu.Unlock()
	if !slices.Contains(t.run.warnings, warning) {
		t.run.warnings = append(t.run.warnings, warning)
	}
}

// Hide keeps a secret out of the rest of the run's record.
func Hide(ctx context.Context, secret string) {
	if t := taskOf(ctx); t != nil {
		t.run.journal.Hide(secret)
	}
}

// Limits that keep a host's output from exhausting memory or disk.
const (
	maxLine      = 4 << 10 // bytes kept of a line
	maxStepLog   = 8 << 20 // bytes recorded of a step; a failure still shows the very last lines
	lineOverhead = 150     // what a line costs beyond its text
	tailLines    = 12
)

// Logf adds a line to the step's log.
func Logf(ctx context.Context, format string, args ...any) {
	taskOf(ctx).log(fmt.Sprintf(format, args...))
}

// Note is Logf for a sentence that the run's last message repeats, however the run ends.
func Note(ctx context.Context, format string, args ...any) {
	if t := taskOf(ctx); t != nil {
		note := fmt.Sprintf(format, args...)
		t.log(note)
		t.run.mu.Lock()
		defer t.run.mu.Unlock()
		if !slices.Contains(t.run.notes, note) {
			t.run.notes = append(t.run.notes, note)
		}
	}
}

// Output is a writer into the step's log, for one stream of a command.
// Close logs a last line that lacks its newline.
func Output(ctx context.Context) io.WriteCloser { return &lineWriter{task: taskOf(ctx)} }

func (t *task) log(line string) {
	if t == nil || strings.TrimSpace(line) == "" {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.tail = append(t.tail[max(0, len(t.tail)+1-tailLines):], line)
	if t.logged > maxStepLog {
		return
	}
	t.logged += len(line) + lineOverhead
	if t.logged > maxStepLog {
		line = "… the rest of this step's output is not recorded"
	}
	t.emit(event.Event{Type: event.Log, Text: line})
}

func (t *task) lastLines() []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tail)
}

type lineWriter struct {
	task *task
	line []byte
	cut  bool
	key  redact.KeyBlock
}

func (w *lineWriter) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		// A carriage return ends a line too: progress bars print nothing else.
		end := bytes.IndexAny(rest, "\r\n")
		if end < 0 {
			w.add(rest)
			break
		}
		w.add(rest[:end])
		w.flush()
		rest = rest[end+1:]
	}
	return len(p), nil
}

func (w *lineWriter) add(text []byte) {
	room := maxLine - len(w.line)
	w.cut = w.cut || len(text) > room
	w.line = append(w.line, text[:min(len(text), room)]...)
}

func (w *lineWriter) flush() {
	if w.cut {
		// Half a secret would not be recognised, so the cut word goes whole.
		w.line = append(w.line[:bytes.LastIndexByte(w.line, ' ')+1], "…"...)
	}
	if line := string(w.line); !w.key.Holds(event.Plain(line)) {
		w.task.log(line)
	}
	w.line, w.cut = w.line[:0], false
}

func (w *lineWriter) Close() error {
	w.flush()
	return nil
}
