package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kwiz/engine/live"
)

// permit is what a session may do with a command.
type permit struct {
	viewers bool   // may too
	flags   string // besides commonFlags
}

const (
	commonFlags  = "help json yes dry-run ticket allow"
	drainFlags   = " force delete-emptydir-data disable-eviction delete-after pod-selector timeout skip-wait-for-delete-timeout chunk-size ignore-daemonsets grace-period"
	rollingFlags = " selector max-unavailable canary" + drainFlags
)

// permits is all that is open to sessions. A command or a flag that is not here is
// closed. None may be added that names a program, trusts a host, or names a file
// other than a snapshot, which steps keeps to the server's folder.
var permits = map[string]permit{
	"kwiz":               {viewers: true},
	"kwiz help":          {viewers: true},
	"kwiz version":       {viewers: true},
	"kwiz hosts":         {viewers: true},
	"kwiz status":        {viewers: true},
	"kwiz check":         {viewers: true},
	"kwiz attach":        {viewers: true},
	"kwiz history":       {viewers: true, flags: "cluster operator result since until limit"},
	"kwiz replay":        {viewers: true},
	"kwiz export":        {viewers: true, flags: "format"},
	"kwiz node":          {},
	"kwiz node add":      {flags: "address role"},
	"kwiz node remove":   {flags: "dead endpoint" + drainFlags},
	"kwiz node replace":  {flags: "address dead endpoint" + drainFlags},
	"kwiz node reboot":   {flags: rollingFlags},
	"kwiz etcd":          {},
	"kwiz etcd snapshot": {},
	"kwiz etcd restore":  {},
	"kwiz etcd upgrade":  {},
	"kwiz etcd defrag":   {},
	"kwiz certs":         {viewers: true},
	"kwiz certs status":  {viewers: true},
	"kwiz certs renew":   {},
	"kwiz certs add-san": {},
	"kwiz drain":         {flags: "selector" + drainFlags},
	"kwiz uncordon":      {flags: "selector"},
	"kwiz upgrade":       {flags: "nodes via" + rollingFlags},
	"kwiz create":        {flags: "version etcd-version endpoint pod-subnet service-subnet audit encrypt-secrets"},
	"kwiz resume":        {flags: "abort"},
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
		parent := cmd.Parent()
		parent.RemoveCommand(cmd)
		parent.AddCommand(&cobra.Command{
			Use: cmd.Name(), Hidden: true, DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error { return err },
		})
		return
	}
	open := strings.Fields(commonFlags + " " + permits[cmd.CommandPath()].flags)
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
	switch p, open := permits[cmd.CommandPath()]; {
	case !open:
		return fmt.Errorf("%s is %w", cmd.Name(), errClosed)
	case v.ViewOnly && !p.viewers:
		return fmt.Errorf("%s needs an operator's key; a viewer can change nothing", cmd.Name())
	}
	return nil
}

// closedFlag takes no value.
type closedFlag struct{ pflag.Value }

func (closedFlag) Set(string) error { return errClosed }
