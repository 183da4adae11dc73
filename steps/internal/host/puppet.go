package host

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/etcdconf"
)

// Puppet is what a host's agent says of itself. The zero value is a host without one.
type Puppet struct {
	etcdconf.Pair // its own certificate
	Lockfile      string
	Managed       []string // etcd's files in its last catalog
}

// Installed reports whether the host has an agent.
func (p Puppet) Installed() bool { return p.Certificate != "" }

// Owns reports whether Puppet writes the member's settings.
func (p Puppet) Owns(s etcdconf.Setup) bool {
	return slices.ContainsFunc(s.Files, func(f etcdconf.File) bool { return p.Manages(f.Path) })
}

// Manages reports whether Puppet writes the file. It ignores the case, since Puppet lists files in lower case.
func (p Puppet) Manages(file string) bool {
	return slices.ContainsFunc(p.Managed, func(managed string) bool { return strings.EqualFold(managed, file) })
}

// PuppetIdle gives a retryable error while a run is in progress.
func (h Host) PuppetIdle(ctx context.Context, p Puppet) error {
	out, err := h.ask(ctx, "puppet-busy", p.Lockfile)
	if pid := strings.TrimSpace(out); err == nil && pid != "" {
		return engine.NotYet("process %s holds %s", pid, p.Lockfile)
	}
	return err
}

// unsigned is what an agent's single run ends with until somebody signs its request.
var unsigned = regexp.MustCompile(`waitforcert setting is set to 0|waitforcert is disabled`)

// RunPuppet runs a command that has Puppet's detailed exit codes, as a job.
func (h Host) RunPuppet(ctx context.Context, command string) error {
	const changed, failures, both = 2, 4, 6
	script := []byte("export PATH=$PATH:/opt/puppetlabs/bin LC_ALL=C.UTF-8\n" + command + "\n")
	err := h.runJob(ctx, puppetRun, script, "sh", puppetRun.Input())
	switch failed, ran := errors.AsType[*CommandError](err); {
	case !ran:
		return err
	case failed.Status == changed:
		return nil
	case failed.Status == failures || failed.Status == both:
		err = fmt.Errorf("some of Puppet's resources failed (exit %d): %w", failed.Status, err)
		return engine.WithFix(err, "Mend them on "+h.Name+", or in the manifests.")
	case strings.Contains(failed.Cause, "already in progress") || unsigned.MatchString(failed.Cause):
		return engine.Retryable(err)
	}
	return err
}
