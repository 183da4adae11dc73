package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// recordCommands read the journals of past runs. They need no cluster and no configuration.
func (a *app) recordCommands() []*cobra.Command {
	return []*cobra.Command{a.historyCommand(), a.replayCommand(), a.exportCommand()}
}

func (a *app) replayCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "replay RUN|FILE",
		Short: "Play a run's journal in the wizard's screens",
		Long: "Play a journal, with no cluster and no configuration; ? lists the keys.\n" +
			"Without a terminal, print what the run printed under --yes, or with --json its events.",
		Example: "  kwiz replay last\n  kwiz replay upgrade.jsonl --json",
		Args:    oneRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			path, err := a.journalOf(args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.terminal.ReplayJSON(path)
			}
			j, err := journal.Load(path)
			if err != nil {
				return err
			}
			if !a.interactive() {
				return failed(a.retell(cmd.Context(), j))
			}
			ctx, stop := a.untilDisconnect(cmd.Context())
			defer stop()
			return failed(a.terminal.Replay(ctx, j))
		},
	}
}

// retell adds nothing to what the run printed, so a missing end is told on stderr.
func (a *app) retell(ctx context.Context, j *journal.Journal) error {
	if err := a.terminal.Follow(ctx, j); err != nil {
		return err
	}
	for e := range j.After(0) {
		if e.Type == event.RunEnd {
			return nil
		}
	}
	_, err := fmt.Fprintln(a.stderr, "kwiz: the journal stops here: the run is still going, or its process died")
	return err
}
