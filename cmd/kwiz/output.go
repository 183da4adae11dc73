package main

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"regexp"
	"sync/atomic"

	"kwiz/engine/redact"
)

// output remembers the first write that failed, because not every caller checks for errors.
type output struct {
	io.Writer
	failed atomic.Pointer[error]
}

func (o *output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if err != nil {
		o.failed.CompareAndSwap(nil, &err)
	}
	return n, err
}

// lost returns the write error that lost output, if any. err is the command's own error, which
// reports a write that bypassed o: one to a terminal, or one by cobra's completion.
func (o *output) lost(err error) error {
	if failed := o.failed.Load(); failed != nil {
		return *failed
	}
	if write, isWrite := errors.AsType[*fs.PathError](err); isWrite && write.Path == os.Stdout.Name() {
		return write
	}
	return nil
}

// cause returns a path error's cause, without the system call and the path.
func cause(err error) error {
	if call, isCall := errors.AsType[*fs.PathError](err); isCall {
		return call.Err
	}
	return err
}

// diagnostics is standard error with its secrets removed. Each write must be whole lines.
type diagnostics struct {
	io.Writer
	redactor atomic.Pointer[redact.Redactor]
}

func newDiagnostics(stderr io.Writer) *diagnostics {
	d := &diagnostics{Writer: stderr}
	d.redactor.Store(new(redact.Redactor))
	return d
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

func (d *diagnostics) Write(p []byte) (int, error) {
	r := d.redactor.Load()
	var redacted []byte
	if json.Valid(p) { // a line of serve's log, which must stay JSON
		redacted = jsonString.ReplaceAllFunc(p, func(quoted []byte) []byte {
			var text string
			_ = json.Unmarshal(quoted, &text) // it is valid
			quoted, _ = json.Marshal(r.Text(text))
			return quoted
		})
	} else {
		redacted = []byte(r.Text(string(p)))
	}
	if _, err := d.Writer.Write(redacted); err != nil {
		return 0, err
	}
	return len(p), nil
}

// redactWith also removes from standard error the secrets that r knows by value.
func (a *app) redactWith(r *redact.Redactor) {
	if d, redacts := a.stderr.(*diagnostics); redacts {
		d.redactor.Store(r)
	}
}
