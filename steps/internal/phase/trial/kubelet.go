package trial

import (
	"cmp"
	"context"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// Kubelet restarts the machine's kubelet, which is installed at version v. host.BackUpKubelet has kept the old one.
// After a rollback the trial stays pending, since the node's upgrade has yet to be done.
func Kubelet(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) error {
	h := s.Host(m)
	rollBack := func(ctx context.Context) error {
		f, err := h.Probe(ctx)
		if err != nil {
			return err
		}
		if err := h.RestoreKubelet(ctx, f, v); err != nil {
			return err
		}
		if f, err = h.Probe(ctx); err != nil {
			return err
		}
		return restartKubelet(ctx, s, m, f.Binary(host.Kubelet).Version)
	}
	prepare := func(ctx context.Context) error {
		node, _, err := s.API.Node(ctx, m.Name)
		if err != nil || node.Kubelet.Minor == v.Minor {
			return err
		}
		return step.StopAPIServerBeforeEtcd(ctx, s, m) // a kubelet of another minor may restart etcd
	}
	prove := func(ctx context.Context) error { return restartKubelet(ctx, s, m, v) }
	checks := []step.FailFast{UnitCrashing(s, m, "kubelet")}
	t := trial{what: "the old kubelet", change: prepare, prove: prove, checks: checks, rollBack: rollBack}
	if err := t.run(ctx, s); err != nil {
		return err
	}
	return h.ClearPending(ctx, host.KubeletTrial)
}

// restartKubelet restarts the kubelet, and waits until one of version v runs the node and its static pods.
func restartKubelet(ctx context.Context, s *cluster.Survey, m *cluster.Machine, v release.Version) error {
	node, _, err := s.API.Node(ctx, m.Name)
	if err != nil {
		return err
	}
	if m.RunsAPIServer() { // a kubelet of another minor goes on to restart etcd and the API server
		defer step.ShortenOutage(ctx, s, m)()
		defer KeepTouchingMirrorPods(ctx, s, m)()
		err = cmp.Or(step.RestartKubeletOnPeer(ctx, s, m), step.StartAPIServer(ctx, s, m))
	} else {
		err = s.Host(m).RestartKubelet(ctx, "")
	}
	if err != nil {
		return err
	}
	// A Node stays Ready for most of a minute without a kubelet. Only a new version or a heartbeat shows one.
	if node.Kubelet == v {
		before, err := s.API.Heartbeat(ctx, m.Name)
		if err != nil {
			return err
		}
		if err := step.WaitForHeartbeat(ctx, s, m, "the kubelet on "+m.Name+" to report", before); err != nil {
			return err
		}
	}
	if m.RunsAPIServer() || s.Facts.StopsMember(m, engine.StaticPods) {
		return step.WaitUntilSettled(ctx, s, m, step.Settling{Version: v})
	}
	return step.AwaitReady(s, m, v).Do(ctx)
}
