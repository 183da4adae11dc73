// Kwiz is a terminal wizard for the risky days of a kubeadm cluster.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/engine/live"
	"kwiz/steps"
	"kwiz/tui"
)

// exitUsage is the exit status for a bad command line or configuration. The others are those of runs.
const exitUsage = 2

func main() {
	a := &app{terminal: tui.Terminal{In: os.Stdin, Out: os.Stdout}, stderr: os.Stderr, runs: new(live.Runs)}
	a.user.Name = new(steps.Cluster).Operator()
	os.Exit(a.execute(context.Background(), a.commands(), os.Args[1:]))
}

// execute runs a command line, of the process or of a session, and returns its exit status.
func (a *app) execute(ctx context.Context, root *cobra.Command, args []string) int {
	a.words = args
	root.SetArgs(append([]string{}, args...)) // for nil, cobra would take the process's own
	out := &output{Writer: a.terminal.Out}
	if !isTerminal(a.terminal.Out) { // a screen needs the file itself
		a.terminal.Out = out
	}
	a.stderr = newDiagnostics(a.stderr)
	root.SetIn(a.terminal.In)
	root.SetOut(out)
	root.SetErr(a.stderr)
	err := root.ExecuteContext(ctx)

	lost := out.lost(err)
	if lost != nil {
		a.complain(fmt.Errorf("cannot write the output: %w", cause(lost)))
	}
	switch {
	case lost != nil && (err == nil || errors.Is(err, lost)):
		if run, isRun := errors.AsType[unseenRun](err); isRun {
			a.complain(run)
		}
		return cmp.Or(a.result.ExitStatus(), event.Failed.ExitStatus())
	case err == nil:
		return a.result.ExitStatus()
	case errors.Is(err, context.Canceled):
		_, _ = fmt.Fprintln(a.stderr, "kwiz: interrupted; nothing was changed")
		return event.Interrupted.ExitStatus()
	}
	a.complain(err)
	if errors.As(err, new(failure)) {
		return event.Failed.ExitStatus()
	}
	return exitUsage
}

// complain writes all of an error at once, so that a secret of several lines is seen whole.
func (a *app) complain(err error) {
	var text strings.Builder
	for line := range strings.Lines(err.Error()) {
		text.WriteString("kwiz: " + event.Plain(strings.TrimRight(line, "\n")) + "\n")
	}
	_, _ = io.WriteString(a.stderr, text.String())
}

// failure is an error that is not the fault of the command line or the configuration.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }
