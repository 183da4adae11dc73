package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/journal"
)

// The commands for records read the journals of past runs. They need no cluster and no configuration.

func (a *app) replayCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "replay RUN|FILE",
		Short: "Replay a recorded run in the wizard",
		Long: "Replay a run's journal. No cluster or configuration is needed. Press ? for the keys.\n" +
			"Without a terminal, print the run's plain output, or its events with --json.",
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
				return failed(a.replayPlain(cmd.Context(), j))
			}
			ctx, stop := a.untilDisconnect(cmd.Context())
			defer stop()
			return failed(a.terminal.Replay(ctx, j))
		},
	}
}

// replayPlain prints exactly what the run printed, so it reports a missing end on standard error.
func (a *app) replayPlain(ctx context.Context, j *journal.Journal) error {
	if err := a.terminal.Follow(ctx, j); err != nil {
		return err
	}
	for e := range j.After(0) {
		if e.Type == event.RunEnd {
			return nil
		}
	}
	_, err := fmt.Fprintln(a.stderr, "kwiz: the journal stops here: the run is still in progress, or its process died")
	return err
}

func oneRun(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one run, as in kwiz %s last; kwiz history lists the runs", cmd.Name())
	}
	return nil
}

// journalOf finds the file that RUN or FILE stands for. No run's ID has a slash or a dot.
func (a *app) journalOf(name string) (string, error) {
	if strings.ContainsAny(name, "/.") {
		if a.remote {
			return "", errors.New("files are not available over SSH; name a run from kwiz history")
		}
		return name, nil
	}
	run, err := a.findRun(name)
	if err != nil && !a.remote && isFile(name) {
		return name, nil
	}
	return run.Path, err
}

func (a *app) findRun(name string) (journal.Summary, error) {
	if name == "last" { // of those that a session may see
		if runs, _ := a.recordedRuns(); len(runs) > 0 {
			return runs[len(runs)-1], nil
		}
	}
	dir, err := a.journalDir()
	if err != nil {
		return journal.Summary{}, err
	}
	run, err := journal.Find(dir, name)
	if err == nil && a.hides(run) {
		err = fmt.Errorf("run %s was not on this cluster", run.Run)
	}
	return run, err
}

func (a *app) recordedRuns() ([]journal.Summary, error) {
	dir, err := a.journalDir()
	if err != nil {
		return nil, err
	}
	runs, err := journal.List(dir)
	return slices.DeleteFunc(runs, a.hides), failed(err)
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir()
}

var errUnrecorded = errors.New("practice runs are recorded only if --state-dir is set")

func (a *app) journalDir() (string, error) {
	if a.practice && a.stateDir == "" {
		return "", errUnrecorded
	}
	stateDir, err := a.findStateDir()
	return filepath.Join(stateDir, "runs"), err
}

// hides reports whether a run is hidden from this session, because it is not on the served cluster.
func (a *app) hides(run journal.Summary) bool { return a.remote && !a.server.serves(run) }

// namesRun reports whether a word is the whole ID of a recorded run.
func (a *app) namesRun(word string) bool {
	if word == "" {
		return false
	}
	run, err := a.findRun(word)
	return err == nil && run.Run == word
}
