package trial

import (
	"context"
	"errors"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/step"
)

// crashLoop is how many exits show that a program is broken. The kubelet takes about 15 s to restart one that often.
const crashLoop = 2

// PodsCrashing fails once one of the machine's components has crashed twice from now on. It asks the host:
// the API may be away, and kubeadm takes a pod that crashes in a loop for running, or waits five minutes for it.
func PodsCrashing(ctx context.Context, s *cluster.Survey, m *cluster.Machine, components ...string,
) (step.FailFast, error) {
	h := s.Host(m)
	before, err := h.Restarts(ctx, components...)
	return func(ctx context.Context, _ time.Time) error {
		now, _ := h.Restarts(ctx, components...)
		for logs, restarts := range now {
			name := logs.Component()
			// These two exit for as long as their API server is away, through no fault of their own.
			needsAPI := name == kubeadm.ControllerManager || name == kubeadm.Scheduler
			switch {
			case restarts < before[logs], needsAPI && s.API.Ready(ctx, s.Server(m, m.Facts)) != nil:
				before[logs] = restarts
			case restarts-before[logs] >= crashLoop:
				return engine.WithFix(CrashLoop{name, h.ExitCause(ctx, logs, restarts)},
					"Correct the image or the settings of "+name+", then run `kwiz resume`.")
			}
		}
		return nil
	}, err
}

// errKubeletStopped says nothing of the new static pods, and the old ones would not start either.
var errKubeletStopped = errors.New("the kubelet is not running, so nothing starts the new static pods")

// NoKubelet is the error of static pods that are to be replaced on a machine whose kubelet does not run.
func NoKubelet(m *cluster.Machine) error {
	// Now, since a kubeadm that is waiting for the pods rolls back after five minutes.
	return engine.WithFix(errKubeletStopped,
		"Run `systemctl start kubelet` on "+m.Name+" now, and then `kwiz resume`. "+
			"If it does not stay up, `kwiz node logs "+m.Name+"` shows why.")
}

// KubeletStopped is for work that leaves the machine's kubelet alone.
func KubeletStopped(s *cluster.Survey, m *cluster.Machine) step.FailFast {
	return func(ctx context.Context, _ time.Time) error {
		if !m.KubeletActive || !s.Host(m).Stopped(ctx, "kubelet") {
			return nil
		}
		return NoKubelet(m)
	}
}

// UnitCrashing fails once the machine's unit has crashed more than twice since the work began.
func UnitCrashing(s *cluster.Survey, m *cluster.Machine, unit string) step.FailFast {
	return func(ctx context.Context, began time.Time) error {
		causes, _ := s.Host(m).Crashes(ctx, unit, began)
		if len(causes) <= crashLoop {
			return nil
		}
		return engine.WithFix(CrashLoop{unit, causes[len(causes)-1]},
			"Correct the binary or the settings (`systemctl cat "+unit+"` on "+m.Name+" shows the files), "+
				"then run `kwiz resume`.")
	}
}
