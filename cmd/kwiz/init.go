package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
	"kwiz/tui"
)

func (a *app) initCommand() *cobra.Command {
	var r tui.Adoption
	cmd := &cobra.Command{
		Use:   "init --from [USER@]HOST | --inventory FILE",
		Short: "Write kwiz.yaml from a running cluster, or from an Ansible inventory",
		Long: "Write the file that --config names. From a control plane, kwiz finds the nodes and etcd's members,\n" +
			"and tries SSH to each; it changes nothing on them. From an inventory, it connects to nothing.",
		Example: "  kwiz init --from ops@192.0.2.11\n" +
			"  kwiz init --from cp1 --bastion ops@jump.example --key ~/.ssh/prod\n" +
			"  kwiz init --inventory hosts.ini",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.initialize(cmd.Context(), r) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.From, "from", "", "a control plane, as `[USER@]HOST[:PORT]`")
	flags.StringVar(&r.Name, "name", "", "the cluster's `NAME` on screen and in records")
	flags.BoolVar(&r.Overwrite, "force", false, "replace the file if it exists")
	flags.StringVar(&r.SSH.User, "user", "", "log in as this `USER`")
	flags.IntVar(&r.SSH.Port, "port", 0, "SSH's `PORT` on the hosts")
	flags.StringVar(&r.SSH.Key, "key", "", "a private key `FILE`")
	flags.StringVar(&r.SSH.KnownHosts, "known-hosts", "", "the `FILE` of known host keys")
	flags.StringVar(&r.SSH.Bastion, "bastion", "", "jump through this `[USER@]HOST[:PORT]`")
	flags.StringVar(&r.SSH.ProxyCommand, "proxy-command", "", "connect through this `COMMAND`, as in ssh_config")
	flags.StringVar(&r.SSH.Config, "ssh-config", "", "OpenSSH's configuration `FILE`, instead of ~/.ssh/config")
	flags.StringVar(&r.SSH.SudoPasswordCommand, "sudo-password-command", "",
		"a shell `COMMAND` that prints the password for sudo")
	return cmd
}

func (a *app) initialize(ctx context.Context, r tui.Adoption) error {
	if err := a.checkUnlessGiven("config", "KWIZ_CONFIG"); err != nil {
		return err
	}
	if err := a.checkUnlessGiven("inventory", "KWIZ_INVENTORY"); err != nil && r.From == "" {
		return err
	}
	fromInventory := a.given("inventory") || a.inventoryPath != "" && r.From == ""
	switch {
	case fromInventory && r.From != "":
		return errors.New("give --from or --inventory, not both")
	case r.Name != "" && config.CheckAddress(r.Name) != nil:
		return errors.New("--name takes letters, digits, '-', '_' and '.'")
	case !fromInventory && a.interactive():
		_, err := a.adopt(ctx, r)
		return err
	case !fromInventory && r.From == "":
		return errors.New("say where the cluster is: --from [USER@]HOST, or --inventory FILE")
	case !r.Overwrite && !a.dryRun && exists(a.configPath):
		return fmt.Errorf("%s exists: replace it with --force, or name another file with --config", a.configPath)
	}
	discover := a.discover
	if fromInventory {
		discover = a.convert
	}
	d, err := discover(ctx, r)
	if err != nil {
		return err
	}
	a.judge(d.Findings)
	if d.Config != nil && r.Name != "" {
		d.Config.Name = r.Name
	} else if d.NeedsName() {
		a.complain(errors.New(`the cluster is named "kubernetes", like most; ` +
			"to tell it from others, set --name, or name in the file"))
	}

	outcome := map[string]any{"hosts": []config.Host{}, "findings": append([]event.Finding{}, d.Findings...)}
	written := ""
	if d.Config != nil {
		outcome["hosts"] = d.Config.Hosts
	}
	switch {
	case a.result == event.Refused:
	case a.dryRun:
		return a.print(outcome, func() error { _, err := fmt.Fprint(a.terminal.Out, d.Text()); return err })
	default:
		if err := d.Write(a.configPath, r.Overwrite); err != nil {
			return failure{err}
		}
		outcome["config"], written = a.configPath, a.configPath
	}
	return a.print(outcome, func() error { return a.terminal.Adopted(d, written, a.invocation(false)) })
}

func (a *app) discover(ctx context.Context, r tui.Adoption) (steps.Discovery, error) {
	c, err := a.openSeed(r)
	if err != nil {
		return steps.Discovery{}, err
	}
	defer c.Close()
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	return c.Discover(ctx)
}

func (a *app) openSeed(r tui.Adoption) (*steps.Cluster, error) {
	cfg, err := config.Seed(r.From, r.SSH)
	if err != nil {
		return nil, err
	}
	return steps.Open(cfg, steps.Options{AcceptNewHostKeys: a.acceptNewHostKeys, DryRun: a.dryRun}), nil
}

func (a *app) convert(_ context.Context, r tui.Adoption) (d steps.Discovery, err error) {
	source, _ := os.Stat(a.inventoryPath)
	if target, err := os.Stat(a.configPath); err == nil && os.SameFile(source, target) {
		return d, fmt.Errorf("%s is the inventory itself: name another file with --config", a.configPath)
	}
	if d.Config, err = a.loadInventory(); err != nil {
		return d, err
	}
	d.Origin = "the inventory " + a.inventoryPath
	return d, d.Config.Override(r.SSH)
}

// welcome opens the wizard. Where there is no configuration yet, it starts by making one.
func (a *app) welcome(ctx context.Context) error {
	named := a.remote || a.byInventory() || a.given("config") || a.configPath != defaultConfig
	if a.interactive() && !named && !exists(a.configPath) {
		if err := a.checkClusterVariables(); err != nil {
			return err
		}
		if written, err := a.adopt(ctx, tui.Adoption{}); !written {
			return err
		}
	}
	return a.operate(ctx, op.Request{})
}

func (a *app) adopt(ctx context.Context, r tui.Adoption) (written bool, err error) {
	if r.From != "" {
		if _, err := config.Seed(r.From, r.SSH); err != nil {
			return false, err
		}
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	r.Path, r.Invocation = a.configPath, a.invocation(false)
	written, err = a.terminal.Adopt(ctx, r, a.openSeed)
	if !written && r.From != "" {
		a.result = event.Interrupted
	}
	return written, failed(err)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}
