package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kwiz/steps"
	"kwiz/steps/op"
	"kwiz/steps/practice"
)

func (a *app) commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "kwiz",
		Short: "Add, remove, drain and upgrade the nodes of a kubeadm cluster",
		Long: "kwiz adds, removes, drains and upgrades the nodes of a kubeadm cluster, over SSH.\n" +
			"On a terminal it is a wizard; with --yes it prints plain lines and asks nothing.",
		Example: "  kwiz demo\n  kwiz init --from ops@192.0.2.11\n  kwiz -c prod.yaml\n" +
			"  kwiz -i hosts.ini status\n  kwiz drain w1 --yes",
		RunE:          func(cmd *cobra.Command, _ []string) error { return a.welcome(cmd.Context()) },
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("kwiz {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if invalid := new(pflag.InvalidValueError); errors.Is(err, errClosed) && errors.As(err, &invalid) {
			return fmt.Errorf("--%s is %w", invalid.GetFlag().Name, errClosed)
		}
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})

	flags := root.PersistentFlags()
	flags.StringVarP(&a.configPath, "config", "c", cmp.Or(os.Getenv("KWIZ_CONFIG"), defaultConfig),
		"the configuration `FILE` ($KWIZ_CONFIG)")
	flags.StringVarP(&a.inventoryPath, "inventory", "i", os.Getenv("KWIZ_INVENTORY"),
		"an Ansible inventory `FILE`, instead of the configuration ($KWIZ_INVENTORY)")
	flags.StringVar(&a.stateDir, "state-dir", os.Getenv("KWIZ_STATE_DIR"),
		"the `DIR` for journals and snapshots ($KWIZ_STATE_DIR; default $XDG_STATE_HOME/kwiz)")
	flags.BoolVarP(&a.yes, "yes", "y", false, "run without prompts; blocking findings still stop the run")
	flags.BoolVar(&a.dryRun, "dry-run", false, "show the findings and the plan, and change nothing")
	flags.BoolVar(&a.json, "json", false, "print JSON; a run prints its journal, one event per line")
	flags.StringVar(&a.ticket, "ticket", "", "an `ID` to record with the run")
	flags.StringSliceVar(&a.allow, "allow", nil, "override the blocking findings with these `ID`s")
	flags.BoolVar(&a.acceptNewHostKeys, "accept-new-host-keys", false, "trust SSH host keys that are not yet known")
	flags.Lookup("allow").Annotations = map[string][]string{mayBeEmpty: nil}
	flags.Lookup("ticket").Annotations = map[string][]string{mayBeEmpty: {"history"}} // where it is a filter

	a.addClusterCommands(permit(root, viewers))
	root.AddCommand(a.initCommand(), a.demoCommand())
	if !a.remote {
		a.addCompletions(root)
		addCompletionCommand(root)
	}
	a.root = root
	a.beStrict(root)
	return root
}

// addClusterCommands adds those that work on a real cluster, and below demo on the practice cluster.
func (a *app) addClusterCommands(parent *cobra.Command) {
	parent.AddCommand(
		permit(a.statusCommand(), viewers),
		permit(a.hostsCommand(), viewers),
		permit(a.checkCommand(), viewers),
		permit(a.attachCommand(), viewers),
		permit(a.historyCommand(), viewers, "cluster", "operator", "result", "since", "until", "limit"),
		permit(a.replayCommand(), viewers),
		permit(a.exportCommand(), viewers, "format"),
		permit(a.versionCommand(), viewers),
		a.serveCommand(),
	)
	addCommand(parent, "certs", permit(a.certsStatusCommand(), viewers))
	addCommand(parent, "config", a.configViewCommand()) // the ConfigMaps may hold a secret, so no session may
	addCommand(parent, "config", permit(a.configDiffCommand(), viewers))
	addCommand(parent, "config", a.configEditCommand())
	for _, operation := range append([]op.Operation{steps.Resume}, steps.Operations...) {
		a.addOperation(parent, operation)
	}
	addCommand(parent, "backup", a.verifyBackupCommand())
	addCommand(parent, "node", permit(a.logsCommand(), operators, "tail", "follow"))
}

func (a *app) demoCommand() *cobra.Command {
	demo := &cobra.Command{
		Use:   "demo [COMMAND...]",
		Short: "Run the wizard, or any command, on a practice cluster",
		Long: "Run the wizard, or any command, on a simulated cluster that starts fresh each time.\n" +
			"Its spare hosts are w4 (10.77.0.24) and cp4 (10.77.0.14); its mirror has v1.34.3 and containerd 2.1.5.\n" +
			"A load balancer waits at " + practice.Balancer + ".",
		Example:          "  kwiz demo\n  kwiz demo --size 10 upgrade v1.34.3 --yes",
		Args:             cobra.NoArgs,
		PersistentPreRun: func(*cobra.Command, []string) { a.practice = true },
		RunE:             func(cmd *cobra.Command, _ []string) error { return a.operate(cmd.Context(), op.Request{}) },
	}
	demo.PersistentFlags().IntVar(&a.size, "size", defaultSize, "start with `N` workers")
	demo.PersistentFlags().DurationVar(&a.pace, "pace", practice.Lifelike,
		"how long a host takes over a line of output; 0 is as fast as can be")
	a.addClusterCommands(demo)
	return demo
}
