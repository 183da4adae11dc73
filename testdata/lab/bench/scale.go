package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"strings"
	"syscall"
	"time"

	"kwiz/testdata/lab"
)

// trial is a command, whose arguments may differ from one run to the next.
type trial struct {
	name    string
	args    func(run int) string
	prepare func(context.Context, *lab.Lab) error
	undo    func(context.Context, *lab.Lab, string) error
	stepsOf bool // count only the time from the first event on, which leaves out the forecast
}

func always(args string) func(int) string { return func(int) string { return args } }

var trials = []trial{
	{name: "`status`", args: always("status")},
	{name: "the forecast for one node", args: always("drain n0 --dry-run")},
	{name: "the forecast for a tenth of the nodes", args: always("drain --selector pool=p0 --dry-run")},
	{name: "planning an upgrade", args: always("upgrade " + lab.NewVersion + " --dry-run --allow manifest-edited")},
	{
		name: "adding a worker", prepare: placeKubeProxy, undo: removeW4,
		args: always("node add w4 --address " + lab.Host("w4").Address() + " --yes"),
	},
	{
		name: "draining a worker, the forecast aside", stepsOf: true,
		args: func(run int) string { return fmt.Sprintf("drain n%d --grace-period 0 --yes --json", 10+10*run) },
	},
}

// placeKubeProxy does for w4 what the stopped DaemonSet controller would.
func placeKubeProxy(ctx context.Context, l *lab.Lab) error {
	const kubectl = "kubectl --kubeconfig=/etc/kubernetes/admin.conf --namespace=kube-system "
	_, err := l.SSH(ctx, "cp1", kubectl+`delete pod kube-proxy-w4 --force --ignore-not-found
		spec=$(`+kubectl+`get daemonset kube-proxy --output=jsonpath={.spec.template.spec})
		printf '{"apiVersion":"v1","kind":"Pod","metadata":{"name":"kube-proxy-w4"},"spec":{"nodeName":"w4",%s}' "${spec#?}" |
		`+kubectl+`create -f -`)
	return err
}

func removeW4(ctx context.Context, l *lab.Lab, kwiz string) error {
	return errors.Join(l.Command(ctx, kwiz, "node", "remove", "w4", "--force", "--yes").Run(), l.Wipe(ctx, "w4"))
}

// cost is the median time of three runs, and the most that any took of the rest.
type cost struct {
	took                   time.Duration
	megabytes, connections int64
}

func (c cost) String() string { return fmt.Sprintf("%.2f s, %d MB", c.took.Seconds(), c.megabytes) }

// startAtScale starts a real API server for objects that no controller looks after. Their hosts are doubles of w1.
func startAtScale(ctx context.Context) (_ *lab.Lab, doubles *lab.Doubles, _ error) {
	layout := lab.Layout{ControlPlanes: []lab.Host{"cp1"}, Workers: []lab.Host{"w1"}, Spares: []lab.Host{"w4"}}
	l, err := lab.Start(ctx, layout)
	if err != nil {
		return nil, nil, err
	}
	if _, err = l.SSH(ctx, "cp1", onlyWhatAJoinNeeds); err == nil {
		doubles, err = l.StartDoubles(ctx, "w1")
	}
	if err != nil {
		return nil, nil, errors.Join(err, l.Close())
	}
	return l, doubles, nil
}

func timeAtScale(ctx context.Context, kwiz string) (table string, err error) {
	l, doubles, err := startAtScale(ctx)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	const runs = 3
	costs, filled := make([][]cost, len(trials)), 0
	for round, size := range []int{100, 1000} {
		log.Printf("filling the API with %d nodes", size)
		if err := errors.Join(fill(ctx, l, filled, size, podsPerNode), doubles.List(filled, size)); err != nil {
			return "", err
		}
		filled = size
		for i, t := range trials {
			var c cost
			var times []time.Duration
			for run := range runs {
				before := doubles.Connections()
				took, megabytes, err := t.run(ctx, l, kwiz, round*runs+run)
				if err != nil {
					return "", err
				}
				times = append(times, took)
				c = cost{median(times), max(c.megabytes, megabytes), max(c.connections, doubles.Connections()-before)}
			}
			log.Printf("%s: %s, %d connections", t.name, c, c.connections)
			costs[i] = append(costs[i], c)
		}
	}
	table = "| | 100 nodes | 1,000 nodes | Time | Memory | Connections to them |\n|---|--:|--:|--:|--:|--:|\n"
	for i, c := range costs {
		table += fmt.Sprintf("| %s | %s | %s | %.1f× | %.1f× | %d |\n", trials[i].name, c[0], c[1],
			c[1].took.Seconds()/c[0].took.Seconds(), float64(c[1].megabytes)/float64(c[0].megabytes), c[1].connections)
	}
	return table, nil
}

func (t trial) run(ctx context.Context, l *lab.Lab, kwiz string, run int) (took time.Duration, megabytes int64, _ error) {
	if t.prepare != nil {
		if err := t.prepare(ctx, l); err != nil {
			return 0, 0, err
		}
	}
	cmd, began := l.Command(ctx, kwiz, strings.Fields(t.args(run))...), time.Now()
	out, err := cmd.CombinedOutput()
	ended := time.Now()
	if err != nil {
		return 0, 0, fmt.Errorf("kwiz %s: %w\n%s", t.args(run), err, out[max(0, len(out)-4000):])
	}
	if t.stepsOf {
		var first struct{ Time time.Time }
		err = json.NewDecoder(bytes.NewReader(out)).Decode(&first)
		began = first.Time
	}
	if t.undo != nil {
		err = t.undo(ctx, l, kwiz)
	}
	return ended.Sub(began), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10, err
}
