package rollout

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/step"
)

// steadyLeader is how long one process must renew the lease. It starts its controllers in the first second or two.
const steadyLeader = 5 * time.Second

// awaitLeaders proves the controller manager and the scheduler. Those read most of their settings only once they
// lead, so one that is healthy as a standby may still crash.
func (r Rollout) awaitLeaders(s *cluster.Survey) (steps []engine.Step) {
	for _, component := range []string{kubeadm.ControllerManager, kubeadm.Scheduler} {
		if len(r.Restarted(component)) > 0 || slices.ContainsFunc(s.Facts.APIServers(), r.hasBackup) {
			steps = append(steps, step.Wait(s, component, "Wait for "+component, func(ctx context.Context) error {
				return r.awaitLeader(ctx, s, component)
			}))
		}
	}
	return steps
}

func (r Rollout) awaitLeader(ctx context.Context, s *cluster.Survey, component string) error {
	var pod kubeadm.StaticPod
	var crashing []step.FailFast
	for _, m := range s.Facts.APIServers() {
		now, err := s.Host(m).ProbeState(ctx)
		if err != nil {
			return err
		}
		check, err := trial.PodsCrashing(ctx, s, m, component)
		if err != nil {
			return err
		}
		pod, crashing = now.StaticPod(component), append(crashing, r.withOwnFix(check))
	}
	// A scheduler's --config may name another lease, or none.
	if pod.Flag("leader-elect") == "false" || pod.Flag("config") != "" {
		return nil
	}
	namespace := cmp.Or(pod.Flag("leader-elect-resource-namespace"), "kube-system")
	name := cmp.Or(pod.Flag("leader-elect-resource-name"), component)

	var first kube.Leadership
	leads := func(ctx context.Context) error {
		now, err := s.API.Leadership(ctx, namespace, name)
		if err != nil {
			return err
		}
		if now.Holder != first.Holder {
			first = now
		}
		if now.Holder == "" || now.Renewed.Sub(first.Renewed) < steadyLeader {
			return engine.NotYet("no process has held the lease for %v yet", steadyLeader)
		}
		return nil
	}
	await := func(ctx context.Context) error { return engine.Await(ctx, "a new "+component+" to lead", leads) }
	return step.WithFailFast(ctx, await, crashing...)
}
