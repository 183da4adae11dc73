package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"kwiz/testdata/lab"
	"kwiz/testdata/lab/runbook"
)

// operation is one job, as kwiz and the runbook do it.
type operation struct {
	name     string
	rounds   int
	kwiz     []string
	input    func() string // the content of a file, whose path is kwiz's last argument
	runbook  func(context.Context, *lab.Lab) error
	joined   []lab.Host // the spares that are in the cluster beforehand
	spare    lab.Host   // the spare that it touches
	movesWeb bool       // web must be spread evenly beforehand
	plainWeb bool       // web has neither a readinessProbe nor a preStop hook
	oneWay   bool       // the lab cannot be used again
	bare     bool       // it starts from hosts without a cluster, so there is nothing to probe
}

var operations = []operation{
	add("add-worker", "w4", 3),
	add("add-control-plane", "cp4", 3),
	{
		name: "drain", rounds: 3, movesWeb: true,
		kwiz:    []string{"drain", "w1"},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Drain(ctx, l, "w1") },
	},
	{
		name: "drain-plain", rounds: 3, movesWeb: true, plainWeb: true,
		kwiz:    []string{"drain", "w1"},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Drain(ctx, l, "w1") },
	},
	remove("remove-worker", "w4", 3),
	remove("remove-control-plane", "cp4", 3),
	{
		name: "api-server-flag", rounds: 3,
		kwiz: []string{"config", "apply", "-f"},
		input: func() string {
			return fmt.Sprintf("kind: ClusterConfiguration\napiServer: {extraArgs: [{name: %s, value: %q}]}\n", flag, newValue())
		},
		runbook: func(ctx context.Context, l *lab.Lab) error {
			return runbook.SetAPIServerFlag(ctx, l, layout.ControlPlanes, flag, newValue())
		},
	},
	{
		name: "upgrade", rounds: 3, movesWeb: true, oneWay: true,
		kwiz:    []string{"upgrade", lab.NewVersion},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Upgrade(ctx, l, lab.NewVersion) },
	},
	{
		name: "create", rounds: 1, bare: true, oneWay: true,
		kwiz:    []string{"create", "--version", lab.OldVersion},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Create(ctx, l, lab.Bare, lab.OldVersion) },
	},
}

const flag = "audit-log-maxage"

// newValue is one that the flag has not had in this lab.
func newValue() string { return strconv.FormatInt(time.Now().Unix()%100_000, 10) }

func add(name string, h lab.Host, rounds int) operation {
	return operation{
		name: name, rounds: rounds, spare: h,
		kwiz:    []string{"node", "add", string(h), "--address", h.Address(), "--role", h.Role()},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Add(ctx, l, h) },
	}
}

func remove(name string, h lab.Host, rounds int) operation {
	return operation{
		name: name, rounds: rounds, spare: h, joined: []lab.Host{h},
		kwiz:    []string{"node", "remove", string(h)},
		runbook: func(ctx context.Context, l *lab.Lab) error { return runbook.Remove(ctx, l, h) },
	}
}

// choose returns the named operations, or all if none is named, and whether to time kwiz's start.
func choose(names []string) (chosen []operation, startup bool, err error) {
	known := []string{startupName}
	for _, other := range others {
		known = append(known, other.name)
	}
	for _, op := range operations {
		known = append(known, op.name)
		if len(names) == 0 || slices.Contains(names, op.name) {
			chosen = append(chosen, op)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, false, fmt.Errorf("no operation %q: choose among %s", name, strings.Join(known, ", "))
		}
	}
	return chosen, len(names) == 0 || slices.Contains(names, startupName), nil
}
