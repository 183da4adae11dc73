package screen

import (
	"slices"
	"strings"
	"time"
)

// A terminal sends a key that is held down as if it were pressed again and again, so only time tells them apart.
const (
	repeatDelay = 700 * time.Millisecond // more than keyboards wait before the first repeat; X11 waits 660 ms
	repeatGap   = 150 * time.Millisecond // more than they leave between two repeats
)

// gate keeps key repeat, and keys that were typed ahead, from the keys that commit.
//
// A question is not shown until the keyboard has been still for repeatDelay. Whoever sees it can then answer at
// once, since no key is being held. The answer counts after repeatGap, unless its key comes again: a network that
// stalls can make a held key look still.
type gate struct {
	open    bool    // the question is on the screen
	pending *string // the key of an answer that does not count yet
	last    string  // the latest key
	lastAt  time.Time
}

// stroke notes a key, and reports whether it may be a repeat of the one before.
func (g *gate) stroke(name string) (repeat bool) {
	name = strings.TrimPrefix(name, "alt+")
	if name == "ctrl+j" { // Enter, if it was typed before the terminal was raw
		name = "enter"
	}
	repeat = name == g.last && time.Since(g.lastAt) < repeatDelay
	g.last, g.lastAt = name, time.Now()
	return repeat
}

// draw is told of each frame, and reports whether it is too early for the frame to show its question.
func (g *gate) draw(keys Keys) (early bool) {
	g.open = keys.commit() && (g.open || time.Since(g.lastAt) >= repeatDelay)
	return keys.commit() && !g.open
}

func (k Keys) commit() bool {
	return slices.ContainsFunc(k.Table, func(key Key) bool { return key.Commits })
}

// Waiting reports whether a question is yet to be shown, or an answer is yet to count.
func (s *Shell) Waiting() bool {
	return s.gate.pending != nil || !s.gate.open && !s.tooSmall() && s.keys().commit()
}

// commit takes a key for the answer to the question on the screen.
func (s *Shell) commit(name string) {
	s.gate.pending = &name
	s.Go(func() func() {
		time.Sleep(repeatGap)
		return func() {
			if s.gate.pending == &name {
				s.carryOut()
			}
		}
	})
}

// carryOut acts on the pending answer, if its question still stands.
func (s *Shell) carryOut() {
	name := *s.gate.pending
	s.gate.pending = nil
	if key, found := s.keys().find(name); found && key.Commits && key.Refusal == "" && s.gate.open && !s.quitting {
		s.gate.open = false
		key.Do()
	} else {
		s.ignore(name)
	}
}

func (s *Shell) ignore(name string) {
	s.notice = name + " was ignored (held down, or too early): let go, then press it once"
}
