package wizard

import (
	"context"
	"slices"

	"kwiz/engine/journal"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/replay"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/widget"
)

// past lists the cluster's runs, the latest first, and plays them.
type past struct {
	*Wizard
	reading query
	listed  []journal.Summary
	unsaved map[string]*journal.Journal // by run: those of this session that have no file, as in practice
	err     error
	at      int
	scroll  widget.Scroll
}

func (w *Wizard) showPast() {
	p := &past{Wizard: w, unsaved: map[string]*journal.Journal{}}
	for _, r := range w.runs {
		if state, record := &r.viewer.Run, r.client.Journal(); record.Path() == "" {
			p.unsaved[state.ID] = record
			p.listed = append(p.listed, journal.Summary{
				Run: state.ID, Title: state.Plan.Title, Header: state.Header,
				Started: state.Began, Ended: state.Ended, Result: state.Result,
			})
		}
	}
	w.shell.Show(p)
	p.startQuery(&p.reading, func(context.Context) func() {
		saved, err := journal.List(w.cluster.JournalDir())
		saved = slices.DeleteFunc(saved, func(run journal.Summary) bool { return !w.cluster.Owns(run) })
		return func() {
			p.listed, p.err = append(p.listed, saved...), err
			slices.SortStableFunc(p.listed, func(a, b journal.Summary) int { return b.Started.Compare(a.Started) })
		}
	})
}

func (p *past) open() {
	switch run := p.listed[p.at]; {
	case run.Live:
		if err := p.join(run); err != nil {
			p.shell.Notify(err.Error())
		}
	case p.unsaved[run.Run] != nil:
		p.play(p.unsaved[run.Run])
	default:
		p.startQuery(&p.reading, func(context.Context) func() {
			record, err := journal.Load(run.Path)
			return func() {
				if err != nil {
					p.shell.Notify(err.Error())
					return
				}
				p.play(record)
			}
		})
	}
}

func (p *past) play(record *journal.Journal) {
	replay.Play(p.shell, record).Within(p.ctx, func() { p.shell.Show(p) })
}

func (p *past) Keys() screen.Keys {
	open := screen.On("enter").Do("replay", "play this run, or attach to it if it is under way", p.open)
	switch {
	case p.reading.open():
		open.Refusal = "kwiz is still reading the journals"
	case len(p.listed) == 0:
		open.Refusal = "there is no run to play"
	case p.listed[p.at].Live:
		open.Hint = "attach"
	}
	back := backKey("go back to the operations", func() { p.reading.drop(); p.showOperationsAt("history")() })
	arrows := screen.Arrows("choose", "choose a run", func(by int) { p.at = max(min(p.at+by, len(p.listed)-1), 0) })
	return screen.Keys{Table: append([]screen.Key{open, back, p.quitKey()}, arrows...)}
}

func (p *past) Draw(f screen.Frame) screen.View {
	view, page := screen.View{Title: "Past runs", Vitals: p.vitals(f)}, f.Inside(f.Width)
	switch {
	case p.reading.open():
		view.Body = centered(f, busy(f, &p.reading, "Reading the journals"))
	case p.err != nil:
		box := look.Alert("Cannot list the runs", f.Bad)
		view.Body = p.scroll.Draw(f.Theme, box, page.Trouble(p.err.Error()), f.Width, f.Height)
	case len(p.listed) == 0:
		view.Body = centered(f, "No runs yet.", f.Dim.Render("Each operation is recorded, and can be replayed here."))
	default:
		box, rows := f.Box("Runs, newest first", true), page.RunList(p.listed, f.Now, p.at)
		box.Note = f.Dim.Render(p.listed[p.at].Run)
		p.scroll.Reveal(p.at, p.at+1, f.Height) // with the row above, which for the first is the headings
		view.Body = p.scroll.Draw(f.Theme, box, rows, f.Width, f.Height)
	}
	return view
}
