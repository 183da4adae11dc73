package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"kwiz/steps"
)

func (a *app) resumeCommand() *cobra.Command {
	r := steps.Request{Operation: steps.Resume}
	cmd := &cobra.Command{
		Use:   "resume [RUN]",
		Short: "Continue a run that failed, was interrupted or was killed",
		Long: "Show where a run stopped, look at the cluster again, and do what is left.\n" +
			"Without RUN, it is this cluster's latest run, if that has not finished.",
		Example: "  kwiz resume\n  kwiz resume last --yes\n  kwiz resume --abort",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				r.Run = args[0]
			} else if a.namesRun(a.ticket) { // as in resume --ticket $UNSET RUN, which would resume another
				return fmt.Errorf("--ticket needs a value, but %q is a run; name the run to resume as well", a.ticket)
			}
			return a.operate(cmd.Context(), r)
		},
	}
	cmd.Flags().BoolVar(&r.Abort, "abort", false, "do not continue: only put back what the run changed for the time being")
	cmd.Flags().StringVar(&r.Command, "run", "",
		"the `COMMAND` of a node reboot, given again where the journal has it redacted")
	return cmd
}

// namesRun reports whether a word is the whole ID of a recorded run.
func (a *app) namesRun(word string) bool {
	if word == "" {
		return false
	}
	run, err := a.findRun(word)
	return err == nil && run.Run == word
}
