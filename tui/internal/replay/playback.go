package replay

import (
	"time"

	"kwiz/engine/journal"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/progress"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/viewer"
	"kwiz/tui/internal/widget"
)

// playback shows a run as it was at any point of its timeline. It has no clock.
type playback struct {
	*timeline
	viewer *viewer.Viewer

	at            time.Duration
	shown, coming place // the events on either side of at
	reporting     bool
	report        widget.Scroll
}

func newPlayback(shell *screen.Shell, j *journal.Journal) *playback {
	d := &playback{timeline: newTimeline(j, idleSkipped)}
	d.viewer = &viewer.Viewer{Shell: shell, Report: func() { d.reporting = true }}
	// Growing a log of a million lines would leave several times its size as garbage.
	d.viewer.Run.Logs = map[string]progress.Log{}
	for host, length := range d.lengths {
		d.viewer.Run.Logs[host] = progress.NewLog(length)
	}
	d.seekToEvent(1)
	shell.Cluster, shell.Practice = d.viewer.Run.Header.Cluster, d.viewer.Run.Header.Practice
	return d
}

func (d *playback) ended() bool { return d.shown.seq == d.end.seq }

func (d *playback) seekToTime(at time.Duration) {
	at = min(max(at, 0), d.end.at)
	d.seekWhile(func(p place) bool { return p.at <= at })
	d.at = at
}

func (d *playback) seekToEvent(seq int64) {
	d.seekWhile(func(p place) bool { return p.seq <= seq })
	d.at = d.shown.at
}

// seekWhile applies the events that are wanted, which must be a prefix of the journal. State
// is a fold of events, so the way back is from the start.
func (d *playback) seekWhile(wanted func(place) bool) {
	if !wanted(d.shown) {
		d.rewind()
	}
	for e := range d.After(d.shown.seq) {
		d.coming = d.next(d.shown, &e)
		if !wanted(d.coming) {
			return
		}
		d.viewer.Apply(e)
		d.shown = d.coming
	}
	if d.viewer.Run.Result == "" {
		d.viewer.Run.CutOff()
		d.reporting = true
	}
}

func (d *playback) rewind() {
	d.viewer.Rewind()
	d.shown, d.reporting = place{}, false
}

// clock is the run's time. It races through a gap that the timeline has shortened.
func (d *playback) clock() time.Time {
	if d.coming.at <= d.shown.at {
		return d.shown.clock
	}
	part := float64(d.at-d.shown.at) / float64(d.coming.at-d.shown.at)
	return d.shown.clock.Add(time.Duration(part * float64(d.coming.clock.Sub(d.shown.clock))))
}

func (d *playback) skipping() bool { return d.coming.clock.Sub(d.shown.clock) > d.longestGap }

// Draw draws the run's own screen, or its report.
func (d *playback) Draw(f screen.Frame) screen.View {
	f.Now = d.clock()
	if !d.reporting {
		return d.viewer.Draw(f)
	}
	run := &d.viewer.Run
	_, style := f.Verdict(run.Result)
	rows := f.Inside(f.Width).Report(run, d.Path(), f.Height-look.BoxRows)
	return screen.View{
		Title: run.Plan.Title, Vitals: f.Gauges(run.Gauges),
		Body: d.report.Draw(f.Theme, look.Alert("Report", style), rows, f.Width, f.Height),
	}
}

// Keys is empty: a playback without a Player is only watched.
func (d *playback) Keys() screen.Keys { return screen.Keys{} }
