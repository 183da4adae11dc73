// Package replay plays a journal in the screens of a live run: for a person at
// the keys, or into an asciicast.
package replay

import (
	"context"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"kwiz/engine/journal"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

const slowest, fastest = 0.25, 64

// Player is a screen.Screen. It moves on whenever it is drawn, which the shell does many times a second.
type Player struct {
	*playback
	shell *screen.Shell

	playing   bool
	speed     float64
	drawn     time.Time
	pinned    bool // the viewer is held at an event that was jumped to
	search    search
	restoreGC func()
	back      func() // see Within
}

// Play starts playing a journal that came from journal.Load.
func Play(shell *screen.Shell, j *journal.Journal) *Player {
	p := &Player{playback: newPlayback(shell, j), shell: shell, playing: true, speed: 1}
	p.restoreGC = collectEarly(p.end.seq)
	shell.Show(p)
	return p
}

// Within embeds the player among other screens, without a call to Close. Esc calls back; ctx ends with the session.
func (p *Player) Within(ctx context.Context, back func()) {
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, p.restoreGC)
	p.back = func() { leave(); back() }
}

// collectEarly makes the garbage collector run early while a long journal plays. Otherwise
// the frames' garbage would pile up to the size of the journal itself.
func collectEarly(events int64) (restoreGC func()) {
	const long, percent = 100_000, 5
	if events >= long {
		if usual := debug.SetGCPercent(percent); usual != percent { // or another player has seen to it
			return func() { debug.SetGCPercent(usual) }
		}
	}
	return func() {}
}

// Close returns what is to stay in the scrollback.
func (p *Player) Close(page describe.Page) []string {
	defer p.restoreGC()
	p.seekToEvent(p.end.seq)
	return page.Scrollback(&p.viewer.Run, p.Path())
}

// Draw sets the playback bar above the run's own screen.
func (p *Player) Draw(f screen.Frame) screen.View {
	if p.playing && !p.drawn.IsZero() {
		// A process that was suspended goes on where it was.
		p.seekToTime(p.at + time.Duration(p.speed*float64(min(f.Now.Sub(p.drawn), time.Second))))
	}
	p.drawn, p.playing = f.Now, p.playing && !p.ended()

	f.Height--
	view := p.playback.Draw(f)
	view.Body = append([]string{p.drawBar(f)}, view.Body...)
	if p.search.typing != nil {
		input := p.search.typing.Draw(f.Theme, "search the whole run", true, f.Width/3)
		view.Vitals = f.Accent.Bold(true).Render("/") + input
	}
	return view
}

func (p *Player) togglePlay() {
	p.playing = !p.playing
	if p.playing && p.ended() {
		p.seekToEvent(1)
	}
	p.unpin()
}

func (p *Player) scaleSpeed(by float64) { p.speed = min(max(p.speed*by, slowest), fastest) }

// toggleIdle lays the timeline out anew, and stays at the same event.
func (p *Player) toggleIdle() {
	seq, gap := p.shown.seq, idleKept
	if p.longestGap == idleKept {
		gap = idleSkipped
	}
	p.timeline = newTimeline(p.Journal, gap)
	p.rewind()
	p.seekToEvent(seq)
}

func (p *Player) seek(to time.Duration) {
	p.unpin()
	p.seekToTime(to)
}

// jump pauses at the nearest of some places in a direction, around the ends.
func (p *Player) jump(places []place, direction int) {
	i, there := slices.BinarySearchFunc(places, p.shown, inOrder)
	if there || direction < 0 {
		i += direction
	}
	p.pointAt(places[(i+len(places))%len(places)].seq, nil)
}

func (p *Player) pointAt(seq int64, query *regexp.Regexp) {
	p.seekToEvent(seq)
	p.viewer.PointAt(p.event(seq), query)
	p.playing, p.pinned, p.reporting = false, true, false
}

func (p *Player) unpin() {
	if p.pinned {
		p.viewer.Unpin()
	}
	p.pinned = false
}

// drawBar draws the playback bar, which tells a replay from a live run.
func (p *Player) drawBar(f screen.Frame) string {
	speed := fmt.Sprintf(" %g×", p.speed)
	state := f.Accent.Bold(true).Render("▸" + speed)
	switch {
	case p.ended():
		state = f.Strong.Render("■ end")
	case !p.playing:
		state = f.Warn.Bold(true).Render("‖" + speed)
	case p.skipping():
		state = f.Accent.Bold(true).Render("»" + speed)
	}
	layout := time.TimeOnly
	if f.Width >= 100 {
		layout = time.DateTime
	}
	left := " " + f.Selected.Render(" REPLAY ") + " " + look.Pad(state, look.Width("▸ 0.25× "))
	right := "  " + p.clock().Format(layout) + f.Dim.Render(" UTC ")
	if p.longestGap == idleKept {
		right = "  " + f.Dim.Render("with idle time") + right
	}
	return left + p.drawTrack(f, f.Width-look.Width(left+right)) + right
}

// drawTrack draws the timeline, with a notch where a stage begins and a cross where a step fails.
func (p *Player) drawTrack(f screen.Frame, width int) string {
	cell := func(at time.Duration) int { return int(float64(width-1) * float64(at) / float64(max(p.end.at, 1))) }
	head := cell(p.at)
	line := func(i int, played, ahead string) string {
		if i < head {
			return f.Accent.Render(played)
		}
		return f.Dim.Render(ahead)
	}
	track := make([]string, width)
	for i := range track {
		track[i] = line(i, "━", "─")
	}
	for _, stage := range p.stages {
		if i := cell(stage.at); i > 0 {
			track[i] = line(i, "╺", "╶")
		}
	}
	for _, failure := range p.failures {
		track[cell(failure.at)] = f.Bad.Render("✗")
	}
	track[head] = f.Accent.Bold(true).Render("●")
	return strings.Join(track, "")
}
