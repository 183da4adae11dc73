package evict

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/step"
)

// MarkChanging has the first of the steps that changes anything note on the cordoned node that work has begun.
// The note is in the cluster, so that it holds for whichever run comes to lift the cordon.
func MarkChanging(s *cluster.Survey, name string, steps []engine.Step) []engine.Step {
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

// uncordonIfHealthy lifts the run's own cordon, unless the node was changed and is not proven healthy.
func uncordonIfHealthy(ctx context.Context, s *cluster.Survey, name string) error {
	node, _, err := s.API.Node(ctx, name)
	if err != nil || !node.TempCordoned {
		return err
	}
	if node.Changed {
		if doubt := proveHealthy(ctx, s, node); doubt != nil {
			kept := engine.KeptError(fmt.Sprintf("%s stays cordoned, since it was changed and is not proven healthy: %v", name, doubt))
			return engine.WithFix(kept, "Repair it, then continue or repeat the operation; or accept it as it is with kwiz uncordon "+name+".")
		}
	}
	return s.API.SetScheduling(ctx, name, kube.Open)
}

// proveHealthy asks the host too, since a Node says Ready for most of a minute after its kubelet has gone. It does not wait.
func proveHealthy(ctx context.Context, s *cluster.Survey, node kube.Node) error {
	if !node.Ready() {
		return fmt.Errorf("it is not Ready: %s", node.Problem)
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
		return errors.New("its host does not answer")
	case m.Jobs[host.Maintenance] != "":
		return errors.New("the --run command has not succeeded")
	case boot.Due:
		return errors.New("it has not been rebooted")
	case boot.ID != node.BootID:
		return errors.New("its kubelet has not reported since the reboot")
	case !m.KubeletActive:
		return errors.New("its kubelet is not running")
	case m.Programs[host.Kubelet].Version != node.Kubelet:
		return errors.New("the kubelet that is installed has not reported")
	}
	return step.Serving(ctx, s, m)
}

var cordonCleanup = step.DefineCleanup(step.Cleanup{
	Kind: "cordon", Title: "Uncordon %s",
	Undo: uncordonIfHealthy, Remains: step.NodeShows(func(n kube.Node) bool { return n.TempCordoned }),
})
