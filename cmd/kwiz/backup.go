package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"kwiz/steps"
	"kwiz/steps/op"
)

// streamBackup is a run like any other. Its lines go to standard error.
func (a *app) streamBackup(ctx context.Context, r op.Request) error {
	if isTerminal(a.terminal.Out) {
		return errors.New("standard output is a terminal: redirect it to a file or a program")
	}
	a.backupOut, a.terminal = a.terminal.Out, a.onStderr()
	return a.operate(ctx, r)
}

func (a *app) verifyBackupCommand() *cobra.Command {
	var v steps.Verification
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Check a backup's hashes, database and keys, without a cluster",
		Long: "Check every hash, open the database, match the keys with their certificates, and decrypt a Secret.\n" +
			"FILE may be - for standard input.",
		Example: "  kwiz backup verify prod.tar.age --identity key.txt", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			stateDir, err := a.findStateDir()
			if err != nil {
				return err
			}
			v.File, v.Stdin, v.Scratch = args[0], a.terminal.In, filepath.Join(stateDir, "snapshots")
			if a.canAsk() {
				v.Ask = a.readSecret
			}
			report, err := steps.VerifyBackup(cmd.Context(), v)
			if err != nil {
				return err
			}
			a.judge(report.Findings)
			return a.print(report, func() error { return a.terminal.Backup(report) })
		},
	}
	cmd.Flags().StringVar(&v.Identity, "identity", "",
		"the `FILE` with the age identity or SSH private key that decrypts the backup")
	return cmd
}
