package steps

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"kwiz/engine/event"
	"kwiz/engine/journal"
	"kwiz/steps/config"
	"kwiz/steps/internal/check"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/op"
)

// To resume is to run the same request again: the cluster says what is left to do.

// ResumeOptions are those of kwiz resume.
type ResumeOptions struct {
	Run     string `json:"-"` // an ID or "last"; by default the latest run, if it has not finished
	Abort   bool   `json:"abort,omitempty"`
	Command string `json:"command,omitempty"`
}

// Resume is a command like the Operations, but it has no plan of its own: it stands for an earlier run's request.
var Resume = &op.Spec[ResumeOptions, struct{}]{
	Info: op.Info{
		Name:  "resume",
		Short: "Continue a run that failed, was interrupted or was killed",
		Long: "Show where a run stopped, read the cluster again, and do the remaining steps.\n" +
			"Without RUN, resume this cluster's latest run, if that run has not finished.",
		Example:  "  kwiz resume\n  kwiz resume last --yes\n  kwiz resume --abort",
		Sessions: true,
	},
	Params: func(o *ResumeOptions) []op.Param {
		return []op.Param{
			{Arg: "[RUN]", Value: &o.Run, Kind: op.Run},
			{
				Flag: "abort", Value: &o.Abort, Session: true,
				Usage: "do not continue: only undo the run's temporary changes (cordons, taints)",
			},
			{
				Flag: "run", Value: &o.Command, Kind: op.Command,
				Usage: "the `COMMAND` of a node reboot, if the journal has it redacted",
			},
		}
	},
}

func isResume(r op.Request) bool { return r.Name() == Resume.Name }

// Unfinished finds this cluster's latest run, if it stopped short. An earlier one that
// did may well have been given up, so it is continued only if it is asked for by name.
func (c *Cluster) Unfinished() (journal.Summary, bool) {
	const few = 32 // reading thousands of journals takes a second
	recent, _ := journal.Recent(c.options.JournalDir, few)
	run := history(lists.Filter(recent, c.Owns)).latest()
	if run.Run == "" {
		run = c.history().latest()
	}
	return run, stoppedShort(run)
}

// RequestOf is what a recorded run was asked for.
func (c *Cluster) RequestOf(run string) (op.Request, error) {
	found, err := journal.Find(c.options.JournalDir, run)
	if err != nil {
		return op.Request{}, err
	}
	return recorded(found)
}

func recorded(run journal.Summary) (op.Request, error) {
	r, err := op.Decode(run.Header.Request, Operations)
	if err != nil {
		return op.Request{}, op.Usagef("run %s does not record its request; run its command again", run.Run)
	}
	return r, nil
}

// resolve finds what to plan for r, and the unfinished run that this continues, if any.
func (c *Cluster) resolve(r op.Request, runs history) (op.Request, *journal.Summary, error) {
	if o, resumes := Resume.OptionsOf(r); resumes {
		return c.resolveResume(r, o, runs)
	}
	r, err := c.locate(r)
	for _, run := range slices.Backward(runs.unfinished()) {
		if earlier, _ := recorded(run); earlier.SameWork(r) {
			return r, &run, err
		}
	}
	return r, nil, err
}

func (c *Cluster) resolveResume(r op.Request, o ResumeOptions, runs history) (op.Request, *journal.Summary, error) {
	run := runs.latest()
	if o.Run != "" && (o.Run != "last" || len(runs) == 0) {
		var err error
		if run, err = journal.Find(c.options.JournalDir, o.Run); err != nil {
			return r, nil, op.UsageError{Err: err}
		}
		// Its configuration may have moved since, and the operator has named it.
		if !c.isNamed(run.Header) || c.options.Served && !c.Owns(run) {
			return r, nil, op.Usagef("run %s was not on this cluster", run.Run)
		}
		run = runs.latestOf(run)
	}
	if run.Live {
		return r, nil, op.Usagef("run %s is still in progress; attach to it with kwiz attach", run.Run)
	}
	if !stoppedShort(run) {
		return r, nil, nil
	}
	again, err := recorded(run)
	if err != nil {
		return r, nil, err
	}
	again.Allow = slices.Compact(slices.Sorted(slices.Values(slices.Concat(again.Allow, r.Allow))))
	again.Ticket, again.DryRun, again.Abort = cmp.Or(r.Ticket, run.Header.Ticket), r.DryRun, again.Abort || o.Abort
	for _, p := range again.Params() {
		switch served := c.options.Served; {
		case served && p.Kind.IsSnapshot() && p.Text() != "" &&
			!strings.HasPrefix(p.Text(), c.options.SnapshotDir+"/"):
			err = op.Usagef("run %s names a file outside the server's snapshot directory", run.Run)
		case again.Abort:
		case served && p.Flag != "" && p.Text() != "" &&
			(!p.Session || p.Kind == op.Command && c.checkNamed(p.Text()) != nil):
			err = op.Usagef("run %s was started with --%s, so it cannot be continued over SSH; "+
				"run kwiz resume %[1]s on the server itself", run.Run, p.Flag)
		case p.Kind == op.Command:
			err, o.Command = restoreCommand(run.Run, p, o.Command), ""
		}
		if err != nil {
			return r, nil, err
		}
	}
	if o.Command != "" && !again.Abort {
		return r, nil, op.Usagef("--run: run %s was started without a command", run.Run)
	}
	return again, &run, nil
}

// restoreCommand puts the secrets back into a recorded command. In its redacted form it must never run.
func restoreCommand(run string, p op.Param, given string) error {
	switch redacted := strings.Contains(p.Text(), event.Redacted); {
	case redacted && given == "":
		return op.Usagef("the --run command of run %s contains a secret, which was not recorded; "+
			"give the command again: kwiz resume %[1]s --run COMMAND", run)
	case redacted && strings.Contains(given, event.Redacted):
		return op.Usagef("--run: replace %s with the secret", event.Redacted)
	case given != "" && !op.SameCommand(p.Text(), given):
		return op.Usagef("--run: run %s was started with another command: %s", run, p.Text())
	case redacted:
		return p.Set(given)
	}
	return nil
}

// surveyForAbort reads the hosts that a request's cleanups can be on.
// It refuses without the API only for an operation that needs it.
func surveyForAbort(ctx context.Context, e *op.Env, r op.Request) finding.List {
	cfg := e.Config
	s := e.Read(ctx, slices.Concat(r.NewHosts(cfg), cfg.Named(r.Hosts()...), cfg.WithRole(config.Etcd))...)
	if r.Info().Lock != op.HostsAndLease {
		return nil
	}
	return check.Reach(s.Facts)
}

// overtaken tells of the last few unfinished runs that other runs have followed.
func (h history) overtaken() (findings []event.Finding) {
	open := h.unfinished()
	for _, run := range open[max(0, len(open)-3):] {
		kind := finding.Unfinished
		kind.Fix = "Continue the run with `kwiz resume " + run.Run + "`, " +
			"or close it with `kwiz resume " + run.Run + " --abort`."
		findings = append(findings, kind.New(run.Run,
			"%s did not finish, and other runs have started since", run.Title))
	}
	return findings
}
