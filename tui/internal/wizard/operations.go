package wizard

import (
	"slices"

	"kwiz/steps/op"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// operations is the menu.
type operations struct {
	*Wizard
	entries []entry
	at      int
	scroll  widget.Scroll
}

// showOperationsAt returns a function that shows the menu, at the entry for a command or else at the first.
func (w *Wizard) showOperationsAt(command string) func() {
	return func() {
		entries := w.menu()
		at := slices.IndexFunc(entries, func(e entry) bool { return e.command == command })
		w.shell.Show(&operations{Wizard: w, entries: entries, at: max(0, at)})
		w.ensureStatus()
	}
}

func (o *operations) pick() {
	switch e := o.entries[o.at]; {
	case e.show != nil:
		e.show()
	case o.whyReadOnly() != "":
		o.shell.Notify(o.whyReadOnly())
	case e.command == o.asked.Name() && len(o.runs) == 0: // a step back must not drop --nodes and the like
		o.showDetails(o.asked, o.showOperationsAt(e.command))
	default:
		r := e.operation.New().Like(o.asked)
		if o.overview != nil {
			// A host that is down is the likeliest to be replaced or removed, and its name must still be typed.
			host := o.overview.selected()
			if p, takes := hostParam(r, host); takes && host.Down && p.Kind == op.LeavingHosts {
				_ = p.Set(host.Name) // a string takes any text
			}
		}
		o.showDetails(r, o.showOperationsAt(e.command))
	}
}

func (o *operations) Keys() screen.Keys {
	move := func(by int) { o.at = min(max(o.at+by, 0), len(o.entries)-1) }
	table := append([]screen.Key{
		screen.On("enter").Do("open", "open the selected operation; the key beside an entry does the same", o.pick),
		backKey("go back to the overview", o.showOverview),
		o.quitKey(),
	}, screen.Arrows("choose", "choose an operation", move)...)
	for i, e := range o.entries {
		table = append(table, screen.On(e.Key).Do("", "", func() { o.at = i; o.pick() }))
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
		row := "  " + f.Accent.Bold(true).Render(e.Key) + " " + e.Title
		if i == o.at {
			row = f.Select("❯ "+e.Key+" "+e.Title, left-look.BoxColumns)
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
