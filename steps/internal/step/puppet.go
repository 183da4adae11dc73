package step

import (
	"cmp"
	"context"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// DisablePuppet keeps Puppet's own schedule off a host until EnablePuppet, or until the run ends.
// It waits for a Puppet run that is in progress. It does nothing on a host that turns out to have no agent.
func DisablePuppet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "disable-puppet", Title: "Disable Puppet", Timeout: s.Timeouts.Puppet,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			agent, err := s.Agent(ctx, m)
			if err != nil || !agent.Installed() {
				return err
			}
			if err := puppetCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			disabled, err := s.Host(m).DisablePuppet(ctx, agent)
			if err != nil {
				return err
			}
			if disabled.ByOperator {
				puppetCleanup.Drop(ctx, m.Name)
				engine.Logf(ctx, "Puppet is already disabled, and stays disabled: %s", disabled.Message)
			}
			return AwaitPuppetIdle(ctx, s.Host(m), agent)
		},
	}
}

// EnablePuppet undoes DisablePuppet.
func EnablePuppet(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "enable-puppet", Title: "Enable Puppet again", Timeout: s.Timeouts.Step, Harmless: true, Skippable: true,
		Done: func(ctx context.Context) (bool, error) { return !puppetCleanup.IsPending(ctx, m.Name), nil },
		Do: func(ctx context.Context) error {
			err := CleanUp(ctx, s, puppetCleanup.of(m.Name))
			if err == nil {
				puppetCleanup.Drop(ctx, m.Name)
			}
			return err
		},
	}
}

// AwaitPuppetIdle waits until no Puppet run is in progress on the host.
func AwaitPuppetIdle(ctx context.Context, h host.Host, agent host.Puppet) error {
	return engine.Await(ctx, "the Puppet run in progress to finish", func(ctx context.Context) error {
		return h.PuppetIdle(ctx, agent)
	})
}

// WithPuppetEnabled lifts kwiz's own lock on a machine's agent for work that runs Puppet, by whatever command.
// A scheduled run may begin meanwhile. It has ended when this returns.
func WithPuppetEnabled(ctx context.Context, s *cluster.Survey, m *cluster.Machine, work func() error) error {
	if !puppetCleanup.IsPending(ctx, m.Name) {
		return work()
	}
	h := s.Host(m)
	agent, err := s.Agent(ctx, m)
	if err != nil {
		return err
	}
	if err = h.EnablePuppet(ctx, agent); err == nil {
		err = work()
	}
	// Also after a timeout, since the operator may skip the step and go on.
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Timeouts.Step)
	defer cancel()
	if _, relockErr := h.DisablePuppet(lasting, agent); cmp.Or(err, relockErr) != nil {
		return cmp.Or(err, relockErr)
	}
	return AwaitPuppetIdle(ctx, h, agent)
}

// OperatorCommand calls run, which runs a command of the operator's for a machine, or with nil for none.
// If the command names Puppet, the machine's agent is enabled meanwhile.
func OperatorCommand(ctx context.Context, s *cluster.Survey, m *cluster.Machine, text string, run func() error) error {
	if m != nil && strings.Contains(text, "puppet") {
		return WithPuppetEnabled(ctx, s, m, run)
	}
	return run()
}

var puppetCleanup = DefineCleanup(Cleanup{
	Kind: "puppet", Title: "Enable Puppet on %s", OnHost: true, NoCluster: true,
	Undo: func(ctx context.Context, s *cluster.Survey, name string) error {
		m := s.Facts.Machines[name]
		agent, err := s.Agent(ctx, m)
		if err != nil || !agent.Installed() {
			return err
		}
		return s.Host(m).EnablePuppet(ctx, agent)
	},
	Remains: func(ctx context.Context, s *cluster.Survey, name string) (bool, error) {
		m := s.Facts.Machines[name]
		agent, err := s.Agent(ctx, m)
		if err != nil || !agent.Installed() {
			return false, err
		}
		disabled, err := s.Host(m).PuppetDisabled(ctx, agent)
		return disabled.ByKwiz, err
	},
})
