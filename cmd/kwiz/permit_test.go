package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"kwiz/engine/live"
	"kwiz/steps"
)

func TestWhatIsAddedLaterIsClosedToSessions(t *testing.T) {
	for _, line := range []string{"reboot w1", "drain w1 --run id", "drain -r id w1", "hosts --later=file", "hosts -i file", "init --from host"} {
		root := new(app).commands()
		root.PersistentFlags().String("later", "", "")
		root.AddCommand(&cobra.Command{Use: "reboot", Run: func(*cobra.Command, []string) { t.Error("reboot ran") }})
		drain, _, err := root.Find([]string{"drain"})
		must(t, err)
		drain.Flags().StringP("run", "r", "", "")

		root.SetArgs(strings.Fields(line))
		root.SetOut(io.Discard)
		if err := confine(root, live.User{Name: "ops"}).Execute(); !errors.Is(err, errClosed) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

// available has, for each command, whether a session may run it, and which of its own flags are open and closed.
func available(user live.User) map[string]string {
	commands := map[string]string{}
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		if cmd.DisableFlagParsing { // only the stand-in for a closed command has this
			commands[cmd.CommandPath()] = "closed"
			return
		}
		var open, closed []string
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if _, isClosed := flag.Value.(closedFlag); isClosed {
				closed = append(closed, flag.Name)
			} else {
				open = append(open, flag.Name)
			}
		})
		commands[cmd.CommandPath()] = opened(strings.Join(open, " "), strings.Join(closed, " "))
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	root := (&app{remote: true}).commands()
	root.InitDefaultHelpCmd()
	visit(confine(root, user))
	return commands
}

func opened(openFlags, closedFlags string) string {
	sorted := func(flags string) []string { return slices.Sorted(slices.Values(strings.Fields(flags))) }
	return fmt.Sprint("open, with the flags ", sorted(openFlags), " and without ", sorted(closedFlags))
}

// The lists hold what scripts rely on. An operation that they lack is open only to operators, and only
// as far as its descriptor says. Any other command must be closed.
func TestWhatSessionsMayUse(t *testing.T) {
	const (
		drain = " force delete-emptydir-data disable-eviction delete-after pod-selector timeout" +
			" skip-wait-for-delete-timeout chunk-size ignore-daemonsets grace-period wait-for-jobs surge"
		rolling = " selector max-unavailable canary" + drain
	)
	forViewers := map[string]string{
		"kwiz":              opened("json yes dry-run ticket allow", "config inventory state-dir accept-new-host-keys"),
		"kwiz help":         opened("", ""),
		"kwiz version":      opened("", ""),
		"kwiz hosts":        opened("", ""),
		"kwiz status":       opened("", ""),
		"kwiz check":        opened("", ""),
		"kwiz attach":       opened("", ""),
		"kwiz history":      opened("cluster operator result since until limit", ""),
		"kwiz replay":       opened("", ""),
		"kwiz export":       opened("format", "output"),
		"kwiz certs":        opened("", ""),
		"kwiz certs status": opened("", ""),
		"kwiz config":       opened("", ""),
		"kwiz config diff":  opened("", "filename"),
	}
	forOperators := map[string]string{
		"kwiz node":          opened("", ""),
		"kwiz node logs":     opened("follow tail", ""),
		"kwiz node add":      opened("address role", ""),
		"kwiz node remove":   opened("dead endpoint"+drain, ""),
		"kwiz node replace":  opened("address dead endpoint"+drain, ""),
		"kwiz node reboot":   opened("all if-needed run"+rolling, ""),
		"kwiz etcd":          opened("", ""),
		"kwiz endpoint":      opened("", ""),
		"kwiz etcd snapshot": opened("", ""),
		"kwiz etcd restore":  opened("", "identity"),
		"kwiz backup":        opened("", ""),
		"kwiz etcd upgrade":  opened("", ""),
		"kwiz etcd defrag":   opened("", ""),
		"kwiz certs renew":   opened("", ""),
		"kwiz certs add-san": opened("", ""),
		"kwiz drain":         opened("selector"+drain, ""),
		"kwiz uncordon":      opened("selector", ""),
		"kwiz upgrade":       opened("nodes via containerd"+rolling, ""),
		"kwiz resume":        opened("abort", "run"),
		"kwiz create": opened("version etcd-version endpoint pod-subnet service-subnet audit encrypt-secrets",
			"audit-policy network kubeconfig"),
	}
	for _, operation := range steps.Operations {
		r := operation.New()
		if command := "kwiz " + r.Name(); r.Info().Sessions && forOperators[command] == "" {
			flags := map[bool]string{}
			for _, p := range r.Params() {
				flags[p.Session] += " " + p.Flag
			}
			forOperators[command] = opened(flags[true], flags[false])
		}
	}
	maps.Copy(forOperators, forViewers)

	for user, want := range map[live.User]map[string]string{
		{Name: "a viewer", ViewOnly: true}: forViewers,
		{Name: "an operator"}:              forOperators,
	} {
		got := available(user)
		commands := slices.AppendSeq(slices.Collect(maps.Keys(want)), maps.Keys(got))
		slices.Sort(commands)
		for _, command := range slices.Compact(commands) {
			if got, want := cmp.Or(got[command], "closed"), cmp.Or(want[command], "closed"); got != want {
				t.Errorf("to %s, %s is\n%s; want\n%s", user.Name, command, got, want)
			}
		}
	}
}
