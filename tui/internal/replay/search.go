package replay

import (
	"bytes"
	"regexp"
	"unicode"
	"unicode/utf8"

	"kwiz/engine/event"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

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
		{Names: screen.On("esc"), Hint: "cancel", Help: "drop the search", Do: func() { p.search = search{} }},
		screen.On("ctrl+c").Do("", "leave kwiz", p.shell.Quit),
	}}
}

func (p *Player) matchKeys() []screen.Key {
	next := screen.On("n", "N").Move("match", "go to the next match, or the one before", p.find).As("n N")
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
