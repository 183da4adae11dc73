package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

// Plan reads the cluster and works out what r takes. It changes nothing. What is
// wrong with the cluster comes as findings, what is wrong with r as a UsageError.
func (c *Cluster) Plan(ctx context.Context, r Request) (engine.Plan, error) {
	return c.plan(ctx, r, "")
}

// plan is Plan for a run that may have begun already, and so finds its own journal and its own lock.
func (c *Cluster) plan(ctx context.Context, asked Request, self string) (engine.Plan, error) {
	began := time.Now().Round(0) // by the wall clock, which also counts the time that a laptop sleeps
	cfg, runs := c.reload(), c.history().without(self)
	r, earlier, err := c.resolve(asked, runs)
	if err == nil {
		err = cmp.Or(r.Validate(cfg), r.Drain.validateDeleteAfter(cfg))
	}
	if err != nil || r.Operation == Resume { // there is nothing to resume
		return engine.Plan{Title: r.title(), Findings: runs.overtaken()}, err
	}

	var end ending
	if earlier != nil {
		if end, err = readEnding(*earlier); err != nil {
			return engine.Plan{}, fmt.Errorf("cannot continue run %s: %w", earlier.Run, err)
		}
		r.continues, r.resuming = &end, asked.Operation == Resume
	}
	planner := c.planners()[r.Operation]
	if r.Abort {
		planner = c.abort
	}
	a, plan, err := planner(ctx, cfg, r)
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return engine.Plan{}, err
	}

	// The rest holds for every operation.
	plan.Title = cmp.Or(plan.Title, r.title())
	plan.Preview.Forecast = r.forecast(a.Facts)
	if !r.Abort {
		hook(a, &plan, r, owedHooks(end.pending))
	}
	a.GuardMembers(&plan)
	if earlier != nil {
		inherit(a, &plan, r)
	}
	if r.Operation != Snapshot { // it only reads
		dead := append(runs.lineage(end.Run), when(self != "", self)...)
		plan.Findings = slices.Concat(check.Lock(a.Facts, dead, r.DryRun), plan.Findings)
		plan.Locker = a.Locker(plan.Title, dead, leaseUses[r.Operation])
	}
	plan.Findings = event.Allow(plan.Findings, r.Allow)
	plan.Omits = check.LeftBehind(plan.Findings)
	c.announce(a.Facts)
	shown := c.Redactor().Event(event.Event{Plan: &event.Plan{Findings: plan.Findings, Preview: plan.Preview}}).Plan
	plan.Findings, plan.Preview = shown.Findings, shown.Preview
	plan.Read = began
	noteInputs(&plan, a.Facts)
	plan.CleanUp, plan.Vitals, plan.CleanupTimeout = a.CleanUp, a.Vitals, cfg.Timeouts.Step
	return plan, nil
}

// leaseUses has the operations that cannot count on the API for their lock.
var leaseUses = map[Operation]act.LeaseUse{
	Restore: act.NoLease, Defrag: act.NoLease, Create: act.NoLease, RenewCerts: act.LeaseIfThere,
}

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
	plan.Replan = c.replanner(plan, r, mode)
	r, _, err := c.resolve(r, c.history())
	if err != nil {
		return nil, err
	}
	header.Ticket = r.Ticket
	header.Request, _ = json.Marshal(r) // it holds nothing that cannot be encoded

	run, err := engine.Start(plan, engine.Options{
		Mode: mode, Header: header, Allow: r.Allow, Dir: c.options.JournalDir, Redactor: c.Redactor(),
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
		c.recording.Go(func() { c.pruneSnapshots(run, plan.Read) })
	}
	return run, err
}
