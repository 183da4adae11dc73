package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

func (a *app) attachCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "attach [RUN]",
		Short: "Attach to a run that is in progress",
		Long: "Show a run from its start, and answer its prompts. Without RUN, attach to the run in progress.\n" +
			"Without a terminal, follow the run to its end in plain lines or --json, and exit with its status.",
		Example: "  kwiz attach\n  kwiz attach last --json",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			run, err := a.runToAttach(args)
			if err != nil {
				return err
			}
			if !a.interactive() || !run.Live {
				return failed(a.followToEnd(cmd.Context(), run))
			}
			ctx, stop := a.untilDisconnect(cmd.Context())
			defer stop()
			a.result, err = a.terminal.Attach(ctx, a.runs.Session(a.user), run)
			return failed(err)
		},
	}
}

// runToAttach needs no configuration. A session reaches only the runs on the cluster that is served.
func (a *app) runToAttach(args []string) (journal.Summary, error) {
	if len(args) == 1 {
		return a.findRun(args[0])
	}
	runs, err := a.recordedRuns()
	if err != nil || len(runs) == 0 {
		return journal.Summary{}, errors.Join(errors.New("no run is in progress"), err)
	}
	last := runs[len(runs)-1]
	runs = slices.DeleteFunc(runs, func(run journal.Summary) bool { return !run.Live })
	switch len(runs) {
	case 0:
		return last, fmt.Errorf("no run is in progress; the last was %s (%s), which kwiz attach %s shows",
			last.Title, last.State(), last.Run)
	case 1:
		return runs[0], nil
	}
	err = errors.New("several runs are in progress; name one of them")
	for _, run := range runs {
		err = fmt.Errorf("%w\n  %s  %s: %s", err, run.Run, run.Header.Cluster, run.Title)
	}
	return last, err
}

// followToEnd only watches: an interrupt leaves the run alone.
func (a *app) followToEnd(ctx context.Context, run journal.Summary) error {
	watcher := a.user
	watcher.ViewOnly = true
	client, err := a.runs.Session(watcher).Join(run)
	if err != nil {
		return err
	}
	defer client.Leave()
	ctx, leave := context.WithCancel(ctx)
	defer leave()
	defer a.onInterrupts(func(func() bool) { leave() })()

	err = a.follow(ctx, client.Journal())
	if ctx.Err() != nil {
		a.result = event.Interrupted
		_, _ = fmt.Fprintln(a.stderr, "kwiz: detached; the run continues")
		return nil
	} else if err != nil {
		return err
	}
	for e := range client.Journal().After(0) {
		if e.Type == event.RunEnd {
			a.result = e.Result
			return nil
		}
	}
	return fmt.Errorf("the run's process has died; to continue: %s", run.Header.Continue)
}
