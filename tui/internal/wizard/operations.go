package wizard

import (
	"slices"
	"strconv"

	"kwiz/steps"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// numbered is how many offers have a digit for a key.
const numbered = 9

// operations is the menu.
type operations struct {
	*Wizard
	offers []offer
	at     int
	scroll widget.Scroll
}

func (w *Wizard) showOperations(at steps.Operation) {
	offers := w.menu()
	w.shell.Show(&operations{Wizard: w, offers: offers, at: position(offers, at)})
}

func (o *operations) pick() {
	switch operation := o.offers[o.at].operation; {
	case operation == checkHosts:
		o.showCheck()
	case operation == pastRuns:
		o.showPast()
	case o.barred() != "":
		o.shell.Notify(o.barred())
	case operation == o.asked.Operation && len(o.runs) == 0: // a step back must not drop --nodes and the like
		o.showDetails(o.asked)
	default:
		o.showDetails(steps.Request{Operation: operation, Ticket: o.asked.Ticket, Allow: o.asked.Allow, DryRun: o.asked.DryRun})
	}
}

func (o *operations) Keys() screen.Keys {
	table := slices.Concat(
		[]screen.Key{{Names: screen.On("enter"), Hint: "go on", Help: "go on with this operation", Do: o.pick}, backKey("go back to the overview", o.showOverview), o.quitKey()},
		screen.Arrows("choose", "choose an operation", func(by int) { o.at = min(max(o.at+by, 0), len(o.offers)-1) }),
	)
	for i, offer := range o.offers[:min(len(o.offers), numbered)] {
		table = append(table, screen.Key{Names: screen.On(strconv.Itoa(i + 1)), Help: offer.title, Do: func() { o.at = i; o.pick() }})
	}
	return screen.Keys{Table: table}
}

func (o *operations) Draw(f screen.Frame) screen.View {
	const left = 30
	var (
		menu   []string
		chosen string
	)
	for i, offer := range o.offers {
		if i == 0 || offer.group != o.offers[i-1].group {
			menu = append(menu, "", f.Dim.Render(offer.group))
		}
		number := " "
		if i < numbered {
			number = strconv.Itoa(i + 1)
		}
		row := "  " + f.Dim.Render(number) + " " + offer.title
		if i == o.at {
			row = f.Select("❯ "+number+" "+offer.title, left-look.BoxColumns)
			chosen = row
		}
		menu = append(menu, row)
	}
	if len(menu) > f.Height-look.BoxRows {
		menu = slices.DeleteFunc(menu, func(row string) bool { return row == "" })
	}

	cursor := slices.Index(menu, chosen)
	o.scroll.Reveal(cursor-1, cursor, f.Height) // with its heading, if it is the first of a group
	return screen.View{
		Title: "Operations", Vitals: o.vitals(f),
		Body: look.Beside(o.scroll.Draw(f.Theme, f.Box("Operation", true), menu, left, f.Height), o.offers[o.at].draw(f, f.Width-left, f.Height)),
	}
}
