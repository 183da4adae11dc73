package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/endpoint"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// Plan reads the cluster and works out what r takes. It changes nothing. What is
// wrong with the cluster comes as findings, what is wrong with r as an op.UsageError.
func (c *Cluster) Plan(ctx context.Context, r op.Request) (engine.Plan, error) {
	return c.plan(ctx, r, "")
}

// plan applies the rules that hold for every operation. self is the run, if it has begun and is planning again.
func (c *Cluster) plan(ctx context.Context, asked op.Request, self string) (engine.Plan, error) {
	began := time.Now().Round(0) // by the wall clock, which also counts the time that a laptop sleeps
	cfg, runs := c.reload(), c.history().without(self)
	r, unfinished, err := c.resolve(asked, runs)
	if err == nil {
		err = r.Validate(cfg)
	}
	if err != nil || isResume(r) { // there is nothing to resume
		return engine.Plan{Title: r.Title(), Findings: runs.overtaken()}, err
	}

	e := &op.Env{
		Config: cfg, Fleet: c.fleet, Allow: r.Allow, DryRun: r.DryRun, SnapshotDir: c.options.SnapshotDir,
		HookVariables: hookVariables(r, cfg), Removed: runs.removed, HasLock: self != "",
		Operator: c.Operator(), Occasion: r.Occasion(), Stdout: c.options.Stdout,
	}
	var end ending
	if unfinished != nil {
		if end, err = readEnding(*unfinished); err != nil {
			return engine.Plan{}, fmt.Errorf("cannot continue run %s: %w", unfinished.Run, err)
		}
		e.Earlier = &op.Unfinished{Resumed: isResume(asked), Started: end.Started, Steps: end.steps}
	}

	work, findings, err := planWork(ctx, e, r)
	if e.Survey != nil {
		c.tellRedactor(e.Survey.Facts)
	}
	if err = cmp.Or(ctx.Err(), err); err != nil {
		return engine.Plan{}, err
	}
	s := e.Survey
	plan := engine.Plan{
		Title: cmp.Or(work.Title, r.Title()), Stages: guardMembers(s, work.Stages), Read: began,
		Vitals: s.Vitals, Report: c.reporter(s, work), CleanupTimeout: cfg.Timeouts.Step,
		CleanUp:      func(ctx context.Context, due event.Cleanup) error { return step.CleanUp(ctx, s, due) },
		CleanupNeeds: func(due event.Cleanup) time.Duration { return step.CleanupTimeout(s, due) },
	}
	if unfinished != nil {
		findings = append(end.finding(r, isResume(asked)), findings...)
		s.ReadHosts(ctx, cfg.Named(step.HostsOf(end.cleanups)...)) // the work that is left may not be on those
		end.handOver(s, &plan)
		work.Preview.Summary = append(work.Preview.Summary, end.summary(len(work.Preview.Summary) == 0)...)
	}
	plan.Stages = withAlwaysHooks(e, r, plan)
	if lock := r.Info().Lock; lock != op.ReadOnly {
		dead := lists.Distinct(append(runs.lineage(end.Run), self))
		findings = append(check.Lock(s.Facts, dead, r.DryRun), findings...)
		plan.Locker = locker(s, lock, plan.Title, dead)
	}
	findings = event.Allow(warnIfUnsupported(s.Facts, findings), r.Allow)
	work.Preview.Endpoint = s.Facts.EndpointAddress()
	shown := c.Redactor().Event(event.Event{Plan: &event.Plan{Findings: findings, Preview: work.Preview}}).Plan
	plan.Findings, plan.Preview, plan.Omits = shown.Findings, shown.Preview, finding.Omissions(findings)
	plan.Inputs = inputs(s.Facts, plan.Stages, work.Inputs)
	plan.Made = time.Now().Round(0)
	return plan, nil
}

// warnIfUnsupported has every operation tell of a cluster that is newer than kwiz. Those that depend on it block.
func warnIfUnsupported(f *cluster.Facts, findings finding.List) finding.List {
	if !slices.ContainsFunc(findings, func(f event.Finding) bool { return f.ID == finding.UnsupportedVersion.ID }) {
		var unsupported finding.List
		check.Supported(&unsupported, f.Kubeadm.Version)
		findings.Advise(unsupported)
	}
	return findings
}

// planWork is the operation's own plan, with Puppet disabled, the operator's hooks, and a test of the endpoint if a
// control plane changes. Under --abort there is none.
func planWork(ctx context.Context, e *op.Env, r op.Request) (op.Plan, finding.List, error) {
	if r.Abort {
		return op.Plan{Title: "abort " + r.Title()}, surveyForAbort(ctx, e, r), nil
	}
	work, findings, err := r.Plan(ctx, e)
	if err != nil {
		return work, findings, err
	}
	findings = append(findings, checkPermissions(ctx, e.Survey, r.Info().Lock, work.Stages)...)
	if !r.Info().APIOnly {
		var unread finding.List
		work.Stages, unread = withoutPuppet(ctx, e.Survey, work)
		findings = append(findings, unread...)
	}
	changesControlPlane := slices.ContainsFunc(changedHosts(e.Survey.Facts, work), e.Survey.Facts.IsControlPlane)
	work.Stages = withHooks(e, r, work.Stages)
	if changesControlPlane && !r.Info().APIOnly || e.Earlier.AnyPending(endpoint.IsTest) {
		work.Stages = withEndpointTest(e, work.Stages)
	}
	return work, findings, nil
}

// withEndpointTest comes after the operator's hooks, which may tend a load balancer, and before a host is destroyed.
func withEndpointTest(e *op.Env, stages []op.Stage) []op.Stage {
	_, last := hostsExistFromTo(stages)
	return slices.Insert(stages, last, endpoint.Test(e))
}

// Start runs a plan that was made for r.
func (c *Cluster) Start(plan engine.Plan, r op.Request, mode engine.Mode) (*engine.Run, error) {
	header := event.Header{
		Cluster: c.Config().Name, Config: c.configFile(), Practice: c.Practice(), Operator: c.Operator(),
		Args: r.Args(), Continue: c.Command(r),
	}
	if o, resumes := Resume.OptionsOf(r); resumes && plan.Resumes != "" { // the one that was reviewed, not the latest
		o.Run = plan.Resumes
		r = Resume.With(o).Like(r)
	}
	plan.Replan = func(ctx context.Context, id string) (engine.Plan, error) { return c.replan(ctx, id, plan, r, mode) }
	resolved, _, err := c.resolve(r, c.history())
	if err != nil {
		return nil, err
	}
	header.Ticket = resolved.Ticket
	if header.Request, err = json.Marshal(resolved); err != nil {
		return nil, err
	}

	run, err := engine.Start(plan, engine.Options{
		Mode: mode, Header: header, Allow: resolved.Allow, Dir: c.options.JournalDir, Redactor: c.Redactor(),
		Resume: func(run string) string {
			if resolved.Info().Resume == op.Never {
				return header.Continue
			}
			words := slices.Concat(c.options.Invocation, Resume.With(ResumeOptions{Run: run}).Args())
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

// Command is the shell command that carries out r without questions.
func (c *Cluster) Command(r op.Request) string {
	args := r.Args()
	if c.options.Served { // ssh joins them, and the server splits them again
		args = lists.Map(args, shellescape.Quote)
	}
	words := slices.Concat(c.options.Invocation, args, []string{"--yes"})
	return c.Redactor().Command(shellescape.QuoteCommand(words))
}

// locate turns the request's files into paths that mean the same from any directory.
// A session's snapshots are in the server's directory for them, and it can name no other file.
func (c *Cluster) locate(r op.Request) (op.Request, error) {
	r = r.Clone()
	for _, p := range r.Params() {
		file, served := p.Text(), c.options.Served
		switch {
		case file == "", p.Kind == op.NewBackup && file == op.Stdout:
		case served && p.Flag != "" && !p.Session:
			return r, op.Usagef("--%s is not available over SSH", p.Flag)
		case served && p.Kind == op.Command:
			if err := c.checkNamed(file); err != nil {
				return r, err
			}
		case p.Kind == op.CopiedFiles:
			if err := p.Set(lists.Map(p.Values(), op.LocateCopy)...); err != nil {
				return r, err
			}
		case served && p.Kind.IsSnapshot():
			if !filepath.IsLocal(file) || strings.HasPrefix(file, ".") {
				return r, op.Usagef("%q is not the name of a snapshot in the server's snapshot directory", file)
			}
			_ = p.Set(filepath.Join(c.options.SnapshotDir, file)) // a string takes any text
		case p.Kind.IsSnapshot() || p.Kind.IsLocalFile():
			whole, err := filepath.Abs(file)
			if err = cmp.Or(err, p.Set(whole)); err != nil {
				return r, err
			}
		}
	}
	return r, nil
}

// checkNamed refuses a session's command, unless that is the name of one in the configuration.
func (c *Cluster) checkNamed(command string) error {
	commands := c.reload().Commands
	if _, isNamed := commands[command]; isNamed {
		return nil
	}
	if len(commands) == 0 {
		return op.Usagef("--run is not available over SSH: the server's configuration has no commands")
	}
	return op.Usagef("over SSH, --run takes only a name from commands in the server's configuration: %s",
		strings.Join(slices.Sorted(maps.Keys(commands)), ", "))
}
