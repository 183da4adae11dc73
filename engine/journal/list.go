package journal

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

// Summary is what a journal's first and last events say of its run.
type Summary struct {
	Path    string
	Run     string
	Title   string
	Header  event.Header // redacted, except for its Request, which is for resume and never shown
	Started time.Time
	Ended   time.Time    // of the last event, if the run has no end
	Result  event.Result // empty while the run lives, and if its process died
	Live    bool         // its process is still there

	Overridden []event.Finding // only their IDs and objects
	Cause      string          // of its failure
}

// State is the run's result, or without one "running" or "died".
func (s Summary) State() string {
	switch {
	case s.Live:
		return "running"
	case s.Result == "":
		return "died"
	}
	return string(s.Result)
}

// Took is how long the run lasted, or has lasted by now.
func (s Summary) Took(now time.Time) time.Duration {
	if !s.Live {
		now = s.Ended
	}
	return now.Sub(s.Started)
}

// List summarizes the journals in a directory, oldest first. It skips the files that are not journals.
func List(dir string) ([]Summary, error) {
	paths, err := journalsIn(dir)
	return summarizeAll(paths), err
}

// Recent is List for the last n journals, going by their names. It reads no other.
func Recent(dir string, n int) ([]Summary, error) {
	paths, err := journalsIn(dir)
	return summarizeAll(paths[max(0, len(paths)-n):]), err
}

func journalsIn(dir string) (paths []string, _ error) {
	files, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, file := range files {
		if filepath.Ext(file.Name()) == ".jsonl" && file.Type()&fs.ModeNamedPipe == 0 { // opening a pipe would wait
			paths = append(paths, filepath.Join(dir, file.Name()))
		}
	}
	return paths, nil
}

func summarizeAll(paths []string) (runs []Summary) {
	for _, path := range paths {
		if s, err := Summarize(path); err == nil {
			runs = append(runs, s)
		}
	}
	slices.SortStableFunc(runs, func(a, b Summary) int { return a.Started.Compare(b.Started) })
	return runs
}

// Find looks a run up in a directory: by its ID, by a part that only one ID has, or as "last".
func Find(dir, run string) (Summary, error) {
	runs, err := List(dir)
	if err != nil {
		return Summary{}, err
	}
	if len(runs) == 0 {
		return Summary{}, fmt.Errorf("no run is recorded in %s", dir)
	}
	if run == "last" {
		return runs[len(runs)-1], nil
	}
	runs = slices.DeleteFunc(runs, func(s Summary) bool { return !strings.Contains(s.Run, run) })
	switch len(runs) {
	case 0:
		return Summary{}, fmt.Errorf("there is no run %q; kwiz history lists the runs", run)
	case 1:
		return runs[0], nil
	}
	return Summary{}, fmt.Errorf("%q matches %d runs; kwiz history lists the runs", run, len(runs))
}

// Summarize reads a journal's first and last events, however long it is.
func Summarize(path string) (Summary, error) {
	s := Summary{Path: path}
	for start, err := range Events(path) {
		if err != nil {
			return Summary{}, err
		}
		if isRunStart(&start) {
			for _, f := range start.Plan.Findings {
				if f.Allowed {
					s.Overridden = append(s.Overridden, event.Finding{ID: f.ID, Object: f.Object})
				}
			}
			start.Plan = &event.Plan{Title: start.Plan.Title}
			shown := new(redact.Redactor).Event(start)
			s.Run, s.Started, s.Ended = start.Run, start.Time, start.Time
			s.Title, s.Header = shown.Plan.Title, *shown.Header
			s.Header.Request = start.Header.Request
		}
		break
	}
	if s.Run == "" {
		return Summary{}, fmt.Errorf("%s: %w", path, errNoJournal)
	}

	file, err := os.Open(path)
	if err != nil {
		return Summary{}, err
	}
	defer func() { _ = file.Close() }()
	// Asked first: a run that ends in between is then seen with its end, never as dead.
	s.Live = errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_SH|unix.LOCK_NB), unix.EWOULDBLOCK)
	if last, found := lastEvent(file); found {
		s.Ended = last.Time
		if last.Type == event.RunEnd {
			s.Result, s.Live = last.Result, false
		}
		if last.Failure != nil {
			s.Cause = new(redact.Redactor).Text(last.Failure.Cause)
		}
	}
	return s, nil
}

func lastEvent(file *os.File) (e event.Event, found bool) {
	info, err := file.Stat()
	if err != nil {
		return e, false
	}
	// The second window is more than a RunEnd with its failure's output can fill.
	for _, window := range []int64{4 << 10, 512 << 10} {
		tail := make([]byte, min(window, info.Size()))
		n, _ := file.ReadAt(tail, info.Size()-int64(len(tail)))
		for _, line := range slices.Backward(bytes.Split(tail[:n], []byte("\n"))) {
			var e event.Event
			if json.Unmarshal(line, &e) == nil && e.Type != "" {
				return e, true
			}
		}
	}
	return e, false
}
