package wizard

import (
	"slices"
	"strconv"

	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// numbered is how many entries have a digit for a key.
const numbered = 9

// operations is the menu.
type operations struct {
	*Wizard
	entries []entry
	at      int
	scroll  widget.Scroll
}

// showOperations starts at the entry for a command, or else at the first.
func (w *Wizard) showOperations(command string) {
	entries := w.menu()
	at := slices.IndexFunc(entries, func(e entry) bool { return e.command == command })
	w.shell.Show(&operations{Wizard: w, entries: entries, at: max(0, at)})
}

func (o *operations) pick() {
	switch e := o.entries[o.at]; {
	case e.show != nil:
		e.show()
	case o.whyReadOnly() != "":
		o.shell.Notify(o.whyReadOnly())
	case e.command == o.asked.Name() && len(o.runs) == 0: // a step back must not drop --nodes and the like
		o.showDetails(o.asked)
	default:
		o.showDetails(e.operation.New().Like(o.asked))
	}
}

func (o *operations) Keys() screen.Keys {
	move := func(by int) { o.at = min(max(o.at+by, 0), len(o.entries)-1) }
	table := append([]screen.Key{
		screen.On("enter").Do("go on", "go on with this operation", o.pick),
		backKey("go back to the overview", o.showOverview),
		o.quitKey(),
	}, screen.Arrows("choose", "choose an operation", move)...)
	for i, e := range o.entries[:min(len(o.entries), numbered)] {
		table = append(table, screen.On(strconv.Itoa(i+1)).Do("", e.Title, func() { o.at = i; o.pick() }))
	}
	return screen.Keys{Table: table}
}

func (o *operations) Draw(f screen.Frame) screen.View {
	const left = 30
	var (
		menu   []string
		chosen string
	)
	for i, e := range o.entries {
		if i == 0 || e.Group != o.entries[i-1].Group {
			menu = append(menu, "", f.Dim.Render(e.Group))
		}
		number := " "
		if i < numbered {
			number = strconv.Itoa(i + 1)
		}
		row := "  " + f.Dim.Render(number) + " " + e.Title
		if i == o.at {
			row = f.Select("❯ "+number+" "+e.Title, left-look.BoxColumns)
			chosen = row
		}
		menu = append(menu, row)
	}
	if len(menu) > f.Height-look.BoxRows {
		menu = slices.DeleteFunc(menu, func(row string) bool { return row == "" })
	}

	cursor := slices.Index(menu, chosen)
	o.scroll.Reveal(cursor-1, cursor, f.Height) // with its heading, if it is the first of a group
	list := o.scroll.Draw(f.Theme, f.Box("Operation", true), menu, left, f.Height)
	about := o.entries[o.at].draw(f, f.Width-left, f.Height)
	return screen.View{Title: "Operations", Vitals: o.vitals(f), Body: look.Beside(list, about)}
}
