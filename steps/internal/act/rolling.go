package act

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
)

func owedWelcome(node string) event.Cleanup {
	return event.Cleanup{Kind: steerDebt, Object: node, Title: "Stop steering pods away from " + node}
}

// SteerAway has the scheduler prefer other nodes to one that awaits its turn, until
// StopSteering or the end of the run. So most pods move once, to a node that is done.
func (a Actor) SteerAway(node string) engine.Step {
	return engine.Step{
		ID: "steer", Title: "Steer pods away", Timeout: a.Config.Timeouts.Step, Skippable: true,
		Do: func(ctx context.Context) error {
			if err := engine.AddCleanup(ctx, owedWelcome(node)); err != nil {
				return err
			}
			return a.API.Taint(ctx, node, kube.PendingMaintenance)
		},
	}
}

// StopSteering undoes SteerAway.
func (a Actor) StopSteering(node string) engine.Step {
	return engine.Step{
		ID: "stop-steering", Title: "Stop steering pods away", Timeout: a.Config.Timeouts.Step,
		Do: func(ctx context.Context) error {
			err := a.API.RemoveTaint(ctx, node, kube.PendingMaintenance)
			if err == nil {
				engine.DropCleanup(ctx, owedWelcome(node))
			}
			return err
		},
	}
}

const (
	noteWorkloads = "note-workloads"
	// AwaitWorkloads is the ID of the step that waits for what a drain has moved.
	AwaitWorkloads = "workloads"
)

// NotesWorkloads reports whether the items of the step with this path are workloads.
func NotesWorkloads(path string) bool { return strings.HasSuffix(path, "/"+noteWorkloads) }

// WatchWorkloads gives a step for before a drain, and one for after, which waits until the workloads that had pods
// on the node have as many ready as they had. earlier are those that an unfinished run has noted, and not seen recover.
func (a Actor) WatchWorkloads(node string, earlier []event.Item) (note, await engine.Step) {
	var workloads []kube.Workload
	note = engine.Step{
		ID: noteWorkloads, Title: "Note the workloads", Timeout: a.Config.Timeouts.Step, Harmless: true,
		Do: func(ctx context.Context) (err error) {
			if workloads, err = a.API.Workloads(ctx, node); err != nil {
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
	await = engine.Step{
		ID: AwaitWorkloads, Title: "Wait for the workloads", Timeout: a.Config.Timeouts.Ready,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			return engine.Await(ctx, "the workloads that left "+node+" to be ready again", func(ctx context.Context) error {
				for ; len(workloads) > 0; workloads = workloads[1:] {
					if err := a.API.Recovered(ctx, workloads[0]); err != nil {
						return engine.WithFix(err, "See why with kubectl describe, on its pods that are not ready.")
					}
				}
				return nil
			})
		},
	}
	return note, await
}

// AwaitHealth runs the operator's health command until it passes; after work on a machine, or with none before any.
func (a Actor) AwaitHealth(m *cluster.Machine, variables []string) engine.Step {
	command := a.Config.Hooks.Health
	return engine.Step{
		ID: "health", Title: "Health: " + redact.Program(command), Timeout: a.Config.Timeouts.Ready,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			return engine.Retryable(engine.During(ctx, "the health command to pass", func() error {
				return a.runHere(ctx, command, about(m, variables), io.Discard)
			}))
		},
	}
}

// WatchCanary holds the run for a time, in which the node must stay Ready.
func (a Actor) WatchCanary(m *cluster.Machine, pause time.Duration) engine.Step {
	return engine.Step{
		ID: "canary", Title: "Watch it for " + pause.String(), Timeout: pause + a.Config.Timeouts.Step,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			until := time.Now().Add(pause)
			return engine.Await(ctx, "the canary "+m.Name+" to stay Ready for "+pause.String(), func(ctx context.Context) error {
				switch node, _, err := a.API.Node(ctx, m.Name); {
				case err != nil:
					return err
				case !node.Ready():
					return engine.WithFix(fmt.Errorf("the canary is not Ready: %s", node.Problem), "See journalctl -u kubelet on "+m.Name+".")
				case time.Now().Before(until):
					return engine.NotYet("all is well so far")
				}
				return nil
			})
		},
	}
}
