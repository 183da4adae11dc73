package main

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/steps/op"
)

// operate carries out a request, in the wizard or without it.
func (a *app) operate(ctx context.Context, r op.Request) error { return a.operateWith(ctx, r, nil) }

// operateWith first lets complete, unless it is nil, finish the request with the cluster at hand.
func (a *app) operateWith(ctx context.Context, r op.Request,
	complete func(context.Context, *steps.Cluster, op.Request) (op.Request, error),
) error {
	r.Ticket, r.Allow, r.DryRun = a.ticket, a.allow, a.dryRun
	if r.Name() == "" && a.terminal.HasScreen() && !a.yes && !a.dryRun && !a.json && !a.terminal.CanDraw() {
		return a.statusInstead(ctx)
	}
	if r.Name() == "" && !a.interactive() {
		return errors.New("the wizard needs a terminal, and none of --yes, --dry-run and --json; " +
			"see kwiz --help for the commands")
	}
	// kwiz resume --ticket $UNSET RUN would resume another run.
	if o, resumes := steps.Resume.OptionsOf(r); resumes && o.Run == "" && a.namesRun(a.ticket) {
		return fmt.Errorf("--ticket needs a value, but %q is a run; name the run to resume as well", a.ticket)
	}
	c, done, err := a.open()
	if err != nil {
		return err
	}
	a.redactWith(c.Redactor())
	c.Redactor().Keep(r.Hosts()...)
	session := a.runs.Session(a.user)
	defer a.afterwards(func() { session.Wait(); done() })
	if complete != nil {
		if r, err = complete(ctx, c, r); errors.Is(err, errNothingAsked) {
			return nil
		} else if err != nil {
			return err
		}
	}
	if !a.interactive() {
		if a.remote && a.practice && a.yes {
			defer a.server.world.Steady()()
		}
		return failed(a.unattended(ctx, session, c, r))
	}

	if r.Name() != "" && r.Complete(c.Config()) {
		if err := r.Validate(c.Config()); err != nil {
			return err
		}
	}
	ctx, stop := a.untilDisconnect(ctx)
	defer stop()
	a.result, err = a.terminal.Wizard(ctx, session, c, r)
	if !a.remote { // a session may leave before its run ends
		session.Wait()
		a.tellUnrecorded(c)
	}
	return failed(err)
}

// statusInstead takes the overview's place on a terminal that cannot draw it.
func (a *app) statusInstead(ctx context.Context) error {
	status := a.statusCommand()
	status.SetContext(ctx)
	if err := status.RunE(status, nil); err != nil {
		return err
	}
	return a.terminal.Line("The wizard cannot run with TERM=dumb. Use the commands: kwiz --help lists them.")
}

// tellUnrecorded says what the records of the ended runs lack. A run without its whole journal is no success.
func (a *app) tellUnrecorded(c *steps.Cluster) {
	for _, err := range c.Unrecorded() {
		a.complain(err)
		if errors.As(err, new(steps.JournalError)) && a.result.ExitStatus() == 0 {
			a.result = event.Failed
		}
	}
}

// afterwards does what has to wait for a run. A session need not stay for it.
func (a *app) afterwards(do func()) {
	if a.remote {
		a.server.chores.Go(do)
	} else {
		do()
	}
}

func (a *app) unattended(ctx context.Context, session *live.Session, c *steps.Cluster, r op.Request) error {
	// Listening begins before the plan, so that no interrupt falls between it and the run.
	planning, giveUp := context.WithCancel(ctx)
	defer giveUp()
	started := make(chan *engine.Run, 1)
	defer close(started)
	defer a.onInterrupts(func(next func() bool) {
		giveUp()
		if run := <-started; run != nil {
			if run.Stop(a.user.Name); next() {
				run.Kill()
			}
		}
	})()
	// A run goes on to its end when its terminal, or the reader of its output, goes away.
	outliveTerminal()

	a.askOnTerminal(c)
	plan, err := c.Plan(planning, r)
	if err != nil {
		return err
	}
	run, err := c.Start(plan, r, a.mode(r, plan))
	if err != nil {
		return err
	}
	started <- run
	client, err := session.Host(run)
	if err != nil {
		_, _ = fmt.Fprintln(a.stderr, "kwiz:", err)
	}
	err = a.follow(ctx, run.Journal())
	client.Leave()
	// The exit status is the run's, whoever was listening. A session that is being dropped does not wait for it.
	if a.remote && err != nil && ctx.Err() != nil {
		a.result = event.Interrupted
		return nil
	}
	result := run.Wait()
	a.result = result
	a.tellUnrecorded(c)
	if err != nil {
		return unseenRun{err, result, run.Journal().Path()}
	}
	return nil
}

// unseenRun is a run that went on to its end after its output was lost.
type unseenRun struct {
	lost    error
	result  event.Result
	journal string
}

func (u unseenRun) Unwrap() error { return u.lost }

func (u unseenRun) Error() string {
	if u.journal == "" {
		return fmt.Sprintf("the run's result is %q; it has no journal", u.result)
	}
	return fmt.Sprintf("the run's result is %q; its journal is %s", u.result, u.journal)
}

func (a *app) follow(ctx context.Context, j *journal.Journal) error {
	if a.json {
		return a.terminal.FollowJSON(ctx, j)
	}
	return a.terminal.Follow(ctx, j)
}

func (a *app) mode(r op.Request, plan engine.Plan) engine.Mode {
	switch {
	case a.dryRun:
		return engine.DryRun
	case a.yes || r.Info().Lock == op.ReadOnly && plan.Harmless(): // a plan with hooks is not harmless
		return engine.Unattended
	}
	return engine.Unconfirmed
}

// failed marks an error as a failure, unless it is about the request.
func failed(err error) error {
	if err == nil || errors.As(err, new(op.UsageError)) {
		return err
	}
	return failure{err}
}
