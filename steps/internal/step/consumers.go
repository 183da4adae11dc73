package step

import (
	"context"
	"slices"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
)

// StaleConsumers lists the containers on the machine, other than kubeadm's own, that started before one of the files
// with credentials changed.
func StaleConsumers(ctx context.Context, s *cluster.Survey, m *cluster.Machine, files []string,
) ([]host.Consumer, error) {
	all, err := s.Host(m).Consumers(ctx, files...)
	return slices.DeleteFunc(all, func(c host.Consumer) bool {
		isKubeadms := func(component string) bool { return c.Pod == component+"-"+m.Name }
		return !c.Stale || c.Pod == "" || slices.ContainsFunc(kubeadm.Components, isKubeadms)
	}), err
}

// Restartable leaves out a container that would not start again, such as a Job's.
func Restartable(ctx context.Context, s *cluster.Survey, all []host.Consumer) (found []host.Consumer, err error) {
	for _, c := range all {
		restarts := c.IsStatic
		if !restarts && s.API != nil {
			if restarts, err = s.API.AlwaysRestarts(ctx, c.Namespace, c.Pod); err != nil {
				return nil, err
			}
		}
		if restarts {
			found = append(found, c)
		}
	}
	return found, nil
}

// RestartConsumers restarts the StaleConsumers, one after another. Until then they hold the old certificate,
// and would fail on the day that it expires.
func RestartConsumers(s *cluster.Survey, m *cluster.Machine, files []string) engine.Step {
	var stale []host.Consumer
	return engine.Step{
		ID: "restart-consumers", Title: "Restart pods with old certificates",
		Timeout: s.Timeouts.Ready, Skippable: true,
		Done: func(ctx context.Context) (_ bool, err error) {
			if stale, err = StaleConsumers(ctx, s, m, files); err == nil {
				stale, err = Restartable(ctx, s, stale)
			}
			return err == nil && len(stale) == 0, err
		},
		Do: func(ctx context.Context) error {
			for _, old := range stale {
				engine.Logf(ctx, "restarting %s of the pod %s/%s", old.Program, old.Namespace, old.Pod)
				if err := s.Host(m).EndConsumer(ctx, old); err != nil {
					return err
				}
				err := WaitForKubelet(ctx, s, m, old.Pod+" to run again", func(ctx context.Context) error {
					now, err := s.Host(m).Consumers(ctx, files...)
					isBack := func(c host.Consumer) bool { return c.Pod == old.Pod && !c.Stale }
					if err == nil && !slices.ContainsFunc(now, isBack) {
						return engine.NotYet("the kubelet has not started the container yet")
					}
					return err
				})
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
}
