package wizard

import (
	"context"

	"kwiz/engine/event"
	"kwiz/steps/op"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// check shows what the preflight checks find.
type check struct {
	*Wizard
	checking query
	findings []event.Finding
	err      error
	scroll   widget.Scroll
}

func (w *Wizard) showCheck() {
	c := &check{Wizard: w}
	w.shell.Show(c)
	c.reload()
}

func (c *check) reload() {
	c.startQuery(&c.checking, func(ctx context.Context) func() {
		findings, err := c.cluster.Check(ctx)
		return func() {
			c.findings, c.err = findings, err
			c.offerKeys(c, c.reload)
		}
	})
}

func (c *check) Keys() screen.Keys {
	return screen.Keys{Marks: describe.FindingMarks, Table: append([]screen.Key{
		screen.On("enter").Do("overview", "go to the overview", func() { c.checking.drop(); c.showOverview() }),
		backKey("go back to the operations", func() { c.checking.drop(); c.showOperationsAt("check")() }),
		c.quitKey(),
		screen.On("r").Do("again", "check again", c.reload),
	}, screen.Arrows("scroll", "scroll the findings", c.scroll.Move)...)}
}

func (c *check) Draw(f screen.Frame) screen.View {
	f.Reword = c.reword(op.Request{})
	view := screen.View{Title: "Check", Vitals: c.vitals(f)}
	box, page := f.Box("Findings", true), f.Inside(f.Width)
	switch {
	case c.checking.open():
		view.Body = centered(f, busy(f, &c.checking, "Checking every host"))
	case c.err != nil:
		view.Body = c.scroll.Draw(f.Theme, box, page.Trouble(c.err.Error()), f.Width, f.Height)
	case len(c.findings) == 0:
		view.Body = centered(f, f.FindingTotal(nil), f.Dim.Render("Every check has passed."))
	default:
		box.Note = f.FindingTotal(c.findings)
		view.Body = c.scroll.Draw(f.Theme, box, page.Findings(c.findings), f.Width, f.Height)
	}
	return view
}
