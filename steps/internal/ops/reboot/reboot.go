// Package reboot has kwiz node reboot.
package reboot

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/phase/rolling"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Options are those of kwiz node reboot.
type Options struct {
	op.Selection
	All      bool          `json:"all,omitempty"`
	IfNeeded bool          `json:"ifNeeded,omitempty"`
	Command  string        `json:"command,omitempty"` // shell, or the name of a command in the configuration
	Pace     rolling.Pace  `json:"pace,omitzero"`
	Drain    evict.Options `json:"drain,omitzero"`
}

// Facts is what was read for a reboot.
type Facts struct {
	Drain       *evict.Facts                // of the nodes that are left to do
	Inspections map[string]*host.Inspection // of those that have yet to reboot
	Unread      map[string]error
	Choice      Choice
}

// Reboot drains nodes, runs the operator's command on them, and reboots them.
var Reboot = &op.Spec[Options, Facts]{
	Info: op.Info{
		Name:  "node reboot",
		Short: "Drain nodes, optionally run a command on them, reboot and uncordon them",
		Example: "  kwiz node reboot w1 w2\n" +
			"  kwiz node reboot -l pool=a --run 'apt-get -y upgrade' --max-unavailable 2 --yes\n" +
			"  kwiz node reboot --all --if-needed --yes",
		Menu: op.Menu{
			Group: "Nodes", Key: "b", Title: "Reboot nodes",
			Summary: "Drains nodes, optionally runs your command on them, and reboots them.",
			Points: []string{
				"Control planes reboot one at a time, and only if etcd keeps quorum.",
				"The next node waits until the workloads are ready again.",
			},
		},
		NeedsNodes: true, Lock: op.HostsAndLease, Resume: op.FromJournal, Hooks: op.AroundEachTurn, Sessions: true,
	},
	Params: func(o *Options) []op.Param {
		return slices.Concat([]op.Param{o.NamesParam(op.Nodes), {
			Flag: "all", Value: &o.All, Session: true, Usage: "choose every node",
		}, {
			Flag: "if-needed", Value: &o.IfNeeded, Session: true,
			Usage: "take only the hosts whose installed updates need a reboot",
		}, {
			Flag: "run", Value: &o.Command, Kind: op.Command, Session: true,
			Usage: "a shell `COMMAND`, or the name of one in the configuration, to run as root on each drained host",
		}}, o.Pace.Params(), []op.Param{o.SelectorParam()}, o.Drain.Params())
	},
	Form: func(o *Options, cfg *config.Config) []op.Field {
		nodes := o.Field(cfg)
		if o.All {
			nodes = op.Field{Value: &o.All, Label: "Nodes", Help: "space switches", Hint: "all nodes"}
		}
		return slices.Concat([]op.Field{nodes, {
			Value: &o.Command, Label: "Command", Help: "runs as root on each drained host, before the reboot",
			Hint: "nothing", Apart: true,
		}}, o.Pace.Form(true), o.Drain.Form(cfg), []op.Field{{
			Value: &o.IfNeeded, Label: "If needed", Help: "space switches",
			Hint: "only hosts whose updates need a reboot",
		}})
	},
	Validate: func(o Options, cfg *config.Config) error {
		return errors.Join(o.validateChoice(cfg), o.Drain.Validate(cfg), o.Pace.Validate())
	},
	Gather: gather,
	Check:  checkReboot,
	Plan:   plan,
}

func gather(ctx context.Context, e *op.Env, o Options) (r Facts, err error) {
	hosts := e.Config.Named(o.Names...)
	if len(o.Names) == 0 {
		hosts = e.Config.Hosts
	}
	s := e.Read(ctx, hosts...)
	if err := e.NoAPI(s.Facts.APIProblem); err != nil {
		return r, err
	}
	if r.Choice, err = choose(ctx, e, o); err != nil {
		return r, err
	}
	names := r.Choice.Names
	if slices.ContainsFunc(s.Facts.Named(names...), s.Facts.IsControlPlane) {
		s.ReadWorker(ctx)
		s.TestEndpoint(ctx)
	}
	toReboot := lists.Filter(s.Facts.Named(names...),
		func(m *cluster.Machine) bool { return e.Earlier.Left(m.Name, "reboot") })
	r.Inspections, r.Unread = cluster.ReadEach(ctx, s, toReboot,
		func(ctx context.Context, m *cluster.Machine) (*host.Inspection, error) {
			return s.Host(m).Inspect(ctx, m.Facts)
		})
	r.Drain, err = o.Pace.Gather(ctx, e, names, o.Selection, o.Drain)
	return r, err
}

// plan takes the nodes that run an API server or etcd one by one, and then the workers at the operator's pace.
func plan(e *op.Env, o Options, r Facts) op.Plan {
	s, f := e.Survey, e.Survey.Facts
	roll := &rolling.Roll{Env: e, Pace: o.Pace, Chosen: o.Selection, Drain: r.Drain, RunsCommand: o.Command != ""}
	turn := func(m *cluster.Machine) []engine.Step {
		left := func(id string) bool { return e.Earlier.Left(m.Name, id) }
		steps, uncordon := roll.DrainAndUncordon(m, left("reboot"))
		if f.RunsMember(m) {
			steps = append(steps, step.MoveLeader(s, m))
		}
		if left("mark") {
			steps = append(steps, markForReboot(s, m, o.Command != ""))
		}
		var work []engine.Step
		if o.Command != "" && left("run") {
			work = append(work, runCommand(s, m, o.script(e.Config)))
		}
		if left("reboot") {
			work = append(work, reboot(s, m))
		}
		work = append(work, awaitBooted(s, m))
		if m.RunsAPIServer() {
			work = append(work, step.AwaitControlPlane(s, m))
		}
		return slices.Concat(steps, evict.KeepCordonedUntilHealthy(s, m.Name, work), uncordon)
	}

	nodes := lists.Filter(f.Named(r.Drain.Nodes...), (*cluster.Machine).WasRead)
	stages := []op.Stage{roll.AwaitEarlierDrains(nodes)}
	if len(nodes) > 0 {
		stages = append(stages, roll.HealthHook(nodes))
	}
	oneByOne := lists.Filter(nodes, func(m *cluster.Machine) bool { return m.RunsAPIServer() || f.RunsMember(m) })
	stages = append(stages, rolling.OneByOne("control-planes", "Control planes", oneByOne, turn))
	stages = append(stages, roll.Workers(lists.Without(nodes, oneByOne...), turn)...)
	changes := slices.Concat(summary(f, o, cluster.Names(nodes)), r.Choice.summary(),
		o.Pace.Order(len(oneByOne), len(nodes)-len(oneByOne)))
	if len(nodes) > 1 {
		const usualReboot = 2 * time.Minute
		takes := r.Drain.Schedule.Takes(usualReboot) + o.Pace.Canary
		changes = append(changes, rolling.Time(takes, "a node is back in 2 minutes")...)
	}
	return op.Plan{Stages: stages, Preview: event.Preview{Summary: changes, Forecast: r.Drain.Preview()}}
}

// summary tells apart the nodes that the operator has cordoned, which stay so.
func summary(f *cluster.Facts, o Options, names []string) []event.Change {
	cordoned := lists.Filter(names, func(name string) bool { node, _ := f.Node(name); return node.StaysCordoned() })
	changes := append(op.NodesChange(lists.Without(names, cordoned...), "", "drained, rebooted and uncordoned"),
		op.NodesChange(cordoned, "", "drained, rebooted and left cordoned")...)
	if o.Command != "" && len(names) > 0 {
		runs := redact.Program(o.script(f.Config)) + " runs as root before each reboot"
		changes = append(changes, event.Change{Object: "Command", To: runs})
	}
	return changes
}

func checkReboot(f *cluster.Facts, o Options, r Facts) finding.List {
	names := r.Drain.Nodes
	fs := slices.Concat(check.Reach(f, names...), checkNodes(f, names), r.Drain.Check(f), r.Choice.Findings)
	for _, m := range f.Named(names...) {
		if in := r.Inspections[m.Name]; in != nil {
			check.StartsAtBoot(&fs, m, in)
			check.KubeletStart(&fs, f, m, in, in.Files[host.KubeletConfig])
		} else if err := r.Unread[m.Name]; err != nil {
			fs.Merge(finding.Unchecked, m.Name, "kwiz cannot check that the kubelet will start again: %v", err)
		}
	}
	if o.Command == "" {
		fs = append(fs, rolling.CheckUncordon(f, lists.Filter(f.Named(names...), (*cluster.Machine).WasRead))...)
	}
	return fs
}

// checkNodes finds what stands in the way of rebooting the nodes, in turn where they run etcd or an API server.
func checkNodes(f *cluster.Facts, names []string) (fs finding.List) {
	f = rolling.AfterRestarts(f)
	_, voters := f.Etcd.Voters()
	for _, name := range names {
		node, _ := f.Node(name)
		m := f.Machines[name]
		if m == nil {
			fs.Add(finding.NotConfigured, name, "%v", cluster.ErrUnlisted)
		}
		if m == nil || !m.WasRead() {
			continue
		}
		check.Identity(&fs, f, m)
		isMember := f.RunsMember(m)
		if !node.ControlPlane && !isMember {
			continue
		}
		rolling.CheckRestart(&fs, f, m, node)
		if isMember && voters <= 2 || node.ControlPlane && len(f.APIServers()) == 1 {
			fs.Merge(finding.ShortOutage, name, "the API will be down during the reboot")
		}
		if address, alone := check.IsOnlyEndpoint(f, m); alone {
			fs.Add(finding.EndpointAway, name, "nodes reach the API only through %s, at %s; "+
				"if the reboot takes longer than the node grace period, all nodes and their pods are marked not ready",
				name, address)
		}
	}
	check.ControlPlanes(&fs, f)
	return fs
}
