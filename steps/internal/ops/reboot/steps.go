package reboot

import (
	"context"
	"errors"
	"strings"

	"kwiz/engine"
	"kwiz/engine/redact"
	"kwiz/engine/remote"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// markForReboot records on the host what is due, so that runCommand and reboot can tell whether they have happened.
func markForReboot(s *cluster.Survey, m *cluster.Machine, withCommand bool) engine.Step {
	return engine.Step{
		ID: "mark", Title: "Mark reboot as pending", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			if withCommand {
				if err := s.Host(m).MarkPending(ctx, host.Maintenance); err != nil {
					return err
				}
			}
			return s.Host(m).MarkForReboot(ctx)
		},
	}
}

// runCommand runs the operator's command on the machine.
func runCommand(s *cluster.Survey, m *cluster.Machine, command string) engine.Step {
	base := engine.Step{
		ID: "run", Title: "Run " + redact.Program(command), Timeout: s.Timeouts.Reboot,
		Skippable: true, Disrupts: engine.WholeHost,
	}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Progress) (bool, error) { return f.Jobs[host.Maintenance] == "", nil },
		func(ctx context.Context, h host.Host, _ *host.Progress) error {
			// Again, for a host that somebody has rebooted since the command last failed.
			if err := h.MarkForReboot(ctx); err != nil {
				return err
			}
			err := step.OperatorCommand(ctx, s, m, command, func() error {
				return engine.During(ctx, "the command to finish", func() error { return h.Maintain(ctx, command) })
			})
			if engine.IsRetryable(err) {
				return err
			}
			return engine.WithFix(err, "Read the command's output. "+m.Name+" has not been rebooted.")
		})
}

// reboot restarts the machine, and waits until it answers from a new boot.
func reboot(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "reboot", Title: "Reboot", Timeout: s.Timeouts.Reboot, Disrupts: engine.WholeHost,
		Done: func(ctx context.Context) (bool, error) {
			boot, err := s.Host(m).Boot(ctx)
			return err == nil && !boot.Due, err
		},
		Do: func(ctx context.Context) error {
			h := s.Host(m)
			if err := awaitInhibitors(ctx, h); err != nil {
				return err
			}
			if err := stopAPIServer(ctx, s, m); err != nil {
				return err
			}
			told := false
			err := engine.Await(ctx, m.Name+" to come back", func(ctx context.Context) error {
				switch boot, err := h.Boot(ctx); {
				case errors.As(err, new(*remote.SecretError)): // no wait brings a one-time code
					return engine.WithFix(err, "Run `kwiz resume` on a terminal, where kwiz can prompt you.")
				case err != nil: // a host that is going down or coming up fails in many ways, such as a refused login
					return engine.WithFix(engine.NotYet("%v", err), "Check the console of "+m.Name+".")
				case !boot.Due:
					return nil
				case !told:
					if err := h.Reboot(ctx); err != nil {
						return err
					}
					told = true
				}
				return engine.NotYet("the host has not shut down yet")
			})
			if err == nil {
				return step.EndWithdrawal(ctx, s, m)
			}
			if !told {
				_ = step.EndWithdrawal(ctx, s, m)                    // or else the run's cleanup does
				if holders, _ := h.Inhibitors(ctx); holders != nil { // systemd refused for a lock that was just taken
					return engine.Retryable(err)
				}
			}
			return err
		},
	}
}

// stopAPIServer lets the machine's API server leave its load balancer and answer its last requests, which a shutdown
// of the host does not wait for. The manifest stays, so the next boot starts the server whatever becomes of the run.
func stopAPIServer(ctx context.Context, s *cluster.Survey, m *cluster.Machine) error {
	if !m.RunsAPIServer() {
		return nil
	}
	if err := step.WithdrawCleanup.Add(ctx, m.Name); err != nil {
		return err
	}
	engine.Logf(ctx, "stopping the kubelet and the API server")
	ctx = engine.Uninterrupted(ctx)
	defer step.ShortenOutage(ctx, s, m)()
	if err := s.Host(m).Withdraw(ctx, nil, false); err != nil {
		return err
	}
	if err := step.WaitForExit(ctx, s.Host(m), kubeadm.APIServer); err != nil {
		return err
	}
	step.MoveControllers(ctx, s, m)
	return nil
}

// awaitInhibitors waits while a program on the host forbids a shutdown. After such a wait it returns
// a retryable error, so that the step's quorum guard is checked again before the host goes down.
func awaitInhibitors(ctx context.Context, h host.Host) error {
	waited := false
	err := engine.Await(ctx, h.Name+" to allow a reboot", func(ctx context.Context) error {
		holders, err := h.Inhibitors(ctx)
		waited = waited || err != nil || holders != nil
		if holders == nil {
			return err
		}
		return engine.WithFix(engine.NotYet("shutdown is inhibited by %s", strings.Join(holders, "; ")),
			"Let that process finish, or stop it. To list the locks, run `systemd-inhibit --list` on "+h.Name+".")
	})
	if err == nil && waited {
		return engine.NotYet("%s allows a reboot now", h.Name)
	}
	return err
}

// awaitBooted waits until the kubelet of this boot reports Ready, and the machine's member of etcd, if any, is back.
func awaitBooted(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return step.Wait(s, "ready", "Wait until Ready", func(ctx context.Context) error {
		boot, err := s.Host(m).Boot(ctx)
		if err != nil {
			return err
		}
		return step.WaitForKubelet(ctx, s, m, m.Name+" to be Ready", func(ctx context.Context) error {
			if node, _, err := s.API.Node(ctx, m.Name); err != nil {
				return err
			} else if node.BootID != boot.ID {
				return engine.NotYet("the kubelet has not reported since the reboot")
			}
			if _, isMember := s.Facts.Member(m); isMember {
				if err := step.MemberHealth(ctx, s, m); err != nil {
					return err
				}
			}
			return step.NodeReadiness(ctx, s, m.Name, release.Version{})
		})
	})
}
