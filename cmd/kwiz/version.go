package main

import (
	"cmp"
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version", Example: "  kwiz version", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			plain := func() error { _, err := fmt.Fprintln(a.terminal.Out, "kwiz", version()); return err }
			return a.print(map[string]any{"version": version()}, plain)
		},
	}
}

// stamp is make's VERSION, for a source tree without its history.
var stamp string

// version is stamp, or what Go reads from git: the tag, or the commit's time and hash, and +dirty after an edit.
func version() string {
	if info, built := debug.ReadBuildInfo(); built && info.Main.Version != "(devel)" {
		return cmp.Or(stamp, info.Main.Version, "unknown")
	}
	return cmp.Or(stamp, "unknown")
}
