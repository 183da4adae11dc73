package main

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/steps"
	"kwiz/steps/op"
)

func (a *app) logsCommand() *cobra.Command {
	var r steps.LogRequest
	cmd := &cobra.Command{
		Use: "logs NAME [COMPONENT]", Short: "Show the log of a host's kubelet, runtime, etcd or static pod",
		Long: "Show a log over SSH, also while the API is down. COMPONENT is kubelet by default, or one of\n" +
			strings.Join(steps.LogComponents[1:], ", ") + ".",
		Example: "  kwiz node logs w1\n  kwiz node logs cp1 etcd --tail 20", Args: cobra.RangeArgs(1, 2),
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if len(args) == 1 {
				return steps.LogComponents, cobra.ShellCompDirectiveNoFileComp
			}
			return a.completion(op.LeavingHosts)(cmd, args, typed)
		},
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, args []string) error {
			if r.Lines < 0 {
				return errors.New("--tail cannot be negative")
			}
			r.Host, r.Component = args[0], append(args, steps.LogComponents[0])[1]
			return a.printLog(ctx, c, r)
		}),
	}
	cmd.Flags().IntVar(&r.Lines, "tail", 100, "show the last `N` lines")
	cmd.Flags().BoolVarP(&r.Follow, "follow", "f", false, "keep showing new lines, until Ctrl-C")
	return cmd
}

func (a *app) printLog(ctx context.Context, c *steps.Cluster, r steps.LogRequest) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if a.remote {
		defer a.onInterrupts(func(func() bool) { stop(nil) })()
	}
	return failed(c.Logs(ctx, r, func(line string) {
		if err := a.print(map[string]string{"text": line}, func() error { return a.terminal.Line(line) }); err != nil {
			stop(err)
		}
	}))
}
