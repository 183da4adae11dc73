package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"kwiz/engine/event"
	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/steps/op"
)

// choices lists what a word may be, each with an optional description after a tab. It connects to nothing.
type choices func() []string

// completion completes an operation's argument or flag by what it names.
func (a *app) completion(kind op.Kind) cobra.CompletionFunc {
	switch {
	case kind.NamesHosts():
		return offer(a.hostNames)
	case kind.IsSnapshot():
		return nil // the shell's own, of files
	case kind == op.Run:
		return a.offerRun(false)
	case kind == op.Roles:
		return offer(func() []string {
			return []string{string(config.Worker), string(config.ControlPlane), string(config.Etcd)}
		})
	}
	return cobra.NoFileCompletions
}

// addCompletions completes the other commands, by the words in their usage and by their flags' names.
func (a *app) addCompletions(cmd *cobra.Command) {
	switch _, words, _ := strings.Cut(cmd.Use, " "); {
	case cmd.ValidArgsFunction != nil || words == "FILE":
	case words == "[HOST...]":
		cmd.ValidArgsFunction = offer(a.hostNames)
	case strings.Contains(words, "RUN"):
		cmd.ValidArgsFunction = a.offerRun(strings.Contains(words, "FILE"))
	default:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	}
	for flag, from := range map[string]choices{
		"allow":  steps.Allowable,
		"result": func() []string { return runStates },
		"format": func() []string { return slices.Sorted(maps.Keys(exportFormats)) },
	} {
		if cmd.LocalFlags().Lookup(flag) != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag, offer(from)) // it is there, and has none yet
		}
	}
	for _, sub := range cmd.Commands() {
		a.addCompletions(sub)
	}
}

// offer leaves out what has been given already, and completes the last of a list with commas.
func offer(from choices) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		before := typed[:strings.LastIndexByte(typed, ',')+1]
		given := slices.Concat(args, strings.Split(before, ","))
		for _, choice := range from() {
			word, _, _ := strings.Cut(choice, "\t")
			if strings.HasPrefix(before+word, typed) && !slices.Contains(given, word) {
				offers = append(offers, before+choice)
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func (a *app) offerRun(orFile bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		offers, directive := offer(a.runNames)(cmd, nil, typed)
		if len(offers) == 0 && orFile {
			directive = cobra.ShellCompDirectiveDefault
		}
		return offers, directive
	}
}

func (a *app) hostNames() (names []string) {
	if cfg, err := a.load(); err == nil {
		for _, h := range cfg.Hosts {
			names = append(names, h.Name+"\t"+h.Address)
		}
	}
	return names
}

// runNames has the latest first.
func (a *app) runNames() []string {
	runs, _ := a.recordedRuns()
	names := []string{"last"}
	for _, run := range slices.Backward(runs) {
		title := strings.Join(strings.Fields(event.Plain(run.Title)), " ")
		names = append(names, fmt.Sprintf("%s\t%s (%s)", run.Run, title, run.State()))
	}
	return names
}

// addCompletionCommand is cobra's, which would answer an unknown shell with its help, for a script to install.
func addCompletionCommand(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Short = "Print the shell completion script for commands, hosts, runs and findings"
	completion.Example = "  kwiz completion bash"
	completion.RunE = func(*cobra.Command, []string) error {
		return errors.New("name a shell: bash, zsh, fish or powershell")
	}
	for _, shell := range completion.Commands() {
		shell.Example = "  kwiz completion " + shell.Name()
	}
}
