package act

import (
	"context"
	"errors"
	"fmt"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
)

// Changing has the first of the steps that changes anything note on the cordoned node that work has begun.
// The note is in the cluster, so that it holds for whichever run comes to lift the cordon.
func (a Actor) Changing(name string, steps []engine.Step) []engine.Step {
	noted := false
	for i, step := range steps {
		steps[i].Do = func(ctx context.Context) error {
			if !noted && !step.Harmless {
				if err := a.noteChange(ctx, name); err != nil {
					return err
				}
				noted = true
			}
			return step.Do(ctx)
		}
	}
	return steps
}

func (a Actor) noteChange(ctx context.Context, name string) error {
	if node, _, err := a.API.Node(ctx, name); err != nil || !node.TempCordoned {
		return err
	}
	return a.API.SetScheduling(ctx, name, kube.Changed)
}

// liftCordon lifts the run's own cordon, unless the node was changed and is not proven healthy.
func (a Actor) liftCordon(ctx context.Context, name string) error {
	node, _, err := a.API.Node(ctx, name)
	if err != nil || !node.TempCordoned {
		return err
	}
	if node.Changed {
		if doubt := a.proveHealthy(ctx, node); doubt != nil {
			kept := engine.KeptError(fmt.Sprintf("%s stays cordoned, since it was changed and is not proven healthy: %v", name, doubt))
			return engine.WithFix(kept, "Repair it, then continue or repeat the operation; or accept it as it is with kwiz uncordon "+name+".")
		}
	}
	return a.API.SetScheduling(ctx, name, kube.Open)
}

// proveHealthy asks the host too, since a Node says Ready for most of a minute after its kubelet has gone. It does not wait.
func (a Actor) proveHealthy(ctx context.Context, node kube.Node) error {
	if !node.Ready() {
		return fmt.Errorf("it is not Ready: %s", node.Problem)
	}
	h, listed := a.Config.Host(node.Name)
	if !listed {
		return cluster.ErrUnlisted
	}
	ctx, cancel := context.WithTimeout(ctx, a.Config.Timeouts.Request)
	defer cancel()
	m := &cluster.Machine{Host: h}
	boot, err := a.Host(m).Boot(ctx)
	if err == nil {
		m.Facts, err = a.Host(m).Probe(ctx)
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
	return a.serving(ctx, m)
}
