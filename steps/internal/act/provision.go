package act

import (
	"context"
	"fmt"
	"strings"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
)

// Provision has the operator's command make the machine. It is listed at once, so that no later run makes another.
func (a Actor) Provision(m *cluster.Machine, variables []string) engine.Step {
	command := a.Config.Hooks.Provision
	return engine.Step{
		ID: "provision", Title: "Provision: " + redact.Program(command), Timeout: a.Config.Timeouts.Hook,
		Do: func(ctx context.Context) error {
			if m.Address == "" {
				var said lastLine
				if err := engine.During(ctx, "the machine to be made", func() error { return a.runHere(ctx, command, about(m, variables), &said) }); err != nil {
					return err
				}
				if err := config.CheckAddress(said.String()); err != nil {
					return engine.WithFix(fmt.Errorf("the hook's last line: %w", err), "Have it print the machine's address last, alone on a line.")
				}
				a.Locate(m, said.String())
			}
			return config.AddHost(a.Config.Path, m.Host)
		},
	}
}

// Admit waits for a machine that was just made, and lets vet judge it.
func (a Actor) Admit(m *cluster.Machine, vet func(context.Context) error) engine.Step {
	return engine.Step{
		ID: "check", Title: "Check the new host", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			if err := engine.Await(ctx, m.Name+" to answer SSH", func(ctx context.Context) error { return a.Meet(ctx, m) }); err != nil {
				return engine.WithFix(err, "For a host that is new, pass --accept-new-host-keys, or have the hook record its key.")
			}
			return vet(ctx)
		},
	}
}

// Deprovision has the operator's command destroy the machine.
func (a Actor) Deprovision(m *cluster.Machine, variables []string) engine.Step {
	step := a.Hook("deprovision", config.Hook{Run: a.Config.Hooks.Deprovision}, m, variables)
	step.Title = "Deprovision: " + redact.Program(a.Config.Hooks.Deprovision)
	return step
}

// lastLine keeps the end of an output.
type lastLine struct{ end []byte }

func (l *lastLine) Write(p []byte) (int, error) {
	l.end = append(l.end, p...)
	l.end = l.end[max(0, len(l.end)-4096):]
	return len(p), nil
}

func (l *lastLine) String() string {
	text := strings.TrimSpace(string(l.end))
	return strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:])
}
