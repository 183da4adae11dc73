package evict

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/step"
)

// Cordon keeps new pods off a node, until keepCordon or RestoreScheduling, or
// else until the run ends. An operator's own cordon is never taken over.
func Cordon(s *cluster.Survey, d *Facts, node string) engine.Step {
	var now kube.Node
	return engine.Step{
		ID: "cordon", Title: "Cordon", Timeout: s.Timeouts.Step, Permissions: []string{"patch nodes"},
		Done: func(ctx context.Context) (bool, error) {
			n, exists, err := s.API.Node(ctx, node)
			now = n
			return !exists || n.StaysCordoned(), err
		},
		Guard: func(ctx context.Context) error {
			pods, err := s.API.NodePods(ctx, node, d.options.filter())
			return cmp.Or(err, d.guardLosses(node, pods))
		},
		Do: func(ctx context.Context) error {
			if err := cordonCleanup.Add(ctx, node); err != nil || now.Changed {
				return err
			}
			return s.API.SetScheduling(ctx, node, kube.TempCordoned)
		},
	}
}

// CordonNew cordons a node that has just joined. Only RestoreScheduling uncordons it.
func CordonNew(ctx context.Context, s *cluster.Survey, node string) error {
	if err := cordonCleanup.Add(ctx, node); err != nil {
		return err
	}
	return s.API.SetScheduling(ctx, node, kube.Unverified)
}

// keepCordon makes the run's cordon outlast it.
func keepCordon(s *cluster.Survey, node string) engine.Step {
	return closeCordon(s, node, "keep-cordon", "Leave node cordoned", kube.Cordoned)
}

// RestoreScheduling removes the run's cordon, and leaves one that was there before.
func RestoreScheduling(s *cluster.Survey, node string) engine.Step {
	return closeCordon(s, node, "uncordon", "Uncordon", kube.Open)
}

func closeCordon(s *cluster.Survey, node, id, title string, state kube.Scheduling) engine.Step {
	return engine.Step{
		ID: id, Title: title, Timeout: s.Timeouts.Step, Permissions: []string{"patch nodes"},
		Done: func(ctx context.Context) (bool, error) {
			n, _, err := s.API.Node(ctx, node)
			return !n.TempCordoned, err
		},
		Do: func(ctx context.Context) error {
			if err := s.API.SetScheduling(ctx, node, state); err != nil {
				return err
			}
			cordonCleanup.Drop(ctx, node)
			return nil
		},
	}
}

// KeepCordonedUntilHealthy has the first step that changes anything record on the cordoned Node that work has begun.
// The record is in the cluster, so that it holds for whichever run comes to uncordon the node.
func KeepCordonedUntilHealthy(s *cluster.Survey, name string, steps []engine.Step) []engine.Step {
	noted := false
	for i, base := range steps {
		steps[i].Do = func(ctx context.Context) error {
			if !noted && !base.Harmless {
				if err := noteChange(ctx, s, name); err != nil {
					return err
				}
				noted = true
			}
			return base.Do(ctx)
		}
	}
	return steps
}

func noteChange(ctx context.Context, s *cluster.Survey, name string) error {
	if node, _, err := s.API.Node(ctx, name); err != nil || !node.TempCordoned {
		return err
	}
	return s.API.SetScheduling(ctx, name, kube.Changed)
}

// UncordonIfHealthy runs the cleanup of an earlier run's cordon now. What it cannot do is left for the run's end.
func UncordonIfHealthy(s *cluster.Survey, name string) engine.Step {
	return engine.Step{
		ID: "uncordon-if-healthy", Title: "Uncordon if healthy", Timeout: s.Timeouts.Ready,
		Permissions: []string{"patch nodes"},
		Do: func(ctx context.Context) error {
			if err := uncordonIfHealthy(ctx, s, name); err != nil {
				engine.Logf(ctx, "%v", err)
			} else {
				cordonCleanup.Drop(ctx, name)
			}
			return nil
		},
	}
}

// uncordonIfHealthy removes the run's own cordon, unless the node was changed and is not proven healthy.
func uncordonIfHealthy(ctx context.Context, s *cluster.Survey, name string) error {
	node, _, err := s.API.Node(ctx, name)
	if err != nil || !node.TempCordoned {
		return err
	}
	if node.Changed {
		if doubt := proveHealthy(ctx, s, node); doubt != nil {
			why := fmt.Sprintf(
				"%s stays cordoned, because it was changed and is not verified as healthy: %v", name, doubt)
			fix := "Repair %s, then run `kwiz resume` or repeat the operation. " +
				"To accept the node as it is, run `kwiz uncordon %[1]s`."
			return engine.WithFix(engine.KeptError(why), fmt.Sprintf(fix, name))
		}
	}
	return s.API.SetScheduling(ctx, name, kube.Open)
}

// proveHealthy waits for nothing but a test pod.
func proveHealthy(ctx context.Context, s *cluster.Survey, node kube.Node) error {
	if node.Unverified {
		return errors.New("the node has not passed its tests")
	}
	if err := proveRunning(ctx, s, node); err != nil {
		return err
	}
	return verify.Node(ctx, s, node.Name, nil)
}

// proveRunning asks the host too: a Node says Ready for most of a minute after its kubelet has gone.
func proveRunning(ctx context.Context, s *cluster.Survey, node kube.Node) error {
	if !node.Ready() {
		return fmt.Errorf("the node is not Ready: %s", node.Problem)
	}
	h, listed := s.Facts.Config.Host(node.Name)
	if !listed {
		return cluster.ErrUnlisted
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	m := &cluster.Machine{Host: h}
	boot, err := s.Host(m).Boot(ctx)
	if err == nil {
		m.Facts, err = s.Host(m).Probe(ctx)
	}
	switch {
	case err != nil:
		return errors.New("the host does not answer")
	case m.Jobs[host.Maintenance] != "":
		return errors.New("the --run command has not succeeded")
	case m.Jobs[host.RuntimeTrial] != "":
		return errors.New("the new containerd has not been tested")
	case boot.Due:
		return errors.New("the host has not been rebooted")
	case boot.ID != node.BootID:
		return errors.New("the kubelet has not reported since the reboot")
	case !m.KubeletActive:
		return errors.New("the kubelet is not running")
	case m.Binary(host.Kubelet).Version != node.Kubelet:
		return errors.New("the installed kubelet has not reported")
	}
	return step.Serving(ctx, s, m)
}

var cordonCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "cordon", Title: "Uncordon %s",
	Undo: uncordonIfHealthy, Remains: step.NodeShows(func(n kube.Node) bool { return n.TempCordoned }),
})
