package form

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// Option is a name to pick, and what to know of it.
type Option struct {
	Name  string
	Label string   // shown instead, for a name that is long
	Cells []string // styled
}

// Picker picks any number of options from a list that typing narrows down.
type Picker struct {
	Options []Option

	single bool // a tick takes the place of the one before
	ticked []string
	cursor string // a name, so that it stays put when the options change
	filter *widget.Input
}

// NewPicker starts with some names ticked.
func NewPicker(ticked []string) *Picker {
	return &Picker{ticked: slices.Clone(ticked), cursor: cmp.Or(ticked...), filter: widget.NewInput("")}
}

// NewPickerOfOne starts with one name ticked, or none.
func NewPickerOfOne(ticked []string) *Picker {
	p := NewPicker(ticked)
	p.single = true
	return p
}

// Picked are the ticked names. The cursor alone picks nothing.
func (p *Picker) Picked() []string { return slices.Clone(p.ticked) }

// matching returns the options that pass the filter, and the cursor's index
// among them. An exact match comes first: a user who types w1 does not mean w10.
func (p *Picker) matching() (options []Option, at int) {
	filter := strings.ToLower(p.filter.Text())
	for _, o := range p.Options {
		switch {
		case o.Name == filter:
			options = slices.Insert(options, 0, o)
		case strings.Contains(strings.ToLower(o.Name), filter):
			options = append(options, o)
		}
	}
	return options, max(0, indexOf(options, p.cursor))
}

func (p *Picker) move(by int) bool {
	options, at := p.matching()
	to := min(max(at+by, 0), len(options)-1)
	if to < 0 {
		return false
	}
	p.cursor = options[to].Name
	return to != at || len(p.ticked) == 0 // the arrows lead on only once something is ticked
}

func (p *Picker) keys() screen.Keys {
	options, at := p.matching()
	space := screen.Key{Names: screen.On(" "), Label: "space", Hint: "tick", Help: "tick or untick", Do: func() {
		p.cursor = options[at].Name
		if i := slices.Index(p.ticked, p.cursor); i >= 0 {
			p.ticked = slices.Delete(p.ticked, i, i+1)
		} else if p.single {
			p.ticked = []string{p.cursor}
		} else {
			p.ticked = append(p.ticked, p.cursor)
		}
		p.filter.Set("")
	}}
	if len(options) == 0 {
		space.Refusal = "no name matches the filter"
	}
	return screen.Keys{
		Table: []screen.Key{space, screen.On("/").Do("", "clear the filter", func() { p.filter.Set("") })},
		Type: func(key screen.Press) {
			before := p.filter.Text()
			p.filter.Type(key)
			if p.filter.Text() != before {
				p.cursor = ""
			}
		},
		Claims: func(character string) bool {
			inName := func(o Option) bool { return strings.Contains(o.Name, character) }
			return !strings.ContainsAny(character, " /?") &&
				(p.filter.Text() != "" || slices.ContainsFunc(p.Options, inName))
		},
	}
}

func (p *Picker) draw(th *look.Theme, focused bool, width, height int) []string {
	options, at := p.matching()
	picked := p.Picked()
	count := th.Dim.Render(fmt.Sprintf("%d of %d selected", len(picked), len(p.Options)))
	if p.single {
		count = ""
	}
	width = min(width, widestList)
	rows := []string{look.Spread(p.filter.Draw(th, "type to filter", focused, width/2), count, width)}
	if len(options) == 0 {
		return append(rows, th.Dim.Render("No name matches."))
	}

	box := func(o Option) string { return checkbox(th, p.single, slices.Contains(picked, o.Name)) }
	return append(rows, drawOptions(th, options, at, focused, width, height-1, box)...)
}

const widestList = 90

func indexOf(options []Option, name string) int {
	return slices.IndexFunc(options, func(o Option) bool { return o.Name == name })
}

// drawOptions draws the part of a list that is around the cursor.
func drawOptions(
	th *look.Theme, options []Option, cursor int, focused bool, width, height int, mark func(Option) string,
) []string {
	room := len(options)
	if room > height {
		room = height - 1
	}
	first := max(0, min(cursor-room/2, len(options)-room))
	table := make([][]string, room)
	for i, o := range options[first : first+room] {
		table[i] = append([]string{mark(o) + " " + event.Plain(cmp.Or(o.Label, o.Name))}, o.Cells...)
	}
	rows := look.Columns(table)
	if focused && cursor >= 0 {
		rows[cursor-first] = th.Select(rows[cursor-first], min(width, widestList))
	}
	if hidden := len(options) - room; hidden > 0 {
		rows = append(rows, th.Dim.Render(fmt.Sprintf("    and %d more", hidden)))
	}
	return rows
}
