package main

import (
	"github.com/spf13/cobra"

	"kwiz/steps"
	"kwiz/steps/config"
)

func (a *app) addCommand() *cobra.Command {
	r := steps.Request{Operation: steps.AddNode}
	var roles []string
	cmd := &cobra.Command{
		Use:     "add NAME...",
		Short:   "Join hosts to the cluster, as nodes or as members of etcd",
		Example: "  kwiz node add w4 --address 192.0.2.24\n  kwiz node add cp4 --address 192.0.2.14 --role control-plane --yes",
		RunE: func(cmd *cobra.Command, names []string) error {
			for _, name := range roles {
				role, err := config.ParseRole(name)
				if err != nil {
					return err
				}
				r.Roles = append(r.Roles, role)
			}
			r.Names = names
			return a.operate(cmd.Context(), r)
		},
	}
	cmd.Flags().StringVar(&r.Address, "address", "", "the host's `ADDRESS`, unless the configuration has it")
	cmd.Flags().StringSliceVar(&roles, "role", nil, "worker, control-plane or etcd; give both for a control plane that takes workloads")
	return cmd
}

func (a *app) removeCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.RemoveNode}
	return withLeavingFlags(r, &cobra.Command{
		Use:     "remove NAME...",
		Short:   "Drain nodes, take them out of the cluster and etcd, and reset their hosts",
		Example: "  kwiz node remove w3 --dry-run\n  kwiz node remove cp1 --dead --endpoint api.example",
		RunE:    a.onNodes(r),
	})
}

func (a *app) replaceCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.ReplaceNode}
	cmd := &cobra.Command{
		Use:     "replace OLD NEW",
		Short:   "Put a new host in the place of an old one, with its roles, labels and taints",
		Example: "  kwiz node replace e1 e4 --address 192.0.2.34\n  kwiz node replace cp1 cp4 --address 192.0.2.14 --dead --yes",
		Args:    cobra.MaximumNArgs(2),
		RunE:    a.onNodes(r),
	}
	cmd.Flags().StringVar(&r.Address, "address", "", "the new host's `ADDRESS`, unless the configuration has it")
	return withLeavingFlags(r, cmd)
}

func withLeavingFlags(r *steps.Request, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&r.Dead, "dead", false, "vouch that the host is off; refused if it shows any sign of life")
	cmd.Flags().StringVar(&r.Endpoint, "endpoint", "", "the `HOST[:PORT]` at which nodes are to reach the API (default a control plane that stays)")
	return withDrainFlags(&r.Drain, cmd)
}

func (a *app) drainCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.Drain}
	return withSelector(r, withDrainFlags(&r.Drain, &cobra.Command{
		Use:     "drain NAME...",
		Short:   "Cordon nodes and evict their pods, as fast as the budgets allow",
		Example: "  kwiz drain w1 --delete-emptydir-data --yes",
		RunE:    a.onNodes(r),
	}))
}

func (a *app) uncordonCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.Uncordon}
	return withSelector(r, &cobra.Command{
		Use:     "uncordon NAME...",
		Short:   "Let pods onto nodes again",
		Example: "  kwiz uncordon w1 --yes",
		RunE:    a.onNodes(r),
	})
}

func (a *app) upgradeCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.Upgrade}
	cmd := &cobra.Command{
		Use:     "upgrade VERSION",
		Short:   "Upgrade the cluster, a minor at a time",
		Example: "  kwiz upgrade v1.34.3 --dry-run\n  kwiz upgrade 1.34.3 -l pool=a --canary 10m --max-unavailable 20% --yes",
		Args:    cobra.MaximumNArgs(1),
		RunE:    a.withArgument(r, &r.Version),
	}
	cmd.Flags().StringSliceVar(&r.Names, "nodes", nil, "of the workers, upgrade only those with these `NAMES`")
	cmd.Flags().StringSliceVar(&r.Via, "via", nil, "the `VERSIONS` of the minors on the way (default the mirror's newest)")
	return withRollingFlags(r, cmd)
}

func (a *app) rebootCommand() *cobra.Command {
	r := &steps.Request{Operation: steps.RebootNode}
	cmd := &cobra.Command{
		Use:     "reboot NAME...",
		Short:   "Drain nodes, run a command on them, reboot them and bring them back",
		Example: "  kwiz node reboot w1 w2\n  kwiz node reboot -l pool=a --run 'apt-get -y upgrade' --max-unavailable 2 --yes",
		RunE:    a.onNodes(r),
	}
	cmd.Flags().StringVar(&r.Command, "run", "", "a shell `COMMAND` to run as root on each drained host; it goes into the run's record")
	return withRollingFlags(r, cmd)
}

func withRollingFlags(r *steps.Request, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&r.Pace.MaxUnavailable, "max-unavailable", "", "work on up to `N`, or N%, of the workers at once, all in one zone (default 1)")
	cmd.Flags().DurationVar(&r.Pace.Canary, "canary", 0, "do one worker first, and watch it for this long")
	return withSelector(r, withDrainFlags(&r.Drain, cmd))
}

// withArgument runs a request that takes one, which the wizard asks for if it is missing.
func (a *app) withArgument(r *steps.Request, into *string) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 {
			*into = args[0]
		}
		return a.operate(cmd.Context(), *r)
	}
}

func (a *app) onNodes(r *steps.Request) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, names []string) error {
		r.Names = names
		return a.operate(cmd.Context(), *r)
	}
}

func withSelector(r *steps.Request, cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVarP(&r.Selector, "selector", "l", "", "choose the nodes by this label `SELECTOR`")
	return cmd
}

// withDrainFlags gives a command the flags of kubectl drain.
func withDrainFlags(o *steps.DrainOptions, cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.BoolVar(&o.Force, "force", false, "evict pods that no controller will replace")
	flags.BoolVar(&o.DeleteEmptyDirData, "delete-emptydir-data", false, "evict pods whose emptyDir data will be lost")
	flags.BoolVar(&o.DisableEviction, "disable-eviction", false, "delete pods, whatever their budgets say")
	flags.DurationVar(&o.DeleteAfter, "delete-after", 0, "delete a pod whose eviction has been refused for this long (default never)")
	flags.StringVar(&o.PodSelector, "pod-selector", "", "evict only the pods with this label `SELECTOR`")
	flags.DurationVar(&o.Timeout, "timeout", 0,
		"give up on a node's drain after this long (default, and for 0, timeouts.drain)")
	flags.IntVar(&o.SkipWaitForDelete, "skip-wait-for-delete-timeout", 0, "do not wait for pods that have been terminating for this many `SECONDS`")
	flags.Int64Var(&o.ChunkSize, "chunk-size", 0, "list `N` pods at a time (default 500)")
	ignoreDaemonSets := flags.Bool("ignore-daemonsets", true, "leave the pods of DaemonSets where they are")
	grace := flags.Int("grace-period", -1, "give each pod this many `SECONDS` to stop; negative leaves it to the pod")
	cmd.PreRun = func(*cobra.Command, []string) {
		o.RefuseDaemonSets = !*ignoreDaemonSets
		if *grace >= 0 {
			o.GracePeriod = grace
		}
	}
	return cmd
}
