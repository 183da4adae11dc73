package host

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/etcdconf"
)

// Puppet is what a host's agent says of itself. The zero value is a host without one.
type Puppet struct {
	etcdconf.Pair          // its own certificate
	Managed       []string // etcd's files in its last catalog
	Disabled      Disabled

	Noop, UseCachedCatalog bool // its settings of these names

	runLock, disabledLock, lastReport, catalog string // paths
}

// Puppet asks the agent, which takes a second or two. It changes nothing.
func (h Host) Puppet(ctx context.Context) (Puppet, error) {
	r, err := h.report(ctx, "puppet-agent")
	return Puppet{
		Pair:    etcdconf.Pair{Certificate: r.text("hostcert"), Key: r.text("hostprivkey"), CA: r.text("localcacert")},
		Managed: r["managed"], Disabled: parseDisabled(r),
		Noop: r.text("noop") == "true", UseCachedCatalog: r.text("use_cached_catalog") == "true",
		runLock: r.text("agent_catalog_run_lockfile"), disabledLock: r.text("agent_disabled_lockfile"),
		lastReport: r.text("lastrunreport"), catalog: r.text("catalog"),
	}, err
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
	out, err := h.ask(ctx, "puppet-busy", p.runLock)
	if pid := strings.TrimSpace(out); err == nil && pid != "" {
		return engine.NotYet("process %s holds %s", pid, p.runLock)
	}
	return err
}

// Disabled says who has disabled an agent. The zero value is an agent that is enabled.
type Disabled struct {
	ByKwiz, ByOperator bool
	Message            string // the operator's
}

// kwizLock is what puppet agent --disable would write. Later releases know their own locks by it, so it never changes.
const kwizLock = `{"disabled_message":"kwiz is changing this host. If its run has died, use kwiz resume."}`

func parseDisabled(r report) Disabled {
	if text := r.text("disabled"); !r.has("disabled") || text == kwizLock {
		return Disabled{ByKwiz: text == kwizLock}
	}
	lock := struct {
		Message string `json:"disabled_message"`
	}{"reason not specified"}
	_ = json.Unmarshal([]byte(r.text("disabled")), &lock) // any file disables the agent, even an empty one
	return Disabled{ByOperator: true, Message: lock.Message}
}

// DisablePuppet keeps the agent from starting a run, also after a reboot. An operator's own message stays.
func (h Host) DisablePuppet(ctx context.Context, p Puppet) (Disabled, error) {
	return h.puppetLock(ctx, "disable", p)
}

// EnablePuppet undoes DisablePuppet. An agent that an operator has disabled stays disabled.
func (h Host) EnablePuppet(ctx context.Context, p Puppet) error {
	_, err := h.puppetLock(ctx, "enable", p)
	return err
}

// PuppetDisabled reads whether the agent is disabled now.
func (h Host) PuppetDisabled(ctx context.Context, p Puppet) (Disabled, error) {
	return h.puppetLock(ctx, "show", p)
}

func (h Host) puppetLock(ctx context.Context, verb string, p Puppet) (Disabled, error) {
	r, err := h.report(ctx, "puppet-lock", verb, p.disabledLock, kwizLock)
	return parseDisabled(r), err
}
