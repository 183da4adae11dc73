package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kwiz/engine/live"
)

// Who may run a command in a session of kwiz serve.
const (
	viewers   = "viewers" // and operators
	operators = "operators"
)

// permit opens a command and some of its flags to sessions. Whatever has no permit is closed. Give none for what
// names a program, trusts a host, or names a file other than a snapshot in the server's directory.
func permit(cmd *cobra.Command, who string, flags ...string) *cobra.Command {
	cmd.Annotations = map[string]string{"sessions": who, "session flags": strings.Join(flags, " ")}
	return cmd
}

// permitted says who may run a command. One that only holds others is as open as the most open of them.
func permitted(cmd *cobra.Command) (who string) {
	if cmd.CommandPath() == "kwiz help" {
		return viewers
	}
	if who = cmd.Annotations["sessions"]; cmd.Annotations["commands"] == "" {
		return who
	}
	for _, sub := range cmd.Commands() {
		if who != viewers {
			who = cmp.Or(permitted(sub), who)
		}
	}
	return who
}

var errClosed = errors.New("not available over SSH")

// confine closes, and hides from the help, all of a command tree that the user has no permit for.
func confine(root *cobra.Command, v live.User) *cobra.Command {
	// Cobra adds commands of its own as it runs.
	root.CompletionOptions.DisableDefaultCmd = true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return refusal(cmd, v) }
	root.Example = ""
	confineBelow(root, v)
	return root
}

func confineBelow(cmd *cobra.Command, v live.User) {
	if err := refusal(cmd, v); err != nil {
		parent, stub := cmd.Parent(), &cobra.Command{Use: cmd.Name(), Hidden: true, DisableFlagParsing: true}
		stub.RunE = func(*cobra.Command, []string) error { return err }
		parent.RemoveCommand(cmd)
		parent.AddCommand(permit(stub, permitted(cmd)))
		return
	}
	open := strings.Fields("help json yes dry-run ticket allow " + cmd.Annotations["session flags"])
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(open, flag.Name) {
			flag.Value, flag.Hidden = closedFlag{flag.Value}, true
		}
	})
	for _, sub := range slices.Clone(cmd.Commands()) {
		confineBelow(sub, v)
	}
}

func refusal(cmd *cobra.Command, v live.User) error {
	switch who := permitted(cmd); {
	case who == "":
		return fmt.Errorf("%s is %w", cmd.Name(), errClosed)
	case v.ViewOnly && who != viewers:
		return fmt.Errorf("%s needs an operator's key; a viewer can change nothing", cmd.Name())
	}
	return nil
}

// closedFlag takes no value.
type closedFlag struct{ pflag.Value }

func (closedFlag) Set(string) error { return errClosed }
