package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/lists"
)

// What an agent's single run ends with until somebody signs its request, and while another run is in progress.
var (
	unsigned   = regexp.MustCompile(`waitforcert setting is set to 0|waitforcert is disabled`)
	puppetBusy = regexp.MustCompile(
		`Puppet configuration client already in progress|Another puppet instance is already running`)
)

// RunPuppet runs a command that has Puppet's detailed exit codes, as a job.
// Those codes pass a run that has applied nothing or an old catalog, so the run's report is checked too.
func (h Host) RunPuppet(ctx context.Context, p Puppet, command string) error {
	before, err := h.report(ctx, "puppet-report", p.lastReport)
	if err != nil {
		return err
	}
	script := []byte("export PATH=$PATH:/opt/puppetlabs/bin LC_ALL=C.UTF-8\n" + command + "\n")
	if err := h.puppetOutcome(h.runJob(ctx, puppetRun, script, "sh", puppetRun.Input())); err != nil {
		return err
	}
	after, err := h.report(ctx, "puppet-report", p.lastReport)
	if err != nil {
		return err
	}
	if after.text("transaction_uuid") == before.text("transaction_uuid") { // as with report = false
		engine.Logf(ctx, "the Puppet run left no report in %s, so only its exit status was checked", p.lastReport)
		return nil
	}
	return h.checkPuppetReport(after)
}

func (h Host) puppetOutcome(err error) error {
	const changed, failures, both = 2, 4, 6
	switch failed, ran := errors.AsType[*CommandError](err); {
	case !ran:
		return err
	case failed.Status == changed:
		return nil
	case failed.Status == failures || failed.Status == both:
		err = fmt.Errorf("some of Puppet's resources failed (exit %d): %w", failed.Status, err)
		return engine.WithFix(err, "Fix the failed resources on "+h.Name+", or in the Puppet manifests.")
	case puppetBusy.MatchString(failed.Cause) || unsigned.MatchString(failed.Cause):
		return engine.Retryable(err)
	}
	return err
}

// listsMembers matches the resources that a change of etcd's members is run for. Others may be noop by design.
var listsMembers = regexp.MustCompile(`(?i)etcd|kube-apiserver`)

func (h Host) checkPuppetReport(r report) error {
	pending := lists.Distinct(lists.Filter(r["pending"], listsMembers.MatchString))
	switch cache := r.text("cached_catalog_status"); {
	case r.text("noop") == "true":
		return engine.WithFix(errors.New("the Puppet run was in noop mode, and applied nothing"),
			"Turn noop off on "+h.Name+", or add `--no-noop` to puppet.command.")
	case cache == "on_failure":
		return engine.WithFix(errors.New("the Puppet server sent no catalog, and the agent applied its cached catalog"),
			"Read the output of the Puppet run for the server's error.")
	case cache == "explicitly_requested":
		return engine.WithFix(errors.New("the Puppet run applied the cached catalog, and did not ask for a new one"),
			"Turn use_cached_catalog off on "+h.Name+", or add `--no-use_cached_catalog` to puppet.command.")
	case pending != nil:
		return engine.WithFix(fmt.Errorf("noop kept Puppet from changing %s", strings.Join(pending, ", ")),
			"Remove noop from these resources in the Puppet manifests.")
	case r.text("status") == "failed":
		return engine.WithFix(errors.New("the Puppet run failed, according to its report"),
			"Read the output of the Puppet run, and add `--detailed-exitcodes` to puppet.command.")
	}
	return nil
}
