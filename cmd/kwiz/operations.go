package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/steps/op"
)

// groups has the help of the commands that only hold others, such as kwiz node.
var groups = map[string]struct{ short, example string }{
	"node":   {"Add, remove, replace or reboot nodes", "  kwiz node add w4 --address 192.0.2.24"},
	"etcd":   {"Save, restore, upgrade or defragment etcd", "  kwiz etcd snapshot prod.db"},
	"backup": {"Create or verify a backup of the whole cluster", "  kwiz backup create prod.tar --plaintext"},
	"config": {"Show, compare or change the cluster's configuration", "  kwiz config diff"},
	"certs":  {"Show or renew certificates, or add SANs", "  kwiz certs status"},
}

// addCommand puts a command below its group, which it makes if need be. Without a group, it goes below parent.
func addCommand(parent *cobra.Command, group string, cmd *cobra.Command) {
	if group == "" {
		parent.AddCommand(cmd)
		return
	}
	holder := subcommand(parent, group)
	if holder == nil {
		holder = &cobra.Command{
			Use: group, Args: cobra.NoArgs, Annotations: map[string]string{},
			Short: cmp.Or(groups[group].short, cmd.Short), Example: cmp.Or(groups[group].example, cmd.Example),
			RunE: func(cmd *cobra.Command, _ []string) error {
				names := strings.Fields(cmd.Annotations["commands"])
				choice := strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
				return fmt.Errorf("choose a subcommand: %s %s", group, strings.TrimPrefix(choice, " or "))
			},
		}
		parent.AddCommand(holder)
	}
	holder.Annotations["commands"] += " " + cmd.Name() // cobra keeps them only in the alphabet's order
	holder.AddCommand(cmd)
}

// addOperation makes an operation's command, with its flags, its completion and its permit for sessions.
func (a *app) addOperation(parent *cobra.Command, operation op.Operation) {
	r := operation.New()
	info, words := r.Info(), strings.Fields(r.Name())
	cmd := &cobra.Command{
		Use: words[len(words)-1], Short: info.Short, Long: info.Long, Example: info.Example,
		Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := r.SetArgs(args); err != nil {
				return err
			}
			a.bare = info.Bootstraps
			if output, isMissing := a.outputOf(r); isMissing {
				return a.printKubeconfig(cmd.Context(), r, output)
			}
			if r.Text(op.NewBackup) == op.Stdout && !a.remote {
				return a.streamBackup(cmd.Context(), r)
			}
			return a.operate(cmd.Context(), r)
		},
	}
	var open []string
	for _, p := range r.Params() {
		if p.Arg != "" {
			cmd.Use += " " + p.Arg
			cmd.Args, cmd.ValidArgsFunction = cobra.MaximumNArgs(strings.Count(cmd.Use, " ")), a.completion(p.Kind)
			if p.IsList() {
				cmd.Args = nil
			}
			continue
		}
		p.AddTo(cmd.Flags())
		if !p.Kind.IsLocalFile() && p.Kind != op.CopiedFiles && !a.remote {
			_ = cmd.RegisterFlagCompletionFunc(p.Flag, a.completion(p.Kind)) // it is there, and has none yet
		}
		if p.Session {
			open = append(open, p.Flag)
		}
	}
	if info.Sessions {
		permit(cmd, operators, open...)
	}
	addCommand(parent, strings.Join(words[:len(words)-1], " "), cmd)
}
