package step

import (
	"context"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kubeadm"
)

// MoveControllers has a standby take over from a controller manager or scheduler that leads on a machine whose API
// server has stopped. The standby would wait 15 s for the Lease to expire, and meanwhile no Service would drop a pod.
// A failure only costs that time.
func MoveControllers(ctx context.Context, s *cluster.Survey, m *cluster.Machine) {
	if len(s.Facts.APIServers()) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	for _, component := range []string{kubeadm.ControllerManager, kubeadm.Scheduler} {
		if err := releaseLease(ctx, s, m, component); err != nil {
			engine.Logf(ctx, "cannot move the leadership of %s: %v", component, err)
		}
	}
}

// releaseLease ends the leader's process first, so that there are never two leaders.
func releaseLease(ctx context.Context, s *cluster.Survey, m *cluster.Machine, component string) error {
	leader, err := s.API.Leadership(ctx, "kube-system", component)
	hostname, _, _ := strings.Cut(strings.ToLower(leader.Holder), "_") // the rest is unique to the process
	if err != nil || hostname != m.Name && !strings.HasPrefix(hostname, m.Name+".") {
		return err
	}
	running, err := s.Host(m).Readers(ctx, component)
	if err != nil {
		return err
	}
	for _, process := range running {
		if err := Terminate(ctx, s.Host(m), component, process); err != nil {
			return err
		}
	}
	engine.Logf(ctx, "moving the leadership of %s to another control plane", component)
	return s.API.ReleaseLeadership(ctx, component, leader.Holder)
}
