package main

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errRan = errors.New("the command ran")

// everyCommand lists a command and all below it.
func everyCommand(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		all = append(all, everyCommand(sub)...)
	}
	return all
}

// tryLine gives errRan for a command line that gets as far as its command, whose work is left out.
func tryLine(words ...string) error {
	a := new(app)
	root := a.commands()
	a.words = words
	for _, cmd := range everyCommand(root) {
		cmd.RunE = func(*cobra.Command, []string) error { return errRan }
	}
	a.beStrict(root)
	root.SetArgs(append([]string{}, words...))
	root.SetOut(io.Discard)
	return root.Execute()
}

// lineOf is a short command line that cmd accepts.
func lineOf(cmd *cobra.Command) []string {
	words := strings.Fields(cmd.CommandPath())[1:]
	if cmd.ValidateArgs(nil) != nil {
		words = append(words, "x")
	}
	return words
}

// twoValues are different values that a flag accepts.
func twoValues(flag *pflag.Flag) (string, string) {
	switch flag.Value.Type() {
	case "bool":
		return "true", "false"
	case "duration", "time":
		return "1h", "2h"
	}
	return "1", "2"
}

func TestEveryFlagRefusesSlips(t *testing.T) {
	t.Parallel()
	for _, cmd := range everyCommand(new(app).commands()) {
		cmd.InheritedFlags() // merges them into Flags
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			name := "--" + flag.Name
			one, other := twoValues(flag)
			good := [][]string{{name + "=" + one, name + "=" + one}}
			var bad [][]string
			empty := [][]string{{name + "="}}
			repeated := []string{name + "=" + one, name + "=" + other}
			if flag.NoOptDefVal == "" {
				empty = append(empty, []string{name, " "})
				bad = append(bad, []string{name, "--dry-run"})
			} else if cmd.HasParent() { // the root takes the word for a command
				bad = append(bad, []string{name, "false"})
			}
			if flag.Name == "allow" || flag.Name == "ticket" && cmd.Name() != "history" {
				good = append(good, empty[0])
			} else {
				bad = append(bad, empty...)
			}
			if _, isList := flag.Value.(pflag.SliceValue); isList {
				good = append(good, repeated)
				bad = append(bad, []string{name, "a\nb"})
			} else {
				bad = append(bad, repeated)
			}
			if splitsAtCommas(flag) {
				bad = append(bad, []string{name, ","}, []string{name, "a,,b"})
			}

			for _, words := range good {
				if err := tryLine(append(lineOf(cmd), words...)...); !errors.Is(err, errRan) {
					t.Errorf("%s %q: %v", cmd.CommandPath(), words, err)
				}
			}
			for _, words := range bad {
				if err := tryLine(append(lineOf(cmd), words...)...); err == nil || !strings.Contains(err.Error(), name) {
					t.Errorf("%s %q: got %v, want an error that names the flag", cmd.CommandPath(), words, err)
				}
			}
		})
	}
}

// The tree is as it ships, so this also finds a command that goes around beStrict.
func TestEveryCommandRefusesAnEmptyArgument(t *testing.T) {
	for _, cmd := range everyCommand(new(app).commands()) {
		err := cmd.ValidateArgs([]string{" "})
		if err == nil && cmd.RunE != nil {
			err = cmd.RunE(cmd, []string{" "})
		}
		if err == nil || !strings.Contains(err.Error(), "argument 1 is empty") {
			t.Errorf("%s: got %v", cmd.CommandPath(), err)
		}
	}
}

func TestLostAndStrayWords(t *testing.T) {
	for line, want := range map[string]string{
		"drain w1 --grace-period -1":            errRan.Error(),
		"export last -o -":                      errRan.Error(),
		"drain w1 --ticket=--dry-run":           errRan.Error(),
		"drain w1 -y --yes --yes=1":             errRan.Error(),
		"drain -yl a=b --selector=a=b":          errRan.Error(),
		"drain w1 --ticket demo":                errRan.Error(),
		"drain --yes -- no":                     errRan.Error(),
		"--ticket=demo drain w1":                errRan.Error(),
		"upgrade 1.34.3 --nodes --ticket T1":    "--nodes needs a value",
		"drain w1 --ticket -y":                  "looks like a flag",
		"drain w1 --ticket --":                  "looks like a flag",
		"drain w1 --ticket —dry-run":            "looks like a flag",
		"drain -yl --dry-run":                   "looks like a flag",
		"etcd snapshot --yes -- --dry-run":      "looks like a flag",
		"--ticket demo drain w1":                `"demo" is a command`,
		"--state-dir etcd upgrade 3.6.5":        `"etcd" is a command`,
		"drain -la=b -yl=a=c":                   "--selector is given twice",
		"--dry-run drain w1 --dry-run=false":    "--dry-run is given twice",
		"-c a.yaml demo status --config b.yaml": "--config is given twice",
		"hosts -c=":                             "--config is empty",
		"certs add-san a.example -y no":         "--yes does not take the next word",
		"-- drain w1":                           `unknown command "drain"`,
	} {
		if err := tryLine(strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for _, given := range []string{"2222", ":2222", "[]:2222"} {
		if got, err := listenAddress(given); got != "127.0.0.1:2222" || err != nil {
			t.Errorf("%s: got %s, %v", given, got, err)
		}
	}
}

func TestASuggestedCommandIsAccepted(t *testing.T) {
	r := request(t, "node reboot", "w1", "--run", " -x")
	r.Ticket = "--dry-run"
	if err := tryLine(r.Args()...); !errors.Is(err, errRan) {
		t.Errorf("%q: %v", r.Args(), err)
	}
	a := new(app)
	a.commands()
	a.configPath, a.stateDir = "demo", "-state"
	if words := slices.Concat(a.invocation(false)[1:], []string{"status"}); !errors.Is(tryLine(words...), errRan) {
		t.Errorf("%q: %v", words, tryLine(words...))
	}
}
