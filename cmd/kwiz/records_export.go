package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/journal"
	"kwiz/tui"
)

var exportFormats = map[string]func(tui.Terminal, *journal.Journal) error{
	"markdown": tui.Terminal.Markdown, "md": tui.Terminal.Markdown,
	"asciicast": tui.Terminal.Asciicast, "cast": tui.Terminal.Asciicast,
}

func (a *app) exportCommand() *cobra.Command {
	var format, output string
	cmd := &cobra.Command{
		Use:     "export RUN|FILE",
		Short:   "Write a run as a Markdown report, or as an asciicast",
		Example: "  kwiz export last\n  kwiz export last --format asciicast > run.cast",
		Args:    oneRun,
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flags().Changed("format") && filepath.Ext(output) == ".cast" {
				format = "asciicast"
			}
			write, known := exportFormats[strings.ToLower(format)]
			switch {
			case !known:
				return fmt.Errorf("--format: %q is neither markdown nor asciicast", format)
			case a.json:
				return errors.New("export has no JSON form; kwiz replay --json prints a run's events")
			case a.remote && output != "":
				return errors.New("--output is not available over SSH; redirect the output instead")
			}
			path, err := a.journalOf(args[0])
			if err != nil {
				return err
			}
			j, err := journal.Load(path)
			if err != nil {
				return err
			}
			if output == "" || output == "-" || a.dryRun {
				return failed(write(a.terminal, j))
			}
			return createWhole(output, func(file io.Writer) error { return write(tui.Terminal{Out: file}, j) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "markdown", "markdown, or asciicast (version 2)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a new `FILE`; one named *.cast is an asciicast")
	return cmd
}

// createWhole names a file only once all of it is on disk. It never replaces another, which might be the journal.
func createWhole(path string, write func(io.Writer) error) error {
	if _, err := os.Lstat(path); err == nil {
		return fmt.Errorf("--output: %s: file exists", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".kwiz-export-")
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("--output: %s: %w", path, cause(err))
	}
	if err == nil {
		defer func() { _ = os.Remove(draft.Name()) }()
		err = cmp.Or(write(draft), draft.Sync(), draft.Close())
	}
	if err == nil {
		err = publish(draft.Name(), path)
	}
	if err != nil {
		return failure{fmt.Errorf("cannot write %s: %w", path, cause(err))}
	}
	return nil
}

// publish gives a file a name that nothing has yet.
func publish(draft, path string) error {
	err := os.Link(draft, path)
	if err == nil || errors.Is(err, fs.ErrExist) {
		return err
	}
	// The file system has no hard links. Claim the name, and then fill it.
	claim, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = cmp.Or(claim.Close(), os.Rename(draft, path)); err != nil {
		_ = os.Remove(path)
	}
	return err
}
