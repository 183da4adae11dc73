// Package journal keeps a run's events: in memory for its viewers, and in an
// append-only JSON Lines file for later.
//
// Viewers pull by cursor, so a slow one never slows the run, and each sees
// every event in order. Secrets and terminal escapes are removed before an
// event is stored anywhere.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

// maxBatch bounds what one Read allocates.
const maxBatch = 8192

// Journal is safe for concurrent use. Its zero value is kept in memory only.
type Journal struct {
	mu       sync.Mutex
	path     string
	events   store
	closed   bool
	grown    chan struct{}    // closed by the next Append; nil while nobody waits
	redactor *redact.Redactor // nil until it is set or needed
	file     *os.File
	err      error
}

// Create starts a journal in a new file that only its owner can read.
func Create(path string) (*Journal, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, fmt.Errorf("cannot start the journal: %w", err)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("cannot start the journal: %w", err)
	}
	// The lock goes with the process, which is how others tell a live run from a dead one.
	_ = unix.Flock(int(file.Fd()), unix.LOCK_EX)
	return &Journal{path: absolute(path), file: file}, nil
}

// Path is the journal's file, or empty if it has none.
func (j *Journal) Path() string { return j.path }

// absolute makes a run and its replay show the same path.
func absolute(path string) string {
	if whole, err := filepath.Abs(path); err == nil {
		return whole
	}
	return path
}

// RedactWith has the journal use r, with the secrets that r learns later. Call it before Hide and Append.
func (j *Journal) RedactWith(r *redact.Redactor) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.redactor = r
}

// Hide keeps secret out of every later event.
func (j *Journal) Hide(secret string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.redactorLocked().Hide(secret)
}

func (j *Journal) redactorLocked() *redact.Redactor {
	if j.redactor == nil {
		j.redactor = new(redact.Redactor)
	}
	return j.redactor
}

// Err is the failed write, if any, since which the file lacks events.
func (j *Journal) Err() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.err
}

var plain = event.Rewriter{Prose: event.Plain, Command: event.Plain, Name: event.Plain, Term: event.Plain}

// Append numbers, dates and stores e, and returns its Seq. After an error the
// file stays as it is, so that it never has a gap, but viewers are still served.
// A RunEnd closes the journal; what comes after it is dropped.
func (j *Journal) Append(e event.Event) (int64, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.closed {
		return 0, errors.New("the run has ended")
	}
	e = j.redactorLocked().Event(plain.Rewrite(e)) // escapes go first: one inside a secret would hide it
	e.Seq, e.Time = j.events.count+1, time.Now().UTC()
	j.events.add(&e)
	j.closed = e.Type == event.RunEnd
	if j.file != nil && j.err == nil {
		if err := j.write(e); err != nil {
			j.err = fmt.Errorf("cannot write the journal: %w", err)
		}
	}
	if j.file != nil && j.closed {
		_ = j.file.Close() // all was synced, or has failed already
	}
	j.wakeReaders()
	return e.Seq, j.err
}

func (j *Journal) wakeReaders() {
	if j.grown != nil {
		close(j.grown)
		j.grown = nil
	}
}

func (j *Journal) write(e event.Event) error {
	if err := json.NewEncoder(j.file).Encode(e); err != nil {
		return err
	}
	// After a power cut, a step's Done can be asked again. The request, the cleanups and the result cannot.
	if e.Type == event.RunStart || e.Type == event.CleanupAdd || e.Type == event.RunEnd {
		return j.file.Sync()
	}
	return nil
}

// Read returns the events after the one numbered cursor, and waits if there
// are none yet. Many thousands come in several reads. It returns io.EOF once the
// last has been read. What events point to is shared, and must not be changed.
func (j *Journal) Read(ctx context.Context, cursor int64) ([]event.Event, error) {
	for {
		j.mu.Lock()
		events, ended := j.events, j.closed
		if j.grown == nil {
			j.grown = make(chan struct{})
		}
		grown := j.grown
		j.mu.Unlock()

		if cursor = max(cursor, 0); cursor < events.count {
			batch := make([]event.Event, min(events.count-cursor, maxBatch))
			for i := range batch {
				batch[i] = events.at(cursor + int64(i))
			}
			return batch, nil
		}
		if ended {
			return nil, io.EOF
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// After yields the events that follow the one numbered cursor by now. Unlike
// Read it never waits, and allocates nothing.
func (j *Journal) After(cursor int64) iter.Seq[event.Event] {
	return func(yield func(event.Event) bool) {
		j.mu.Lock()
		events := j.events
		j.mu.Unlock()
		for at := max(cursor, 0); at < events.count; at++ {
			if !yield(events.at(at)) {
				return
			}
		}
	}
}
