package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/journal"
)

func oneRun(cmd *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return fmt.Errorf("name one run, as in kwiz %s last; kwiz history lists them", cmd.Name())
	}
	return nil
}

// journalOf finds the file that RUN or FILE stands for. No run's ID has a slash or a dot.
func (a *app) journalOf(name string) (string, error) {
	if strings.ContainsAny(name, "/.") {
		if a.remote {
			return "", errors.New("a file is not available over SSH; name a run, as kwiz history lists them")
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

var errUnrecorded = errors.New("practice runs are recorded only where --state-dir names a folder")

func (a *app) journalDir() (string, error) {
	if a.practice && a.stateDir == "" {
		return "", errUnrecorded
	}
	stateDir, err := a.findStateDir()
	return filepath.Join(stateDir, "runs"), err
}

// hides keeps a session to the runs on the cluster that is served.
func (a *app) hides(run journal.Summary) bool { return a.remote && !a.server.serves(run) }
