package node

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/step"
	"kwiz/steps/op"
)

// provisionHosts makes the hosts that have no address, and checks them as the others were checked before the run.
func provisionHosts(e *op.Env, c *Change) []op.Stage {
	hosts := lists.Filter(c.Joining, func(m *cluster.Machine) bool { return m.Address == "" })
	if len(hosts) == 0 {
		return nil
	}
	reviewed := c.check()
	create := func(m *cluster.Machine) engine.Step { return provision(e.Survey, m, e.HookVariables) }
	admit := func(m *cluster.Machine) engine.Step { return checkProvisioned(e, c, m, reviewed) }
	return []op.Stage{
		op.Each("provision", "Provision", op.Together, hosts, create),
		op.Each("admit", "Check the new hosts", op.InTurn, hosts, admit).As(op.Admit),
	}
}

// provision has the operator's hook make the machine, and lists the host at once, so that no later run makes another.
func provision(s *cluster.Survey, m *cluster.Machine, variables []string) engine.Step {
	command := s.Facts.Config.Hooks.Provision
	return engine.Step{
		ID: "provision", Title: "Provision: " + redact.Program(command), Timeout: s.Timeouts.Hook,
		Do: func(ctx context.Context) error {
			if m.Address == "" {
				var said lastLine
				run := func() error { return step.RunLocal(ctx, s, command, step.HookVariables(m, variables), &said) }
				if err := engine.During(ctx, "the provision hook to create the machine", run); err != nil {
					return err
				}
				if err := config.CheckAddress(said.String()); err != nil {
					return engine.WithFix(fmt.Errorf("the hook's last line: %w", err),
						"Make the provision hook print the machine's address as its last line.")
				}
				s.Update(func() { m.Address = said.String() })
			}
			return config.AddHost(s.Facts.Config.Path, m.Host)
		},
	}
}

// checkProvisioned waits for a machine that was just made, and refuses on a finding that the operator has not reviewed.
func checkProvisioned(e *op.Env, c *Change, m *cluster.Machine, reviewed finding.List) engine.Step {
	const fix = "For a new host, pass --accept-new-host-keys, or make the provision hook record the host key."
	s := e.Survey
	return engine.Step{
		ID: "check", Title: "Check the new host", Timeout: s.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			read := func(ctx context.Context) error {
				if err := s.ReadProvisioned(ctx, m); err != nil || c.Members.Details == nil {
					return cluster.StillStarting(err)
				}
				maps.Copy(c.Members.Details, s.ReadDetails(ctx, []*cluster.Machine{m}))
				return m.Problem
			}
			if err := engine.Await(ctx, m.Name+" to answer SSH", read); err != nil {
				return engine.WithFix(err, fix)
			}
			delete(c.JoinFacts.Binaries.Sources, m.Name) // a retry asks the mirror again
			if err := c.readJoining(ctx, e); err != nil {
				return err
			}
			return step.RefuseOn(ctx, lists.Without(c.check(), reviewed...), c.Allow)
		},
	}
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
