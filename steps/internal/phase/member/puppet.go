package member

import (
	"context"
	"regexp"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/step"
)

// RunPuppet waits out a run that is in progress, which may have read the old lists, and then runs the agent.
// Puppet may restart whatever the host runs: a member of etcd, or an API server.
func RunPuppet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "puppet", Title: "Run Puppet", Timeout: s.Timeouts.Puppet, Skippable: true, Disrupts: engine.WholeHost,
		Guard: func(ctx context.Context) error { return step.AwaitPuppetIdle(ctx, s.Host(m), m.Puppet) },
		Do: func(ctx context.Context) error {
			if err := step.Run(ctx, step.MoveLeader(s, m)); err != nil {
				return err
			}
			if m.RunsAPIServer() && s.API != nil {
				if _, err := step.OtherAPIServer(ctx, s, m); err != nil {
					return err
				}
				defer step.ShortenOutage(ctx, s, m)()
			}
			run := func() error { return s.Host(m).RunPuppet(ctx, m.Puppet, s.Facts.Config.Puppet.Command) }
			return step.WithPuppetEnabled(ctx, s, m, func() error {
				return engine.During(ctx, "Puppet to finish", run)
			})
		},
	}
}

// CheckAgent finds what would keep a Puppet run on the machine from applying a new catalog.
func CheckAgent(f *cluster.Facts, m *cluster.Machine) (fs finding.List) {
	if f.Config.Puppet == nil || !m.Puppet.Installed() {
		return nil
	}
	command := f.Config.Puppet.Command
	if m.Puppet.Disabled.ByOperator {
		fs.Add(finding.PuppetDisabled, m.Name,
			"the Puppet agent on %s is disabled: %s", m.Name, m.Puppet.Disabled.Message)
	}
	if withFlag(command, "noop", m.Puppet.Noop) {
		fs.Add(finding.PuppetNoop, m.Name, "Puppet would run in noop mode, and not apply the new list of members")
	}
	if withFlag(command, "use_cached_catalog", m.Puppet.UseCachedCatalog) {
		fs.Add(finding.PuppetCached, m.Name, "Puppet would apply its cached catalog, with the old list of members")
	}
	return fs
}

// withFlag is the value of one of Puppet's switches: as the command's last flag for it says, or else as configured.
func withFlag(command, setting string, configured bool) bool {
	flags := regexp.MustCompile(`--(no-)?`+setting+`\b`).FindAllStringSubmatch(command, -1)
	if flags == nil {
		return configured
	}
	return flags[len(flags)-1][1] == ""
}
