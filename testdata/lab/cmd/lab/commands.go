package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/bench"
	"kwiz/testdata/lab/probe"
	"kwiz/testdata/lab/runbook"
	"kwiz/testdata/lab/scenarios"
)

type command struct {
	name, args, about string
	minArgs, maxArgs  int
	needsLab          bool
	run               func(ctx context.Context, l *lab.Lab, args []string) error
}

func commands() []command {
	const many = math.MaxInt
	return []command{
		{"build", "[LAYOUT [FROM [TO]]]", "fetch and build what hosts boot from; cached", 0, 3, false, build},
		{"up", "[LAYOUT [FROM [TO]]]", "by default ha: 3 control planes, 3 workers, and the spare hosts cp4 and w4", 0, 3, false, up},
		{"run", "CMD...", "run a command where the hosts can be reached", 1, many, true, run},
		{"ssh", "HOST [CMD...]", "log in to a host", 1, many, true, ssh},
		{"kubectl", "ARGS...", "kubectl as the cluster's admin", 0, many, true, kubectl},
		{"web", "", "deploy the workload web: 12 replicas behind a budget", 0, 0, true, web},
		{"probe", "CMD...", "like run, and report the outages that it caused", 1, many, true, runProbed},
		{"runbook", "OPERATION ARG", "by stock tools: add, drain or remove HOST; upgrade or create VERSION", 2, 2, true, byHand},
		{"off", "HOST", "cut a host's power", 1, 1, true, off},
		{"wipe", "HOST", "reboot a host with a new, bare disk", 1, 1, true, wipe},
		{"down", "", "remove the lab", 0, 0, false, down},
		{"scenarios", "[NAME...]", "test $KWIZ_BIN: by default, with all that it has not passed yet", 0, many, false, runScenarios},
		{"bench", "[OPERATION...]", "time $KWIZ_BIN beside the runbook, in a lab of its own", 0, many, false, benchmark},
	}
}

func help() string {
	var text strings.Builder
	for _, c := range commands() {
		fmt.Fprintf(&text, "  lab %-27s %s\n", c.name+" "+c.args, c.about)
	}
	return text.String()
}

// parseLayout reads a layout's name, the release to start at and the last one to have. Each may be left out.
func parseLayout(args []string) (lab.Layout, error) {
	args = append(args, "", "", "")
	layout, err := lab.ParseLayout(cmp.Or(args[0], "ha"))
	return layout.Between(cmp.Or(args[1], layout.From), cmp.Or(args[2], layout.To)), err
}

func build(ctx context.Context, l *lab.Lab, args []string) error {
	layout, err := parseLayout(args)
	if err != nil {
		return err
	}
	return l.Build(ctx, layout)
}

func down(_ context.Context, l *lab.Lab, _ []string) error { return l.Down() }

func web(ctx context.Context, l *lab.Lab, _ []string) error { return l.DeployWeb(ctx) }

func benchmark(ctx context.Context, _ *lab.Lab, names []string) error {
	return bench.Run(ctx, os.Stdout, names)
}

func runScenarios(ctx context.Context, l *lab.Lab, names []string) error {
	kwiz, err := lab.FindKwiz()
	if err != nil {
		return err
	}
	return scenarios.Run(ctx, l.ScenariosDir(), kwiz, names)
}

const welcome = `
The lab is up, with %v. Its kwiz.yaml is %s, which "run" tells kwiz of.

  %[3]s run ./kwiz
  %[3]s run ./kwiz node add w4 --address %[4]s
  %[3]s kubectl get nodes

Its commands:
%[5]s`

func up(ctx context.Context, l *lab.Lab, args []string) error {
	layout, err := parseLayout(args)
	if err != nil {
		return err
	}
	if err := l.Up(ctx, layout); err != nil {
		return err
	}
	self := os.Args[0]
	if strings.Contains(self, "go-build") { // go run's copy may be gone in a moment
		self = "go run ./cmd/lab"
	}
	fmt.Printf(welcome, layout.Members(), l.Config(), self, lab.Host("w4").Address(), help())
	return nil
}

func run(ctx context.Context, l *lab.Lab, args []string) error {
	return become(l.Command(ctx, args[0], args[1:]...))
}

func ssh(ctx context.Context, l *lab.Lab, args []string) error {
	return onHost(args[0], func(h lab.Host) error { return become(l.SSHCommand(ctx, h, args[1:]...)) })
}

func kubectl(ctx context.Context, l *lab.Lab, args []string) error {
	return become(l.KubectlCommand(ctx, args...))
}

func off(ctx context.Context, l *lab.Lab, args []string) error {
	return onHost(args[0], func(h lab.Host) error { return l.Off(ctx, h) })
}

func wipe(ctx context.Context, l *lab.Lab, args []string) error {
	return onHost(args[0], func(h lab.Host) error { return l.Wipe(ctx, h) })
}

func runProbed(ctx context.Context, l *lab.Lab, args []string) error {
	nodes, err := l.Nodes(ctx)
	if err != nil {
		return err
	}
	servers := slices.DeleteFunc(slices.Clone(lab.HA.ControlPlanes), func(h lab.Host) bool { return !nodes[h].Ready })
	ctx = context.WithoutCancel(ctx) // Ctrl-C is the command's to handle
	cmd := l.Command(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	report, err := probe.During(ctx, l, servers, cmd.Run)
	fmt.Fprintln(os.Stderr, report)
	return err
}

func byHand(ctx context.Context, l *lab.Lab, args []string) error {
	if args[0] == "upgrade" {
		return runbook.Upgrade(ctx, l, args[1])
	}
	if args[0] == "create" {
		return runbook.Create(ctx, l, lab.Bare, args[1])
	}
	operation, ok := map[string]func(context.Context, *lab.Lab, lab.Host) error{
		"add": runbook.Add, "drain": runbook.Drain, "remove": runbook.Remove,
	}[args[0]]
	if !ok {
		return errUsage
	}
	return onHost(args[1], func(h lab.Host) error { return operation(ctx, l, h) })
}

func onHost(name string, do func(lab.Host) error) error {
	h, err := lab.ParseHost(name)
	if err != nil {
		return err
	}
	return do(h)
}

// become replaces this process with cmd, which so gets the terminal and the signals, and gives the exit status.
func become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
