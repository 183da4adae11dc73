package main

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// mayBeEmpty annotates a flag whose empty value is harmless, such as --allow.
// The annotation lists the commands on which an empty value is refused all the same.
const mayBeEmpty = "may-be-empty"

var (
	// Documents and chats turn -- into a dash.
	flagLike = regexp.MustCompile(`^\s*\p{Pd}.`)
	negative = regexp.MustCompile(`^-[0-9]`)
	boolLike = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|0|1)$`)
)

// beStrict makes every command of a tree refuse what an unset variable or a slip of the hand leaves on a command
// line. Left to cobra, an empty value is no value, the last of two wins, and a flag is taken for another's value.
func (a *app) beStrict(cmd *cobra.Command) {
	check := func(cmd *cobra.Command, args []string) error {
		return cmp.Or(checkFlags(cmd, flagUses(cmd, a.words)), checkArguments(cmd, args))
	}
	switch run := cmd.RunE; {
	case cmd.Args != nil: // first, since a lost value also upsets the count of arguments
		cmd.Args = cobra.MatchAll(check, cmd.Args)
	case run != nil: // giving it Args would turn off cobra's suggestions for an unknown command
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := check(cmd, args); err != nil {
				return err
			}
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		a.beStrict(sub)
	}
}

func checkFlags(cmd *cobra.Command, uses []flagUse) error {
	first := map[string]flagUse{}
	for _, use := range uses {
		if err := use.checkNeighbour(); err != nil {
			return err
		}
		if err := use.checkEmpty(cmd); err != nil {
			return err
		}
		if earlier, repeated := first[use.Name]; !repeated {
			first[use.Name] = use
		} else if !use.isList() && !use.agreesWith(earlier) {
			return fmt.Errorf("--%s is given twice, with different values; it takes one value", use.Name)
		}
	}
	return nil
}

// checkNeighbour refuses a flag that took the next word in place of a lost value, and a boolean flag followed by one.
func (u flagUse) checkNeighbour() error {
	switch {
	case u.joined:
	case u.NoOptDefVal != "":
		if boolLike.MatchString(u.next) {
			return fmt.Errorf("--%s does not take the next word, %q; write --%[1]s=true or --%[1]s=false",
				u.Name, u.next)
		}
	case flagLike.MatchString(u.value) && !negative.MatchString(u.value):
		return u.lacksValue("looks like a flag")
	case subcommand(u.after, u.value) != nil: // kwiz --ticket $UNSET demo drain w1 would drain a real node
		return u.lacksValue("is a command")
	}
	return nil
}

// lacksValue quotes no more than a flag's name: what follows an = may be a secret.
func (u flagUse) lacksValue(why string) error {
	word, _, _ := strings.Cut(u.value, "=")
	return fmt.Errorf("--%s needs a value, but %q %s; if that is the value, write --%[1]s=VALUE", u.Name, word, why)
}

func (u flagUse) checkEmpty(cmd *cobra.Command) error {
	if isBlank(u.value) {
		if except, may := u.Annotations[mayBeEmpty]; may && !slices.Contains(except, cmd.Name()) {
			return nil
		}
		return fmt.Errorf("--%s is empty; give it a value, or leave it out", u.Name)
	}
	list, isList := u.Value.(pflag.SliceValue)
	if !isList {
		return nil
	}
	if slices.ContainsFunc(list.GetSlice(), isBlank) {
		return fmt.Errorf("--%s has an empty item", u.Name)
	}
	if !strings.Contains(strings.TrimSpace(u.value), "\n") { // pflag reads only the first
		return nil
	}
	if splitsAtCommas(u.Flag) {
		return fmt.Errorf("--%s has several lines; put commas between its items", u.Name)
	}
	return fmt.Errorf("--%s has several lines; repeat the flag for each line", u.Name)
}

// splitsAtCommas is false for a list whose items may hold commas, as the comment of an SSH key does.
func splitsAtCommas(flag *pflag.Flag) bool { return flag.Value.Type() == "stringSlice" }

func (u flagUse) isList() bool {
	_, is := u.Value.(pflag.SliceValue)
	return is
}

func (u flagUse) agreesWith(other flagUse) bool {
	if u.Value.Type() != "bool" {
		return u.value == other.value
	}
	mine, _ := strconv.ParseBool(u.value) // pflag has accepted both
	theirs, _ := strconv.ParseBool(other.value)
	return mine == theirs
}

func checkArguments(cmd *cobra.Command, args []string) error {
	for i, arg := range args {
		switch {
		case isBlank(arg):
			return fmt.Errorf("argument %d is empty; usage: %s", i+1, cmd.UseLine())
		case flagLike.MatchString(arg):
			word, _, _ := strings.Cut(arg, "=")
			return fmt.Errorf("the argument %q looks like a flag; flags begin with two hyphens, and go before --", word)
		case cmd.HasSubCommands(): // cobra does not look behind --
			return fmt.Errorf("unknown command %q for %q", arg, cmd.CommandPath())
		}
	}
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
