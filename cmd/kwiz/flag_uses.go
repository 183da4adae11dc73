package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagUse is one occurrence of a flag on the command line. pflag keeps only the outcome of them all.
type flagUse struct {
	*pflag.Flag
	value  string
	joined bool           // the value is in the flag's own word, as in --flag=value
	next   string         // the word after a flag that takes no value
	after  *cobra.Command // the last command that was named before it
}

// flagUses reads the words again, as pflag has read them for cmd.
func flagUses(cmd *cobra.Command, words []string) (uses []flagUse) {
	named := cmd.Root()
	for len(words) > 0 && words[0] != "--" {
		word := words[0]
		words = words[1:]
		if sub := subcommand(named, word); sub != nil {
			named = sub
		}
		for _, use := range flagsInWord(cmd.Flags(), word) {
			use.after = named
			switch {
			case use.joined:
			case use.NoOptDefVal != "":
				use.value = use.NoOptDefVal
				if len(words) > 0 {
					use.next = words[0]
				}
			case len(words) > 0:
				use.value, words = words[0], words[1:]
			}
			uses = append(uses, use)
		}
	}
	return uses
}

// flagsInWord finds none in an argument, and may find several in a word such as -yl.
func flagsInWord(flags *pflag.FlagSet, word string) (uses []flagUse) {
	if long, isLong := strings.CutPrefix(word, "--"); isLong {
		name, value, joined := strings.Cut(long, "=")
		if flag := flags.Lookup(name); flag != nil {
			uses = append(uses, flagUse{Flag: flag, value: value, joined: joined})
		}
		return uses
	}
	if !strings.HasPrefix(word, "-") {
		return nil
	}
	for i := 1; i < len(word); i++ {
		flag, rest := flags.ShorthandLookup(word[i:i+1]), word[i+1:]
		if flag == nil {
			break
		}
		if rest != "" && (flag.NoOptDefVal == "" || rest[0] == '=') {
			return append(uses, flagUse{Flag: flag, value: strings.TrimPrefix(rest, "="), joined: true})
		}
		uses = append(uses, flagUse{Flag: flag})
	}
	return uses
}

// subcommand is nil if cmd has none of that name.
func subcommand(cmd *cobra.Command, name string) *cobra.Command {
	subs := cmd.Commands()
	if i := slices.IndexFunc(subs, func(sub *cobra.Command) bool { return sub.Name() == name }); i >= 0 {
		return subs[i]
	}
	return nil
}
