package restore

import (
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/rebuild"
	"kwiz/steps/internal/step"
)

var controllers = []string{kubeadm.ControllerManager, kubeadm.Scheduler}

// stopAPIServer stops the controllers too, since they act on what they remember.
// While its manifest is parked, the API server gets the external members as they will be.
func (r *Facts) stopAPIServer(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "stop", Title: "Stop the API server", Timeout: s.Timeouts.Ready,
		Do: func(ctx context.Context) error {
			if err := restartCleanup.Add(ctx, m.Name); err != nil {
				return err
			}
			h := s.Host(m)
			if err := h.StopPods(ctx, "", step.APIComponents...); err != nil || !r.External {
				return err
			}
			_, manifest := m.Manifest(kubeadm.APIServer)
			edited := rebuild.WithEtcdServers(string(manifest), m.APIServer(), r.Rebuild.Members, r.Record.Lost)
			if edited == string(manifest) {
				return nil
			}
			return h.Replace(ctx, host.Parked+"/"+kubeadm.APIServer+".yaml", []byte(edited))
		},
	}
}

// startPods gives the kubelet the manifests back, and starts it if it is stopped.
func startPods(ctx context.Context, h host.Host, components ...string) error {
	if err := h.Unpark(ctx, components...); err != nil {
		return err
	}
	if now, err := h.ProbeState(ctx); err != nil || now.KubeletActive {
		return err
	}
	return h.RestartKubelet(ctx, "")
}

func startAPIServer(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start the API server", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			if err := startPods(ctx, s.Host(m), kubeadm.APIServer); err != nil {
				return err
			}
			ready := func(ctx context.Context) error { return engine.Retryable(s.API.Ready(ctx, s.Server(m, m.Facts))) }
			if err := step.WaitForKubelet(ctx, s, m, "the API server on "+m.Name+" to be ready", ready); err != nil {
				return err
			}
			// A snapshot that a run took holds that run's Lease.
			return s.API.Lease().Delete(ctx)
		},
	}
}

// startControllers spares them the wait for the leaders that the snapshot names.
func (r *Facts) startControllers(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "start", Title: "Start controllers and scheduler", Timeout: s.Timeouts.Ready, Interruptible: true,
		Do: func(ctx context.Context) error {
			for _, component := range controllers {
				if err := s.API.DeleteStaleLeadership(ctx, component, r.Cluster.LatestClock()); err != nil {
					return err
				}
			}
			if err := startPods(ctx, s.Host(m), controllers...); err != nil {
				return err
			}
			return step.AwaitControllers(ctx, s, m)
		},
	}
}
