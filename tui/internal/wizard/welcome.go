package wizard

import (
	"time"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps"
	"kwiz/tui/internal/describe"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
)

// openRun offers to join a run that is under way, or to resume one that stopped short.
type openRun struct {
	*Wizard
	run journal.Summary
}

// findOpenRun may be called in the background.
func (w *Wizard) findOpenRun() *openRun {
	run, found := w.cluster.Live()
	if !found && w.whyReadOnly() == "" {
		run, found = w.cluster.Unfinished()
	}
	if !found {
		return nil
	}
	return &openRun{w, run}
}

func (o *openRun) headline() string {
	if o.run.Live {
		return "▸ A run is in progress"
	}
	return "■ A run did not finish"
}

// choices are the keys that the screen spells out.
func (o *openRun) choices() []screen.Key {
	later := screen.On("esc").Do("overview", "decide later, and go to the overview", o.showOverview)
	if o.run.Live {
		join := func() {
			if err := o.join(o.run); err != nil {
				o.shell.Notify(err.Error())
			}
		}
		return []screen.Key{screen.On("enter").Do("attach", "attach to the run, and see all its output", join), later}
	}
	resume := func(abort bool) func() {
		r := steps.Resume.With(steps.ResumeOptions{Run: o.run.Run, Abort: abort}).Like(o.asked)
		return func() { o.showReview(r, nil) }
	}
	return []screen.Key{
		screen.On("enter").Do("resume", "resume: review the plan for the remaining steps", resume(false)),
		screen.On("a").Do("abort", "abort: review the cleanup of cordons and taints", resume(true)),
		later,
	}
}

func (o *openRun) Keys() screen.Keys { return screen.Keys{Table: append(o.choices(), o.quitKey())} }

func (o *openRun) Draw(f screen.Frame) screen.View {
	run, style, room := o.run, f.Accent, f.Width*2/3
	ago := func(t time.Time) string { return look.Duration(max(0, f.Now.Sub(t)).Truncate(time.Second)) + " ago" }
	var facts, choices [][]string
	tell := func(label, text string) {
		if text != "" {
			facts = append(facts, []string{f.Dim.Render(label), look.Shorten(event.Plain(text), room)})
		}
	}
	tell("started", ago(run.Started)+", by "+describe.Person(run.Header.Operator))
	if !run.Live {
		style = f.Warn
		tell(run.State(), ago(run.Ended))
	}
	tell("cause", run.Cause)
	tell("ticket", run.Header.Ticket)
	tell("run", run.Run)
	for _, key := range o.choices() {
		choices = append(choices, []string{f.Accent.Bold(true).Render(key.Names[0]), key.Help})
	}
	title := []string{"", f.Strong.Render(look.Shorten(event.Plain(run.Title), room))}
	rows := append(look.Paragraphs(title, look.Columns(facts), look.Columns(choices)), "")
	for i, row := range rows {
		rows[i] = " " + row + " "
	}
	body := f.Dialog(centered(f), look.Alert(o.headline(), style), rows)
	return screen.View{Title: "Open run", Vitals: o.vitals(f), Body: body}
}
