package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/config"
	"kwiz/steps/internal/act"
	"kwiz/steps/internal/check"
)

// Resuming is running the same request again: the cluster says what is left to do. A run takes over the cleanup and
// the lock of the one that it continues. Only under kwiz resume does it skip work on the journal's word.

// Unfinished finds this cluster's latest run, if it stopped short. An earlier one that
// did may well have been given up, so it is continued only if it is asked for by name.
func (c *Cluster) Unfinished() (journal.Summary, bool) {
	run := c.history().latest()
	return run, stoppedShort(run)
}

// overtaken tells of the runs that stopped short, and that later ones have left behind.
func (h history) overtaken() (findings []event.Finding) {
	open := h.unfinished()
	for _, run := range open[max(0, len(open)-3):] {
		findings = append(findings, check.Overtaken(run.Run, run.Title)...)
	}
	return findings
}

// resolve finds the run that r continues, if any, and what to plan for it.
func (c *Cluster) resolve(r Request, runs history) (Request, *journal.Summary, error) {
	if r.Operation != Resume {
		var err error
		r.Create = r.Create.located()
		if r.File, err = c.locate(r.File); err != nil {
			return r, nil, err
		}
		for _, run := range slices.Backward(runs.unfinished()) {
			if earlier, err := recorded(run); err == nil && earlier.sameWork(r) {
				return r, &run, nil
			}
		}
		return r, nil, nil
	}

	run := runs.latest()
	if r.Run != "" && (r.Run != "last" || len(runs) == 0) {
		var err error
		if run, err = journal.Find(c.options.JournalDir, r.Run); err != nil {
			return r, nil, UsageError{err}
		}
		// Its configuration may have moved since, and the operator has named it.
		if !c.isNamed(run.Header) || c.options.Served && !c.Owns(run) {
			return r, nil, usagef("run %s was not on this cluster", run.Run)
		}
		run = runs.latestOf(run)
	}
	if run.Live {
		return r, nil, usagef("run %s is still going; kwiz attach joins it", run.Run)
	}
	if !stoppedShort(run) {
		return r, nil, nil
	}
	again, err := recorded(run)
	if c.options.Served && again.File != "" && !strings.HasPrefix(again.File, c.options.SnapshotDir+"/") {
		return r, nil, usagef("run %s names a file outside the server's folder for snapshots", run.Run)
	}
	if c.options.Served && again.Command != "" && !r.Abort {
		return r, nil, usagef("run %s has a command to run on the hosts, so it cannot be continued over SSH", run.Run)
	}
	if err == nil && !again.Abort && !r.Abort {
		again.Command, err = commandToResume(run.Run, again.Command, r.Command)
	}
	again.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(again.Allow, r.Allow))))
	again.Ticket, again.DryRun, again.Abort = cmp.Or(r.Ticket, run.Header.Ticket), r.DryRun, again.Abort || r.Abort
	return again, &run, err
}

// commandToResume is the --run of a reboot. A journal has it without its secrets, and in that form it must never run.
func commandToResume(run, recorded, given string) (string, error) {
	switch redacted := strings.Contains(recorded, event.Redacted); {
	case redacted && given == "":
		return "", usagef("the --run command of run %s holds a secret, which was not recorded; "+
			"give the command again: kwiz resume %[1]s --run COMMAND", run)
	case redacted && strings.Contains(given, event.Redacted):
		return "", usagef("--run: put the secret in the place of %s", event.Redacted)
	case given != "" && !sameCommand(recorded, given):
		return "", usagef("--run: run %s was started with another command: %s", run, recorded)
	case redacted:
		return given, nil
	}
	return recorded, nil
}

func recorded(run journal.Summary) (r Request, err error) {
	if json.Unmarshal(run.Header.Request, &r) != nil || r.Operation == "" || r.Operation == Resume {
		return r, usagef("run %s does not record what was asked for; run its command again", run.Run)
	}
	return r, nil
}

// abort plans nothing, so that only the putting back remains.
func (c *Cluster) abort(ctx context.Context, cfg *config.Config, r Request) (act.Actor, engine.Plan, error) {
	newcomers, _ := r.newHosts(cfg)
	a := c.survey(ctx, cfg, slices.Concat(newcomers, hostsNamed(cfg, r.Names), etcdHosts(cfg)))
	a.ReadDetails(ctx, when(a.HasHiera(), machinesNamed(a.Facts, r.newNames())...))
	needsAPI := !slices.Contains([]Operation{Restore, Snapshot, RenewCerts, Create}, r.Operation)
	plan := engine.Plan{Findings: when(needsAPI, check.Reach(a.Facts)...)}
	if r.Abort {
		plan.Title = "abort " + r.title()
	}
	return a, plan, nil
}

// inherit makes plan the continuation of an earlier run. What that one owes is put back
// last, since until then the work may need it: the cordon of a drain, the token of a join.
func inherit(a act.Actor, plan *engine.Plan, r Request) {
	end := r.continues
	plan.Resumes, plan.Cleanups = end.Run, end.owed
	resumed := check.Resumed(end.Run, end.String())
	if !r.resuming && (r.Operation == RebootNode || r.Operation == Restore) { // the cluster does not show their work
		resumed = check.Repeated(end.Run, end.String())
	}
	plan.Findings = slices.Concat([]event.Finding(resumed), plan.Findings)
	var steps []engine.Step
	for _, debt := range slices.Backward(end.owed) {
		steps = append(steps, a.Repay(debt))
	}
	if steps == nil && len(plan.Outline(nil).Stages) == 0 {
		steps = append(steps, a.CloseRun(end.Run))
	}
	plan.Stages = append(plan.Stages, engine.Stage{ID: "put-back", Title: "Put back", Lanes: []engine.Lane{onNoHost(localLane, steps...)}})
}
