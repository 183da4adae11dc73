package journal

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"reflect"

	"kwiz/engine/event"
	"kwiz/engine/textfile"
)

// maxLine leaves room for the plan of an upgrade of many thousands of nodes.
const maxLine = 16 << 20

var (
	errNoJournal = errors.New("not the journal of a run")
	errStopScan  = errors.New("the reader stopped the scan")
)

// Events reads a journal's file as it is stored, with any secrets that an earlier
// release left in it. A torn last line, as a crash leaves it, is passed over; any
// other damage ends the sequence with an error.
func Events(path string) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		if err := scan(path, func(r *record) error { return stopUnless(yield(r.Event, nil)) }); err != nil {
			yield(event.Event{}, err)
		}
	}
}

// Lines is Events for the JSON itself, with all that this version does not know. Only
// an event that holds a secret is encoded again, redacted. A line is valid until the next.
func Lines(path string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var reread rereader
		err := scanRun(path, func(r *record) error {
			e := r.Event
			if r.plain {
				e.Text = reread.line(e.Step, e.Text)
			} else {
				e = reread.redact(e)
			}
			if e.Text == r.Text && (r.plain || reflect.DeepEqual(e, r.Event)) {
				return stopUnless(yield(r.line, nil))
			}
			return stopUnless(yield(json.Marshal(e)))
		})
		if err != nil {
			yield(nil, err)
		}
	}
}

func stopUnless(wanted bool) error {
	if wanted {
		return nil
	}
	return errStopScan
}

// scanRun is scan for a file that must begin as a run does.
func scanRun(path string, each func(*record) error) error {
	opened := false
	err := scan(path, func(r *record) error {
		opened = opened || isRunStart(&r.Event)
		if !opened {
			return errStopScan
		}
		return each(r)
	})
	if err == nil && !opened {
		return fmt.Errorf("%s: %w", path, errNoJournal)
	}
	return err
}

// isRunStart reports whether e is valid as a journal's first event.
func isRunStart(e *event.Event) bool {
	return e.Type == event.RunStart && e.Header != nil && e.Plan != nil
}

// scan hands each record of a file to each, which returns errStopScan to stop early.
func scan(path string, each func(*record) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()

	lines := bufio.NewScanner(textfile.NewReader(bufio.NewReaderSize(file, 64<<10)))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	var (
		r      record
		damage error
		number int
	)
	for number = 1; lines.Scan(); number++ {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		if damage != nil {
			return damage
		}
		if err := r.decode(line); err != nil {
			damage = fmt.Errorf("%s:%d: not an event: %w", path, number, err)
			if !torn(line) {
				return damage
			}
			continue
		}
		if r.Format > event.Format {
			return fmt.Errorf("%s: format %d needs a newer kwiz", path, r.Format)
		}
		if err := each(&r); errors.Is(err, errStopScan) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s:%d: %w", path, number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: longer than %d MiB", path, number, maxLine>>20)
	}
	return lines.Err()
}

// torn reports whether a line that is not an event was cut off by a crash, rather than damaged later.
func torn(line []byte) bool {
	closed := bytes.HasSuffix(bytes.TrimSuffix(line, []byte(",")), []byte("}"))
	holed := bytes.IndexByte(line, 0) >= 0 // by a power cut
	return !closed || holed || errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(new(any)), io.ErrUnexpectedEOF)
}
