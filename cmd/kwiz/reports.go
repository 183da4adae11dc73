package main

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show nodes, versions, etcd and certificates",
		Example: "  kwiz status --json", Args: cobra.NoArgs,
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, _ []string) error {
			status, err := c.Status(ctx)
			if err != nil {
				return err
			}
			a.judge(status.Findings)
			return a.print(status, func() error { return a.terminal.Status(status) })
		}),
	}
}

func (a *app) checkCommand() *cobra.Command {
	return &cobra.Command{
		Use: "check [HOST...]", Short: "Run every preflight check, and change nothing",
		Example: "  kwiz check\n  kwiz check w1",
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, hosts []string) error {
			if err := op.ValidateAllow(a.allow); err != nil {
				return err
			}
			findings, err := c.Check(ctx, hosts...)
			if err != nil {
				return err
			}
			findings = event.Allow(findings, a.allow)
			a.judge(findings)
			document := map[string]any{"findings": append([]event.Finding{}, findings...)}
			return a.print(document, func() error { return a.terminal.Findings(findings) })
		}),
	}
}

func (a *app) certsStatusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", Short: "Show every host's certificates, even if the API is down",
		Example: "  kwiz certs status --json", Args: cobra.NoArgs,
		RunE: a.report(func(ctx context.Context, c *steps.Cluster, _ []string) error {
			status, err := c.Certs(ctx)
			if err != nil {
				return err
			}
			a.judge(status.Findings)
			return a.print(status, func() error { return a.terminal.Certs(status) })
		}),
	}
}

func (a *app) hostsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "hosts", Short: "List the configured hosts, without connecting",
		Example: "  kwiz hosts --json", Args: cobra.NoArgs,
		RunE: a.report(func(_ context.Context, c *steps.Cluster, _ []string) error {
			hosts := c.Config().Hosts
			if c.Config().Inventory { // where a host may be named in many places, and so has no one position
				byName := func(a, b config.Host) int { return strings.Compare(a.Name, b.Name) }
				hosts = slices.SortedFunc(slices.Values(hosts), byName)
			}
			return a.print(map[string]any{"hosts": hosts}, func() error { return a.terminal.Hosts(hosts) })
		}),
	}
}

// report makes a command that changes nothing, so that an interrupt can end it at once.
func (a *app) report(show func(context.Context, *steps.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, done, err := a.open()
		if err != nil {
			return err
		}
		defer done()
		a.redactWith(c.Redactor())
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		a.askOnTerminal(c)
		return show(ctx, c, args)
	}
}

func (a *app) judge(findings []event.Finding) {
	if event.Blocked(findings) {
		a.result = event.Refused
	}
}

// print prints value under --json, and otherwise leaves it to plain.
func (a *app) print(value any, plain func() error) error {
	if a.json {
		return failed(a.terminal.JSON(value))
	}
	return failed(plain())
}
