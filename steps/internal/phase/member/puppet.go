package member

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/step"
)

// RunPuppet waits out a run that is in progress, which may have read the old lists, and then runs the agent.
// Puppet may restart whatever the host runs: a member of etcd, or an API server.
func RunPuppet(s *cluster.Survey, e *Facts, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "puppet", Title: "Run Puppet", Timeout: s.Timeouts.Puppet, Skippable: true, Disrupts: engine.WholeHost,
		Guard: func(ctx context.Context) error {
			return engine.Await(ctx, "the Puppet run in progress to end", func(ctx context.Context) error {
				return s.Host(m).PuppetIdle(ctx, e.Details[m.Name].Puppet)
			})
		},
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
			command := s.Facts.Config.Puppet.Command
			return engine.During(ctx, "Puppet to finish", func() error { return s.Host(m).RunPuppet(ctx, command) })
		},
	}
}
