package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/journal"
	"kwiz/engine/localfile"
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
				return errors.New("export has no JSON output; kwiz replay --json prints a run's events")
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
			return saveExport(output, func(file *os.File) error { return write(tui.Terminal{Out: file}, j) })
		},
	}
	cmd.Flags().StringVar(&format, "format", "markdown", "markdown, or asciicast (version 2)")
	cmd.Flags().StringVarP(&output, "output", "o", "",
		"write to this new `FILE`; a name that ends in .cast selects asciicast")
	return cmd
}

// saveExport writes a new file in an existing directory. It never replaces a file, which might be the journal.
func saveExport(path string, write func(*os.File) error) error {
	if localfile.Exists(path) {
		return fmt.Errorf("--output: %s: file exists", path)
	}
	_, err := os.Stat(filepath.Dir(path))
	if err == nil {
		err = localfile.Save(path, false, write)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("--output: %s: %w", path, cause(err))
	case err != nil:
		return failure{fmt.Errorf("cannot write %s: %w", path, cause(err))}
	}
	return nil
}
