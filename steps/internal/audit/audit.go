// Package audit writes the admin log: a line at each run's start and end, to a
// file, a command and a webhook. A run waits for none of these, and none waits for another.
package audit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
)

const (
	sendTimeout = 5 * time.Second // for the delivery of one line
	grace       = 2 * time.Second // for all that is undelivered when the run ends
)

// sink sends a line to a place other than the local log file.
type sink func(context.Context, entry) error

// Follow logs a run's start and end. It returns soon after the end, whatever the
// sinks do. A line that is not delivered is not sent again, but returned as an
// error, noted in the file, and while the run lasts in its journal too.
func Follow(run *engine.Run, to config.AdminLog) (missed []error) {
	var start entry
	for e := range run.Journal().After(0) {
		start = started(e)
		break
	}
	var mu sync.Mutex
	report := func(problem string) {
		mu.Lock()
		defer mu.Unlock()
		if !slices.ContainsFunc(missed, func(err error) bool { return err.Error() == problem }) {
			missed = append(missed, errors.New(problem))
		}
		_, _ = run.Journal().Append(event.Event{Type: event.Log, Text: problem}) // refused once the run has ended
	}
	write := func(n entry) {
		if err := appendLine(to.File, n); err != nil {
			report(fmt.Sprintf("the admin log cannot be written: %v", err))
		}
	}
	write(start)

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	end := sync.OnceValue(func() entry { return start.ended(run) })
	sinks := map[string]sink{}
	if len(to.Command) > 0 {
		sinks["command"] = command(to.Command)
	}
	if to.Webhook != "" {
		sinks["webhook"] = webhook(to.Webhook)
	}
	var sending sync.WaitGroup
	for name, send := range sinks {
		deliver := func(n entry) {
			if err := send.withTimeout(ctx, n); err != nil {
				n.Time = time.Now().UTC()
				n.Line = event.Plain(fmt.Sprintf("the admin log's %s missed the %s: %v", name, n.Event, err))
				report(n.Line)
				write(n)
			}
		}
		sending.Go(func() { deliver(start); deliver(end()) })
	}
	write(end())
	defer time.AfterFunc(grace, cancel).Stop()
	sending.Wait()
	return missed
}

func (send sink) withTimeout(ctx context.Context, n entry) error {
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	err := send(ctx, n)
	if err != nil && ctx.Err() != nil {
		return errors.New("it took too long")
	}
	return err
}

// entry is a line of the admin log, and its fields for a webhook.
type entry struct {
	Line     string       `json:"line"`
	Event    event.Type   `json:"event"`
	Time     time.Time    `json:"time"`
	Run      string       `json:"run"`
	Cluster  string       `json:"cluster"`
	Operator string       `json:"operator"`
	Title    string       `json:"title"`
	Ticket   string       `json:"ticket,omitempty"`
	Result   event.Result `json:"result,omitempty"`
	ExitCode *int         `json:"exitCode,omitempty"`

	// The findings that were overridden, as "ID on OBJECT". At the end, also what was skipped or deleted at a prompt.
	Overridden []string `json:"overridden,omitempty"`
}

// started is the entry for a RunStart, whose texts the journal has made one plain line each.
func started(e event.Event) entry {
	h := e.Header
	n := entry{Event: e.Type, Time: e.Time, Run: e.Run, Title: e.Plan.Title}
	n.Cluster, n.Operator, n.Ticket = h.Cluster, h.Operator, h.Ticket
	for _, f := range e.Plan.Findings {
		if f.Allowed {
			n.Overridden = append(n.Overridden, f.ID+" on "+f.Object)
		}
	}
	return n.withLine("START", "")
}

// ended waits for the run's end.
func (n entry) ended(run *engine.Run) entry {
	result := run.Wait()
	n.Overridden = slices.Clone(n.Overridden)
	for e := range run.Journal().After(0) {
		if e.Type == event.Answer && e.Choice != event.Retry && e.Choice != event.Abort {
			n.Overridden = append(n.Overridden, string(e.Choice)+" "+cmp.Or(e.Text, e.Step))
		}
	}
	code, verdict := result.ExitStatus(), "FAIL"
	if code == 0 {
		verdict = "PASS"
	}
	n.Event, n.Time, n.Result, n.ExitCode = event.RunEnd, time.Now().UTC(), result, &code
	return n.withLine("END ("+verdict+")", fmt.Sprintf(" (exit_code=%d)", code))
}

func (n entry) withLine(mark, detail string) entry {
	n.Line = n.Operator + " " + mark + " - " + n.Title + detail
	if n.Ticket != "" {
		n.Line += " (" + n.Ticket + ")"
	}
	if n.Overridden != nil {
		n.Line += " [overridden: " + strings.Join(n.Overridden, "; ") + "]"
	}
	return n
}

// appendLine writes once, so that the lines of several processes do not mix.
func appendLine(path string, n entry) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	// Without O_NONBLOCK, a pipe that nobody reads would never open.
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, n.Time.Format(time.RFC3339), n.Cluster, n.Run, n.Line)
	return errors.Join(err, file.Close())
}

// command hands the line to a program, whose output is dropped: it may quote a secret of its own.
func command(words []string) sink {
	return func(ctx context.Context, n entry) error {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Stdin = strings.NewReader(n.Line + "\n")
		// In a session of its own it misses the terminal's Ctrl-C, and can be ended with its children.
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
		cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
		cmd.WaitDelay = time.Second
		return cmd.Run()
	}
}

// chatEscaper keeps Slack and similar services from reading a ticket as <!channel> or as a link.
var chatEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// webhook posts the entry. Its errors leave out the URL, which is a secret.
func webhook(address string) sink {
	client := http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	return func(ctx context.Context, n entry) error {
		body, _ := json.Marshal(struct { // it holds nothing that cannot be encoded
			Text string `json:"text"`
			entry
		}{chatEscaper.Replace(n.Line), n})
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
		if err != nil {
			return withoutURL(err)
		}
		request.Header.Set("Content-Type", "application/json")
		request.Close = true // the next line may be an hour away
		response, err := client.Do(request)
		if err != nil {
			return withoutURL(err)
		}
		_ = response.Body.Close()
		if response.StatusCode/100 != 2 {
			return fmt.Errorf("HTTP status %d", response.StatusCode)
		}
		return nil
	}
}

func withoutURL(err error) error {
	if wrapper, wrapped := errors.AsType[*url.Error](err); wrapped {
		return wrapper.Err
	}
	return err
}
