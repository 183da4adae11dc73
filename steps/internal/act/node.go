package act

import (
	"context"
	"errors"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// AwaitReady waits for a node to be Ready with a kubelet of version v.
func (a Actor) AwaitReady(m *cluster.Machine, v release.Version) engine.Step {
	return engine.Step{
		ID: "ready", Title: "Wait until Ready", Timeout: a.Config.Timeouts.Ready, Harmless: true, Interruptible: true,
		Do: func(ctx context.Context) error {
			return a.awaitKubelet(ctx, m, m.Name+" to be Ready", func(ctx context.Context) error { return a.nodeReady(ctx, m.Name, v) })
		},
	}
}

// awaitKubelet is Await for what depends on a kubelet, whose own words are the best evidence if it never comes.
func (a Actor) awaitKubelet(ctx context.Context, m *cluster.Machine, what string, look func(context.Context) error) error {
	err := unlessDoomed(ctx, func(ctx context.Context) error { return engine.Await(ctx, what, look) }, a.kubeletKeepsFailing(m))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		a.Host(m).LogComplaints(ctx, "kubelet")
	}
	return engine.WithFix(err, "See journalctl -u kubelet, and the logs under /var/log/pods, on "+m.Name+".")
}

// awaitRenewal waits for a later heartbeat than the one before.
func (a Actor) awaitRenewal(ctx context.Context, m *cluster.Machine, what string, before kube.Heartbeat) error {
	return a.awaitKubelet(ctx, m, what, func(ctx context.Context) error {
		now, err := a.API.Heartbeat(ctx, m.Name)
		if err == nil && !now.Last.After(before.Last) {
			return engine.NotYet("its kubelet has not renewed its lease")
		}
		return err
	})
}

// nodeReady takes any version if v is zero.
func (a Actor) nodeReady(ctx context.Context, name string, v release.Version) error {
	node, exists, err := a.API.Node(ctx, name)
	switch {
	case err != nil:
		return err
	case !exists:
		return engine.NotYet("it has not registered")
	case !v.IsZero() && node.Kubelet != v:
		return engine.NotYet("its kubelet still reports %s", node.Kubelet)
	case !node.Ready():
		return engine.NotYet("%s", node.Problem)
	}
	return nil
}

// DeleteNode deletes the Node object.
func (a Actor) DeleteNode(name string) engine.Step {
	return engine.Step{
		ID: "delete-node", Title: "Delete the Node", Timeout: a.Config.Timeouts.Step,
		Done: func(ctx context.Context) (bool, error) {
			_, exists, err := a.API.Node(ctx, name)
			return !exists, err
		},
		Do: func(ctx context.Context) error { return a.API.DeleteNode(ctx, name) },
	}
}
