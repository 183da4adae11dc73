// Package viewer is the screen of a run. It knows the run only by its events and
// acts on it only through Controls, so the run need not be in this process.
package viewer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// Controls is what a viewer can do to a run, such as through a *live.Client. No call may wait for the run.
type Controls interface {
	User() live.User
	Answer(prompt int64, choice event.Choice) error
	Take(step, item string, choice event.Choice) error
	Pause() error
	Go() error
	Stop() error
	Kill() error
	TakeOver() error
	HandOver() error
}

// Viewer is a screen.Screen.
type Viewer struct {
	Shell    *screen.Shell
	Controls Controls // only Keys needs them
	Carries  bool     // the run is in this process, so leaving does not give the terminal back
	Report   func()   // shows the report, once the run has ended

	HostLog func(host, fix string) // optional; opens the host's own log, or the one that the fix names

	Run progress.Run

	latest   time.Time      // of the latest event
	chosen   *progress.Task // in the list of steps; nil follows the run
	list     widget.Scroll
	unfolded int                    // how many levels of the plan fit the list whole
	logs     map[string]*widget.Log // by host
	focus    string                 // the host whose log has the focus; empty for the list
	zoomed   bool
	panes    int           // how many logs fit the window
	prompt   int64         // the Seq of the prompt in front, if it is still open
	shown    int64         // the Seq of the latest prompt that was drawn
	typing   *widget.Input // a search
	query    *regexp.Regexp
	asking   question
	taking   offerChoice // while it is asked about
	tallest  tallest
	control  control
	leaving  bool
}

// batchPace lets events gather, so that a flood of them costs few frames.
const batchPace = 25 * time.Millisecond

// Watch pulls events from the feed until the run or ctx ends.
func (v *Viewer) Watch(ctx context.Context, feed progress.Feed) {
	cursor := v.Run.Cursor
	v.Shell.Go(func() func() {
		time.Sleep(batchPace)
		events, err := feed.Read(ctx, cursor)
		return func() {
			if errors.Is(err, io.EOF) {
				end := event.Event{Seq: cursor, Time: v.latest, Type: event.RunEnd, Result: event.Failed}
				end.Text = "The run's process has died."
				events = []event.Event{end}
			} else if err != nil {
				return
			}
			v.Apply(events...)
			if v.Run.Result == "" {
				v.Watch(ctx, feed)
			}
		}
	})
}

// Apply takes in the next events, and moves on if they end the run.
func (v *Viewer) Apply(events ...event.Event) {
	for _, e := range events {
		v.Run.Apply(e)
		v.control.apply(e)
		v.latest = e.Time
		switch e.Type {
		case event.RunStart:
			v.Shell.Endpoint = cmp.Or(v.Run.Plan.Endpoint, v.Shell.Endpoint)
		case event.Prompt: // a log that fills the window would hide it
			v.zoomed = false
		case event.Driver: // the notice may name the user who had control before
			v.Shell.Notify("")
		}
	}
	if v.Run.Result == "" {
		return
	}
	v.asking = noQuestion
	switch {
	case v.leaving:
		v.Shell.Quit()
	case v.typing == nil: // or the rest of the search would be taken for commands
		v.Report()
	}
}

func (v *Viewer) log(host string) *widget.Log {
	if v.logs == nil {
		v.logs = map[string]*widget.Log{}
	}
	if v.logs[host] == nil {
		v.logs[host] = new(widget.Log)
	}
	return v.logs[host]
}

// follow clears the operator's selection, and makes the view follow the run again.
func (v *Viewer) follow() {
	v.chosen, v.focus, v.zoomed, v.query = nil, "", false, nil
	for _, log := range v.logs {
		log.Follow()
	}
}

// request sends a request to the run, and reports whether it was accepted. If not, the footer says why.
func (v *Viewer) request(do func() error) bool {
	err := do()
	if err != nil {
		v.Shell.Notify(err.Error())
	}
	return err == nil
}

// Rewind awaits the run's first event again.
func (v *Viewer) Rewind() {
	v.Unpin()
	v.Run.Rewind()
}

// Unpin makes the view follow the run again. A zoomed log stays zoomed.
func (v *Viewer) Unpin() {
	zoomed := v.zoomed
	v.follow()
	v.zoomed = zoomed
}

// PointAt brings the latest event into view, and marks what query, if any, matches in it.
func (v *Viewer) PointAt(e event.Event, query *regexp.Regexp) {
	v.Unpin()
	v.chosen, v.prompt, v.query = v.Run.Step(e.Step), e.Seq, query
	if logged := e.Wait == nil && e.Item == nil; logged && query != nil {
		v.log(e.Host).Find(v.Run.Logs[e.Host], query, -1)
	}
}
