package node

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// provisionHosts makes the hosts that have no address, and checks them as the others were checked before the run.
func provisionHosts(e *op.Env, c *Change) []op.Stage {
	s, hosts := e.Survey, lists.Filter(c.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	if len(hosts) == 0 {
		return nil
	}
	reviewed := c.CheckHosts()
	preflight := func(ctx context.Context, m *cluster.Machine) error {
		if c.Members.Details != nil {
			maps.Copy(c.Members.Details, s.ReadDetails(ctx, []*cluster.Machine{m}))
		}
		if err := c.readJoining(ctx, e); err != nil {
			return err
		}
		for _, f := range event.Allow(c.CheckHosts(), c.Allow) {
			if f.Blocks() && !slices.Contains(reviewed, f) {
				return engine.WithFix(engine.Refuse("%s: %s (%s)", f.Object, f.Message, f.ID), f.Fix)
			}
		}
		return nil
	}
	return []op.Stage{
		op.Each("provision", "Provision", op.Together, hosts, func(m *cluster.Machine) engine.Step {
			return provision(s, m, e.HookVariables)
		}),
		op.Each("admit", "Check the new hosts", op.InTurn, hosts, func(m *cluster.Machine) engine.Step {
			return admit(s, m, preflight)
		}).As(op.Admit),
	}
}

// provision has the operator's command make the machine. It is listed at once, so that no later run makes another.
func provision(s *cluster.Survey, m *cluster.Machine, variables []string) engine.Step {
	command := s.Facts.Config.Hooks.Provision
	return engine.Step{
		ID: "provision", Title: "Provision: " + redact.Program(command), Timeout: s.Timeouts.Hook,
		Do: func(ctx context.Context) error {
			if m.Address == "" {
				var said lastLine
				if err := engine.During(ctx, "the machine to be made", func() error { return step.RunLocal(ctx, s, command, step.HookVariables(m, variables), &said) }); err != nil {
					return err
				}
				if err := config.CheckAddress(said.String()); err != nil {
					return engine.WithFix(fmt.Errorf("the hook's last line: %w", err), "Have it print the machine's address last, alone on a line.")
				}
				s.Update(func() { m.Address = said.String() })
			}
			return config.AddHost(s.Facts.Config.Path, m.Host)
		},
	}
}

// admit waits for a machine that was just made, and then checks it.
func admit(s *cluster.Survey, m *cluster.Machine, preflight func(context.Context, *cluster.Machine) error) engine.Step {
	return engine.Step{
		ID: "check", Title: "Check the new host", Timeout: s.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			if err := engine.Await(ctx, m.Name+" to answer SSH", func(ctx context.Context) error { return s.ReadProvisioned(ctx, m) }); err != nil {
				return engine.WithFix(err, "For a host that is new, pass --accept-new-host-keys, or have the hook record its key.")
			}
			return preflight(ctx, m)
		},
	}
}

// deprovision has the operator's command destroy the machine.
func deprovision(s *cluster.Survey, m *cluster.Machine, variables []string) engine.Step {
	base := step.Hook(s, "deprovision", config.Hook{Run: s.Facts.Config.Hooks.Deprovision}, m, variables)
	base.Title = "Deprovision: " + redact.Program(s.Facts.Config.Hooks.Deprovision)
	return base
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
