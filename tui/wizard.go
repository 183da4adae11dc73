package tui

import (
	"context"
	"errors"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/tui/internal/screen"
	"kwiz/tui/internal/wizard"
)

// Wizard takes over the terminal until the operator leaves, and then prints a
// short report. A request without an operation opens the overview, or offers a run
// to join or resume; an incomplete one opens the details, and a complete one the review.
//
// The result is that of the last run, or empty if that goes on in another process.
// Without a run it is Already if the last plan had nothing to do. Otherwise it is
// empty, unless r had an operation: then it is Refused if the last plan was blocked,
// and else Interrupted. A complete request that planning rejects comes back as its
// op.UsageError.
//
// Wizard handles no signal. When ctx ends or the terminal is lost, it drops its
// screen and a run carries on; only one that nobody could attach to is stopped.
// On the process's own terminal, it never returns while a run that it started is under way.
func (t Terminal) Wizard(ctx context.Context, v *live.Session, c *steps.Cluster, r op.Request) (event.Result, error) {
	open := func(ctx context.Context, shell *screen.Shell, s wizard.Session) (*wizard.Wizard, error) {
		return wizard.Open(ctx, shell, s, c, r), nil
	}
	return t.runWizard(ctx, v, open)
}

// Attach is the wizard for one run that is under way, from its first event to
// its report. The result is empty if the user leaves before the end.
func (t Terminal) Attach(ctx context.Context, v *live.Session, run journal.Summary) (event.Result, error) {
	open := func(ctx context.Context, shell *screen.Shell, s wizard.Session) (*wizard.Wizard, error) {
		return wizard.Attach(ctx, shell, s, run)
	}
	return t.runWizard(ctx, v, open)
}

type firstScreen func(context.Context, *screen.Shell, wizard.Session) (*wizard.Wizard, error)

func (t Terminal) runWizard(ctx context.Context, v *live.Session, open firstScreen) (event.Result, error) {
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	shell := &screen.Shell{Theme: t.screenTheme()}
	w, err := open(ctx, shell, wizard.Session{Session: v, Served: t.Remote != nil})
	if err != nil {
		return "", err
	}
	lost := t.show(ctx, shell)
	leave()

	// The terminal may be gone, and the result matters more than its report.
	result, err := w.Close(t.page(), func(rows []string) { _ = t.print(rows) })
	return result, errors.Join(err, lost)
}
