package main

import (
	"errors"
	"fmt"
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
			if output == "" || output == "-" {
				return failed(write(a.terminal, j))
			}
			// Never over another file, which might be the journal itself.
			file, err := os.OpenFile(output, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if err != nil {
				return fmt.Errorf("--output: %w", err)
			}
			return failed(errors.Join(write(tui.Terminal{Out: file}, j), file.Close()))
		},
	}
	cmd.Flags().StringVar(&format, "format", "markdown", "markdown, or asciicast (version 2)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write a new `FILE`; one named *.cast is an asciicast")
	return cmd
}
