package act

import (
	"context"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
)

// MarkForReboot notes on the host what is due, which lets Maintain and Reboot tell whether they have happened.
func (a Actor) MarkForReboot(m *cluster.Machine, withCommand bool) engine.Step {
	return engine.Step{
		ID: "mark", Title: "Mark for a reboot", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			if withCommand {
				if err := a.Host(m).MarkPending(ctx, host.Maintenance); err != nil {
					return err
				}
			}
			return a.Host(m).MarkForReboot(ctx)
		},
	}
}

// Maintain runs the operator's command on the machine.
func (a Actor) Maintain(m *cluster.Machine, command string) engine.Step {
	step := engine.Step{ID: "run", Title: "Run " + redact.Program(command), Timeout: a.Config.Timeouts.Reboot, Skippable: true, Disrupts: engine.WholeHost}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.Maintenance] == "", nil },
		func(ctx context.Context, h host.Host, _ *host.Facts) error {
			// Again, for a host that somebody has rebooted since the command last failed.
			if err := h.MarkForReboot(ctx); err != nil {
				return err
			}
			err := engine.During(ctx, "the command to finish", func() error { return h.Maintain(ctx, command) })
			if engine.IsRetryable(err) {
				return err
			}
			return engine.WithFix(err, "See its output. The host has not been rebooted.")
		})
}

// ForgetCommand gives up an earlier reboot's command, which the operator has skipped or accepted as it is.
// Left on the host, it would keep the node cordoned after any later failure.
func (a Actor) ForgetCommand(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "forget-run", Title: "Forget the unfinished --run command", Timeout: a.Config.Timeouts.Step}
	return a.onHost(m, step,
		func(_ context.Context, f *host.Facts) (bool, error) { return f.Jobs[host.Maintenance] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Facts) error {
			if f.Jobs[host.Maintenance] == host.Running {
				return engine.NotYet("the --run command of an earlier reboot is still running on %s", m.Name)
			}
			return h.ClearPending(ctx, host.Maintenance)
		})
}

// Reboot restarts the machine, and waits until it answers from a new boot.
func (a Actor) Reboot(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "reboot", Title: "Reboot", Timeout: a.Config.Timeouts.Reboot, Disrupts: engine.WholeHost,
		Done: func(ctx context.Context) (bool, error) {
			boot, err := a.Host(m).Boot(ctx)
			return err == nil && !boot.Due, err
		},
		Do: func(ctx context.Context) error {
			a.API.Avoid(m.Name)
			told := false
			return engine.Await(ctx, m.Name+" to come back", func(ctx context.Context) error {
				switch boot, err := a.Host(m).Boot(ctx); {
				case err != nil: // a host that is going down or coming up fails in many ways, a refused login among them
					return engine.WithFix(engine.NotYet("%v", err), "Look at the console of "+m.Name+".")
				case !boot.Due:
					return nil
				case !told:
					if err := a.Host(m).Reboot(ctx); err != nil {
						return err
					}
					told = true
				}
				return engine.NotYet("it has not gone down yet")
			})
		},
	}
}

// AwaitBooted waits until the node is Ready by the word of this boot's kubelet, and its member of etcd, if any, is back.
func (a Actor) AwaitBooted(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "ready", Title: "Wait until Ready", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			boot, err := a.Host(m).Boot(ctx)
			if err != nil {
				return err
			}
			return a.awaitKubelet(ctx, m, m.Name+" to be Ready", func(ctx context.Context) error {
				if node, _, err := a.API.Node(ctx, m.Name); err != nil {
					return err
				} else if node.BootID != boot.ID {
					return engine.NotYet("its kubelet has not reported since the reboot")
				}
				if _, isMember := a.Member(m); isMember {
					if err := a.healthyMember(ctx, m); err != nil {
						return err
					}
				}
				return a.nodeReady(ctx, m.Name, noVersion)
			})
		},
	}
}
