package replay

import (
	"math"
	"slices"
	"strconv"
	"time"

	"kwiz/tui/internal/screen"
)

// seeks is how many presses of an arrow cross the tape.
const seeks = 20

// Keys is the transport's, and those that look around in the run or its report.
func (p *Player) Keys() screen.Keys {
	if p.search.typing != nil {
		return p.typingKeys()
	}
	quit := screen.Key{Names: screen.On("q", "ctrl+c"), Hint: "quit", Help: "leave kwiz", Do: p.shell.Quit}
	answer := screen.Key{Names: screen.On("r", "s", "a"), Refusal: "this is a recording; space plays on to what was answered"}
	if len(p.viewer.Run.Prompts) == 0 {
		answer.Refusal = "this is a recording"
	}
	play := screen.Key{Names: screen.On(" ", "p"), Label: "space", Hint: "play", Help: "pause, or play", Do: p.togglePlay}
	if p.playing {
		play.Hint = "pause"
	}
	first := []screen.Key{play}
	if p.back != nil {
		first = append(first, screen.Key{Names: screen.On("esc"), Hint: "back", Help: "go back to the list of runs", Do: p.back})
	}
	return screen.Keys{Table: slices.Concat(first, p.matchKeys(), p.reportKeys(), p.transportKeys(), []screen.Key{quit, answer}, p.lookingKeys())}
}

func (p *Player) transportKeys() []screen.Key {
	speed := func(direction int) { p.scaleSpeed(math.Exp2(float64(direction))) }
	keys := slices.Concat(
		[]screen.Key{{Names: screen.On("left", "right"), Label: "←→", Hint: "seek", Help: "go back or on by a twentieth", Move: func(by int) {
			p.seek(p.at + time.Duration(by)*(p.end.at/seeks+1))
		}}},
		p.jumpKeys(screen.Key{Names: screen.On("e"), Hint: "failure", Help: "go to the next failure or prompt; E goes back"}, "E", p.failures, "no step has failed in this run"),
		p.jumpKeys(screen.Key{Names: screen.On("]"), Label: "[]", Hint: "step", Help: "go to the step before, or the next"}, "[", p.steps, "no step has begun in this run"),
		pair(screen.Key{Names: screen.On("+", "="), Label: "+-", Hint: "speed", Help: "play faster, or slower"}, "-", speed),
		[]screen.Key{
			{Names: screen.On("/"), Hint: "search", Help: "search the whole run", Do: p.beginSearch},
			{Names: screen.On("i"), Help: "play idle time in full, or skip it", Do: p.toggleIdle},
		},
	)
	for tenths := range time.Duration(10) {
		key := screen.Key{Names: screen.On(strconv.Itoa(int(tenths))), Do: func() { p.seek(p.end.at / 10 * tenths) }}
		if tenths == 0 {
			key.Label, key.Help = "0–9", "go to the start, or to so many tenths"
		}
		keys = append(keys, key)
	}
	return keys
}

func (p *Player) jumpKeys(on screen.Key, back string, places []place, ifNone string) []screen.Key {
	if len(places) == 0 {
		on.Refusal = ifNone
	}
	return pair(on, back, func(direction int) { p.jump(places, direction) })
}

// pair is a key that goes on, and its counterpart.
func pair(on screen.Key, back string, move func(direction int)) []screen.Key {
	on.Do = func() { move(1) }
	return []screen.Key{on, {Names: screen.On(back), Refusal: on.Refusal, Do: func() { move(-1) }}}
}

func (p *Player) reportKeys() []screen.Key {
	if p.reporting {
		return []screen.Key{{Names: screen.On("l", "esc"), Hint: "logs", Help: "see the steps and their logs", Do: func() { p.reporting = false }}}
	}
	report := screen.Key{Names: screen.On("enter"), Help: "go to the report", Do: func() { p.seek(p.end.at); p.reporting = true }}
	if p.ended() {
		report.Hint = "report"
	}
	return []screen.Key{report}
}

func (p *Player) lookingKeys() []screen.Key {
	if p.reporting {
		return screen.Arrows("", "scroll the report", p.report.Move)
	}
	// The viewer's own search sees no further than what has been played.
	return slices.DeleteFunc(p.viewer.LookingKeys(), func(key screen.Key) bool { return key.Names[0] == "/" || key.Names[0] == "n" })
}
