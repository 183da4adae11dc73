// Package replay plays a journal in the screens of a live run: for a person at
// the keys, or into an asciicast.
package replay

import (
	"context"
	"regexp"
	"runtime/debug"
	"slices"
	"time"

	"kwiz/engine/journal"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
)

const slowest, fastest = 0.25, 64

// Player is a screen.Screen. It moves on whenever it is drawn, which the shell does many times a second.
type Player struct {
	*deck
	shell *screen.Shell

	playing  bool
	speed    float64
	drawn    time.Time
	pointing bool // the viewer is held at an event that was jumped to
	search   search
	relax    func()
	back     func() // see Within
}

// Play starts playing a journal that came from journal.Load.
func Play(shell *screen.Shell, j *journal.Journal) *Player {
	p := &Player{deck: newDeck(shell, j), shell: shell, playing: true, speed: 1}
	p.relax = economize(p.end.seq)
	shell.Show(p)
	return p
}

// Within makes the player one screen among others, which is not closed. Esc then calls back, and ctx ends with the session.
func (p *Player) Within(ctx context.Context, back func()) {
	ctx, leave := context.WithCancel(ctx)
	context.AfterFunc(ctx, p.relax)
	p.back = func() { leave(); back() }
}

// economize has garbage collected early while a long journal plays. Otherwise
// that of the frames would pile up to the size of the journal itself.
func economize(events int64) (relax func()) {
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
	defer p.relax()
	p.windToEvent(p.end.seq)
	return page.Farewell(&p.viewer.Run, p.Path())
}

// Draw sets the transport above the run's own screen.
func (p *Player) Draw(f screen.Frame) screen.View {
	if p.playing && !p.drawn.IsZero() {
		// A process that was suspended goes on where it was.
		p.windToTime(p.at + time.Duration(p.speed*float64(min(f.Now.Sub(p.drawn), time.Second))))
	}
	p.drawn, p.playing = f.Now, p.playing && !p.ended()

	f.Height--
	view := p.deck.Draw(f)
	view.Body = append([]string{p.drawTransport(f)}, view.Body...)
	if p.search.typing != nil {
		view.Vitals = f.Accent.Bold(true).Render("/") + p.search.typing.Draw(f.Theme, "search the whole run", true, f.Width/3)
	}
	return view
}

func (p *Player) togglePlay() {
	if p.playing = !p.playing; p.playing && p.ended() {
		p.windToEvent(1)
	}
	p.letGo()
}

func (p *Player) scaleSpeed(by float64) { p.speed = min(max(p.speed*by, slowest), fastest) }

// toggleIdle lays the tape out anew, and stays at the same event.
func (p *Player) toggleIdle() {
	seq, gap := p.shown.seq, idleKept
	if p.longestGap == idleKept {
		gap = idleSkipped
	}
	p.tape = newTape(p.Journal, gap)
	p.rewind()
	p.windToEvent(seq)
}

func (p *Player) seek(to time.Duration) {
	p.letGo()
	p.windToTime(to)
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
	p.windToEvent(seq)
	p.viewer.PointAt(p.event(seq), query)
	p.playing, p.pointing, p.reporting = false, true, false
}

func (p *Player) letGo() {
	if p.pointing {
		p.viewer.LetGo()
	}
	p.pointing = false
}
