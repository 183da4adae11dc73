package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

// Plan reads the cluster and works out what r takes. It changes nothing. What is
// wrong with the cluster comes as findings, what is wrong with r as a UsageError.
func (c *Cluster) Plan(ctx context.Context, asked Request) (engine.Plan, error) {
	cfg := c.reload()
	r, earlier, err := c.resolve(asked)
	if err == nil {
		err = cmp.Or(r.Validate(cfg), r.Drain.validateDeleteAfter(cfg))
	}
	if err != nil || r.Operation == Resume { // there is nothing to resume
		return engine.Plan{Title: r.title(), Findings: c.overtaken()}, err
	}
	var end ending
	if earlier != nil {
		if end, err = readEnding(*earlier); err != nil {
			return engine.Plan{}, fmt.Errorf("cannot continue run %s: %w", earlier.Run, err)
		}
		// What an older run did, unless it is asked for, is no part of today's work.
		if asked.Operation == Resume || earlier.Run == c.history().latest().Run {
			r.continues = &end
		}
	}

	planner := c.planners()[r.Operation]
	if r.Abort {
		planner = c.abort
	}
	a, plan, err := planner(ctx, cfg, r)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return engine.Plan{}, err
	}
	if asked.Operation == Resume && r.Operation == Restore && !r.Abort {
		plan = restOfRestore(plan, end.pending)
	}
	plan.Title = cmp.Or(plan.Title, r.title())
	plan.Preview.Forecast = r.forecast(a.Facts)
	if !r.Abort {
		hook(a, &plan, r, owedHooks(end.pending))
	}
	dead := append(c.history().lineage(end.Run), when(earlier != nil, end.Run)...)
	if earlier != nil {
		inherit(a, &plan, end)
	}
	if r.Operation != Snapshot { // it only reads
		plan.Findings = slices.Concat(check.Lock(a.Facts, dead, r.DryRun), plan.Findings)
		plan.Locker = a.Locker(plan.Title, dead, keepers[r.Operation])
	}
	plan.Findings = event.Allow(plan.Findings, r.Allow)
	plan.PutBack, plan.Vitals, plan.ChoreTimeout = a.PutBack, a.Vitals, cfg.Timeouts.Step
	return plan, nil
}

// keepers has the operations that cannot count on the API for their lock.
var keepers = map[Operation]act.Keeper{Restore: act.OnHosts, Defrag: act.OnHosts, Create: act.OnHosts, RenewCerts: act.InBoth}

// A planner reads the facts that its operation needs, and plans it.
type planner func(context.Context, *config.Config, Request) (act.Actor, engine.Plan, error)

func (c *Cluster) planners() map[Operation]planner {
	return map[Operation]planner{
		AddNode: c.add, RemoveNode: c.remove, ReplaceNode: c.replace, Drain: c.drain, Uncordon: c.uncordon, Upgrade: c.upgrade,
		RebootNode: c.reboot, Snapshot: c.snapshot, Restore: c.restore, EtcdUpgrade: c.upgradeEtcd, Defrag: c.defrag,
		RenewCerts: c.renewCerts, AddSAN: c.addSAN, Create: c.create,
	}
}

// Start runs a plan that was made for r.
func (c *Cluster) Start(plan engine.Plan, r Request, mode engine.Mode) (*engine.Run, error) {
	header := event.Header{Cluster: c.Config().Name, Config: c.configFile(), Practice: c.Practice(), Operator: c.Operator(), Args: r.Args(), Continue: c.Command(r)}
	if r.Operation == Resume && plan.Resumes != "" {
		r.Run = plan.Resumes
	}
	r, _, err := c.resolve(r)
	if err != nil {
		return nil, err
	}
	header.Ticket = r.Ticket
	header.Request, _ = json.Marshal(r) // it holds nothing that cannot be encoded

	run, err := engine.Start(plan, engine.Options{
		Mode: mode, Header: header, Allow: r.Allow, Dir: c.options.JournalDir, Prepare: c.prepareJournal(plan),
		Resume: func(run string) string {
			words := slices.Concat(c.options.Invocation, Request{Operation: Resume, Run: run}.Args())
			if mode == engine.Unattended {
				words = append(words, "--yes")
			}
			return shellescape.QuoteCommand(words)
		},
	})
	if err == nil {
		c.record(run)
	}
	return run, err
}
