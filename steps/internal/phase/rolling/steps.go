package rolling

import (
	"context"
	"fmt"
	"io"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/evict"
	"kwiz/steps/internal/step"
)

// taint gives a node that awaits its turn a PreferNoSchedule taint, until untaint or the end of the run.
// So most pods move once, to a node that is done.
func taint(s *cluster.Survey, node string) engine.Step {
	return engine.Step{
		ID: "steer", Title: "Taint PreferNoSchedule", Timeout: s.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error {
			if err := taintCleanup.Add(ctx, node); err != nil {
				return err
			}
			return s.API.Taint(ctx, node, kube.PendingMaintenance)
		},
	}
}

func untaint(s *cluster.Survey, node string) engine.Step {
	return engine.Step{
		ID: "stop-steering", Title: "Remove the taint", Timeout: s.Timeouts.Step,
		Do: func(ctx context.Context) error {
			err := s.API.RemoveTaint(ctx, node, kube.PendingMaintenance)
			if err == nil {
				taintCleanup.Drop(ctx, node)
			}
			return err
		},
	}
}

const (
	recordWorkloads = "note-workloads"
	awaitWorkloads  = "workloads"
)

// watchWorkloads gives a step for before a drain, and one for after, which waits until the node's workloads have as
// many ready replicas as before. earlier lists the workloads that an unfinished run has recorded, and not seen recover.
func watchWorkloads(s *cluster.Survey, node string, earlier []event.Item) (record, await engine.Step) {
	var workloads []kube.Workload
	record = engine.Step{
		ID: recordWorkloads, Title: "Record ready replicas", Timeout: s.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) (err error) {
			if workloads, err = s.API.Workloads(ctx, node); err != nil {
				return err
			}
			for _, item := range earlier {
				workloads = append(workloads, kube.ParseWorkload(item))
			}
			workloads = lists.Distinct(workloads)
			for _, w := range workloads {
				engine.Report(ctx, w.Item())
			}
			return nil
		},
	}
	await = step.Wait(s, awaitWorkloads, "Wait for ready replicas", func(ctx context.Context) error {
		drained := s.API.Now()
		return engine.Await(ctx,
			"the workloads from "+node+" to be ready again", func(ctx context.Context) error {
				for ; len(workloads) > 0; workloads = workloads[1:] {
					if err := s.API.Recovered(ctx, workloads[0], drained); err != nil {
						return engine.WithFix(err,
							"Find out why the workload's pods are not ready: `kubectl describe pod`.")
					}
				}
				return nil
			})
	})
	await.Skippable, await.Needs = true, func(ctx context.Context) time.Duration {
		return evict.RecoveryDeadline(ctx, s, workloads)
	}
	return record, await
}

// health runs the operator's health hook, if there is one, until it passes. m is nil ahead of the first node's turn.
func (r *Roll) health(m *cluster.Machine) []engine.Step {
	s, command := r.Env.Survey, r.Env.Config.Hooks.Health
	if command == "" {
		return nil
	}
	await := step.Wait(s, "health", "Health hook: "+redact.Program(command), func(ctx context.Context) error {
		return engine.Retryable(engine.During(ctx, "the health hook to pass", func() error {
			return step.RunLocal(ctx, s, command, step.HookVariables(m, r.Env.HookVariables), io.Discard)
		}))
	})
	await.Skippable = true
	return []engine.Step{await}
}

// watchCanary holds the run for a time, in which the node must stay Ready.
func watchCanary(s *cluster.Survey, m *cluster.Machine, pause time.Duration) engine.Step {
	return engine.Step{
		ID: "canary", Title: "Watch the canary for " + pause.String(), Timeout: pause + s.Timeouts.Step,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			until, what := time.Now().Add(pause), "the canary "+m.Name+" to stay Ready for "+pause.String()
			return engine.Await(ctx, what, func(ctx context.Context) error {
				switch node, _, err := s.API.Node(ctx, m.Name); {
				case err != nil:
					return err
				case !node.Ready():
					return engine.WithFix(fmt.Errorf("the canary %s is not Ready: %s", m.Name, node.Problem),
						"Read the kubelet's log: `kwiz node logs "+m.Name+"`.")
				case time.Now().Before(until):
					return engine.NotYet("the canary is Ready so far")
				}
				return nil
			})
		},
	}
}

// forgetCommand gives up an earlier reboot's command, which the operator has skipped or accepted as it is.
// Left on the host, it would keep the node cordoned after any later failure.
func forgetCommand(s *cluster.Survey, m *cluster.Machine) engine.Step {
	base := engine.Step{ID: "forget-run", Title: "Clear the unfinished --run", Timeout: s.Timeouts.Step}
	return step.OnHost(s, m, base,
		func(_ context.Context, f *host.Progress) (bool, error) { return f.Jobs[host.Maintenance] == "", nil },
		func(ctx context.Context, h host.Host, f *host.Progress) error {
			if f.Jobs[host.Maintenance] == host.Running {
				return engine.NotYet("the --run command of an earlier reboot is still running on %s", m.Name)
			}
			return h.ClearPending(ctx, host.Maintenance)
		})
}

var taintCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "steer", Title: "Remove the PreferNoSchedule taint from %s",
	Undo: func(ctx context.Context, s *cluster.Survey, node string) error {
		return s.API.RemoveTaint(ctx, node, kube.PendingMaintenance)
	},
	Remains: step.NodeShows(func(n kube.Node) bool { return n.Has(kube.PendingMaintenance) }),
})
