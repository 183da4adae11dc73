package replay

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/viewer"
	"kwiz/tui/internal/widget"
)

// seeks is how many presses of an arrow cross the timeline.
const seeks = 20

// Keys has the playback keys, and those that move around in the run or its report.
func (p *Player) Keys() screen.Keys {
	if p.search.typing != nil {
		return p.typingKeys()
	}
	quit := screen.On("q", "ctrl+c").Do("quit", "leave kwiz", p.shell.Quit)
	answer := screen.Key{Names: screen.On("r", "s", "a"), Refusal: "this is a recording"}
	if len(p.viewer.Run.Prompts) > 0 {
		answer.Refusal += "; space plays on to what was answered"
	}
	play := screen.On(" ", "p").Do("play", "pause, or play", p.togglePlay).As("space")
	if p.playing {
		play.Hint = "pause"
	}
	first := []screen.Key{play}
	if p.back != nil {
		first = append(first, screen.On("esc").Do("back", "go back to the list of runs", p.back))
	}
	table := slices.Concat(first, p.matchKeys(), p.reportKeys(), p.playbackKeys())
	table = slices.Concat(table, []screen.Key{quit, answer}, p.viewKeys())
	return screen.Keys{Table: table, Marks: viewer.Marks}
}

func (p *Player) playbackKeys() []screen.Key {
	speed := func(direction int) { p.scaleSpeed(math.Exp2(float64(direction))) }
	seek := func(by int) { p.seek(p.at + time.Duration(by)*(p.end.at/seeks+1)) }
	failure := screen.On("e").Do("failure", "go to the next failure or prompt; E goes back", nil)
	step := screen.On("]").Do("step", "go to the previous or the next step", nil).As("[]")
	keys := slices.Concat(
		[]screen.Key{screen.On("left", "right").Move("seek", "go back or forward by 5%", seek).As("←→")},
		p.jumpKeys(failure, "E", p.failures, "no step has failed in this run"),
		p.jumpKeys(step, "[", p.steps, "no step has started in this run"),
		pair(screen.On("+", "=").Do("speed", "play faster, or slower", nil).As("+-"), "-", speed),
		[]screen.Key{
			screen.On("/").Do("search", "search the whole run", p.beginSearch),
			screen.On("i").Do("", "play idle time in full, or skip it", p.toggleIdle),
		},
	)
	for tenths := range time.Duration(10) {
		key := screen.Key{Names: screen.On(strconv.Itoa(int(tenths))), Do: func() { p.seek(p.end.at / 10 * tenths) }}
		if tenths == 0 {
			key.Label, key.Help = "0–9", "jump to 0%, 10%, … 90%"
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

// pair is a key that moves forward, and the key that moves back.
func pair(on screen.Key, back string, move func(direction int)) []screen.Key {
	on.Do = func() { move(1) }
	return []screen.Key{on, {Names: screen.On(back), Refusal: on.Refusal, Do: func() { move(-1) }}}
}

func (p *Player) reportKeys() []screen.Key {
	if p.reporting {
		showLogs := func() { p.reporting = false }
		return []screen.Key{screen.On("l", "esc").Do("logs", "see the steps and their logs", showLogs)}
	}
	report := screen.On("enter").Do("", "go to the report", func() { p.seek(p.end.at); p.reporting = true })
	if p.ended() {
		report.Hint = "report"
	}
	return []screen.Key{report}
}

func (p *Player) viewKeys() []screen.Key {
	if p.reporting {
		return screen.Arrows("", "scroll the report", p.report.Move)
	}
	// The viewer's own search sees no further than what has been played.
	isSearch := func(key screen.Key) bool { return key.Names[0] == "/" || key.Names[0] == "n" }
	return slices.DeleteFunc(p.viewer.ViewKeys(), isSearch)
}

// search looks through the whole journal, played or not.
type search struct {
	typing *widget.Input
	text   string
}

func (p *Player) beginSearch() { p.search, p.playing = search{typing: widget.NewInput("")}, false }

func (p *Player) typingKeys() screen.Keys {
	find := func() {
		p.search = search{text: p.search.typing.Text()}
		if p.search.text != "" {
			p.find(1)
		}
	}
	return screen.Keys{Type: p.search.typing.Type, Table: []screen.Key{
		screen.On("enter").Do("find", "go to the next match", find),
		{Names: screen.On("esc"), Hint: "cancel", Help: "cancel the search", Do: func() { p.search = search{} }},
		screen.On("ctrl+c").Do("", "leave kwiz", p.shell.Quit),
	}}
}

func (p *Player) matchKeys() []screen.Key {
	next := screen.On("n", "N").Move("match", "go to the next or the previous match", p.find).As("n N")
	if p.search.text == "" {
		next.Refusal = "nothing has been searched for: press /"
	}
	return []screen.Key{next}
}

// find goes to the nearest match in a direction, around the ends.
func (p *Player) find(direction int) {
	// A pattern that ignores case would take seconds over a million lines.
	wanted, words := appendLower(nil, p.search.text), []byte{}
	for seq, left := p.shown.seq, p.end.seq; left > 0; left-- {
		seq = (seq-1+int64(direction)+p.end.seq)%p.end.seq + 1
		words = appendLower(words[:0], p.words(p.event(seq)))
		if bytes.Contains(words, wanted) {
			p.pointAt(seq, regexp.MustCompile("(?i)"+regexp.QuoteMeta(p.search.text)))
			return
		}
	}
	p.shell.Notify("nothing in this run matches")
}

func appendLower(to []byte, text string) []byte {
	for _, r := range text {
		if r < utf8.RuneSelf && (r < 'A' || r > 'Z') {
			to = append(to, byte(r))
		} else {
			to = utf8.AppendRune(to, unicode.ToLower(r))
		}
	}
	return to
}

// words is what an event puts on the screen.
func (t *timeline) words(e event.Event) string {
	switch {
	case e.Step == "":
		return ""
	case e.Type == event.Log || e.Type == event.StepRetry:
		return e.Text
	case e.Type == event.StepStart:
		return t.titles[e.Step]
	case e.Type == event.StepEnd && e.Failure != nil:
		return e.Failure.Cause + "\n" + e.Failure.Fix
	case e.Type == event.Answer:
		return describe.Intervention(e)
	case e.Wait != nil:
		return e.Wait.For + "\n" + e.Wait.Seen
	case e.Item != nil:
		return e.Item.Name + "\n" + e.Item.Detail
	}
	return ""
}
