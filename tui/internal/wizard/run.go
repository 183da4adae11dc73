package wizard

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/look"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/viewer"
	"kwiz/tui/internal/widget"
)

// run is a run that the user has started or joined. As a screen it is the
// report; until the end, the window belongs to its viewer.
type run struct {
	*Wizard
	request op.Request // for what it leaves undone
	client  *live.Client
	viewer  *viewer.Viewer
	scroll  widget.Scroll
}

func (w *Wizard) host(started *engine.Run, request op.Request) {
	client, err := w.session.Host(started)
	w.showRun(client, request, !w.session.Served)
	if err != nil {
		w.shell.Notify(err.Error())
	}
	// Not left to Close: a terminal that has stalled must hold neither control nor the run.
	context.AfterFunc(w.ctx, func() {
		if err != nil || started.Journal().Path() == "" { // nobody could ever answer it
			started.Stop(w.session.Name)
		}
		client.Leave()
	})
}

func (w *Wizard) join(run journal.Summary) error {
	client, err := w.session.Join(run)
	if err == nil {
		w.showRun(client, steps.Resume.With(steps.ResumeOptions{Run: run.Run}), false)
		context.AfterFunc(w.ctx, client.Leave)
	}
	return err
}

func (w *Wizard) showRun(client *live.Client, request op.Request, carries bool) {
	r := &run{Wizard: w, request: request, client: client}
	r.viewer = &viewer.Viewer{Shell: w.shell, Controls: client, Carries: carries, Report: r.showReport}
	if w.cluster != nil {
		r.viewer.Run.Reword, r.viewer.HostLog = r.rewordInRun, r.showHostLog
	}
	if w.runs = append(w.runs, r); w.overview != nil {
		w.overview.nodes.moved = false // the cursor has served, and may go to the next trouble
	}
	w.shell.Show(r.viewer)
	w.stopWatching()
	r.viewer.Watch(w.ctx, client.Journal())
}

// rewordInRun names r for a timeout, since a run's options cannot change. At a prompt and on the report, r gives more.
func (r *run) rewordInRun(fix string) string {
	return r.reword(r.request)(strings.ReplaceAll(fix, "set --timeout higher", "press r for more time"))
}

func (r *run) showHostLog(host, fix string) {
	named, component := logsIn(fix)
	if _, listed := r.cluster.Config().Host(cmp.Or(named, host)); !listed {
		r.shell.Notify("this step runs on no host")
		return
	}
	r.showNode(cmp.Or(named, host), component, func() {
		if r.shell.Show(r.viewer); r.viewer.Run.Result == "" {
			r.stopWatching()
		}
	})
}

func (r *run) showReport() {
	r.shell.Show(r)
	if r.cluster != nil {
		r.ensureStatus()
	}
}

func (r *run) againKey() screen.Key {
	key := screen.On("r").Do("resume", "plan the remaining steps", func() { r.showReview(r.request, nil) })
	key.Refusal = r.whyReadOnly()
	switch state := &r.viewer.Run; state.Result {
	case event.Done, event.Already:
		key.Refusal = "nothing is left to do"
	case event.Failed, event.Interrupted:
		if r.cluster.JournalDir() != "" { // the same request would reboot or restore all over again
			rest := steps.Resume.With(steps.ResumeOptions{Run: state.ID, Command: r.request.Text(op.Command)})
			key.Do = func() { r.showReview(rest, nil) }
		}
	case event.Refused:
		key.Hint, key.Help = "review again", "plan the same request again"
		if joined := r.request.Text(op.Run) == state.ID; joined && state.Header.Resumes == "" {
			key.Refusal = "this run was started elsewhere; pick its operation to plan it again"
		}
	}
	return key
}

func (r *run) Keys() screen.Keys {
	table := []screen.Key{r.quitKey()}
	if r.cluster == nil {
		table[0].Names = append(table[0].Names, "enter")
	} else {
		overview := screen.On("enter").Do("overview", "go back to the overview", r.showOverview)
		table = []screen.Key{overview, r.quitKey(), r.againKey()}
		if r.viewer.Run.Result == event.Refused { // a narrow footer has room for the first two
			table = []screen.Key{r.againKey(), r.quitKey(), overview}
		}
	}
	if report := r.viewer.Run.Report; report != nil && r.cluster != nil {
		for _, next := range r.fixKeys(event.Finding{Fix: strings.Join(report.Next, " ")}, nil) {
			next.Hint = next.Help
			table = slices.Insert(table, 1, next)
		}
	}
	logs := screen.On("l", "esc").Do("logs", "see the steps and their logs", func() { r.shell.Show(r.viewer) })
	table = append(append(table, logs), screen.Arrows("", "scroll the report", r.scroll.Move)...)
	return screen.Keys{Table: table, Marks: viewer.Marks}
}

func (r *run) Draw(f screen.Frame) screen.View {
	f.Reword = r.viewer.Run.Reword
	state, page := &r.viewer.Run, f.Inside(f.Width)
	_, style := f.Verdict(state.Result)
	rows := page.Report(state, r.client.Journal().Path(), f.Height-look.BoxRows)
	return screen.View{
		Title: state.Plan.Title, Vitals: r.vitals(f),
		Body: r.scroll.Draw(f.Theme, look.Alert("Report", style), rows, f.Width, f.Height),
	}
}
