package step

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/release"
)

// AwaitReady waits for a node to be Ready with a kubelet of version v, or of any version if v is zero.
func AwaitReady(s *cluster.Survey, m *cluster.Machine, v release.Version) engine.Step {
	return Wait(s, "ready", "Wait until Ready", func(ctx context.Context) error {
		ready := func(ctx context.Context) error { return NodeReadiness(ctx, s, m.Name, v) }
		return WaitForKubelet(ctx, s, m, m.Name+" to be Ready", ready)
	})
}

// WaitForKubelet is engine.Await for what depends on a kubelet. It fails fast if the kubelet keeps crashing,
// and logs the kubelet's errors after a timeout.
func WaitForKubelet(ctx context.Context, s *cluster.Survey, m *cluster.Machine, what string,
	check func(context.Context) error,
) error {
	await := func(ctx context.Context) error { return engine.Await(ctx, what, check) }
	err := WithFailFast(ctx, await, KubeletKeepsFailing(s, m))
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		s.Host(m).LogComplaints(ctx, "kubelet")
	}
	return engine.WithFix(err, "Read the kubelet's log: `kwiz node logs "+m.Name+"`.")
}

// WaitForHeartbeat waits for a later heartbeat than the one before.
func WaitForHeartbeat(ctx context.Context, s *cluster.Survey, m *cluster.Machine, what string,
	before kube.Heartbeat,
) error {
	return WaitForKubelet(ctx, s, m, what, func(ctx context.Context) error {
		now, err := s.API.Heartbeat(ctx, m.Name)
		if err == nil && !now.Last.After(before.Last) {
			return engine.NotYet("the kubelet has not renewed its lease")
		}
		return err
	})
}

// NodeReadiness is the condition that AwaitReady waits for.
func NodeReadiness(ctx context.Context, s *cluster.Survey, name string, v release.Version) error {
	node, exists, err := s.API.Node(ctx, name)
	switch {
	case err != nil:
		return err
	case !exists:
		return engine.NotYet("the node has not registered")
	case !v.IsZero() && node.Kubelet != v:
		return engine.NotYet("the kubelet still reports %s", node.Kubelet)
	case !node.Ready():
		return engine.NotYet("%s", node.Problem)
	}
	return nil
}

// DeleteNode deletes the Node object.
func DeleteNode(s *cluster.Survey, name string) engine.Step {
	return engine.Step{
		ID: "delete-node", Title: "Delete the Node", Timeout: s.Timeouts.Step, Permissions: []string{"delete nodes"},
		Done: func(ctx context.Context) (bool, error) {
			_, exists, err := s.API.Node(ctx, name)
			return !exists, err
		},
		Do: func(ctx context.Context) error { return DeleteNodeAndWait(ctx, s, name) },
	}
}

// DeleteNodeAndWait returns once the Node is gone, which its finalizers may put off.
func DeleteNodeAndWait(ctx context.Context, s *cluster.Survey, name string) error {
	if err := s.API.DeleteNode(ctx, name); err != nil {
		return err
	}
	return engine.Await(ctx, "the Node "+name+" to be deleted", func(ctx context.Context) error {
		node, exists, err := s.API.Node(ctx, name)
		switch {
		case err != nil || !exists:
			return err
		case len(node.Finalizers) == 0: // its kubelet has registered it again
			return cmp.Or(s.API.DeleteNode(ctx, name), engine.NotYet("the Node has reappeared"))
		}
		held := engine.NotYet("the Node is held by the finalizer %s", strings.Join(node.Finalizers, ", "))
		return engine.WithFix(held, "Repair the controller that owns the finalizer. "+
			"If that controller no longer exists, remove the finalizer: `kubectl edit node "+name+"`.")
	})
}

// RepointKubeconfigs gives kubeconfigs another API server. If the kubelet's is one, it waits for a heartbeat.
func RepointKubeconfigs(ctx context.Context, s *cluster.Survey, m *cluster.Machine, f *host.State,
	references []host.Reference, address string,
) error {
	before, err := s.API.Heartbeat(ctx, m.Name)
	if err != nil {
		return err
	}
	if err := s.Host(m).Repoint(ctx, references, "https://"+address); err != nil {
		return err
	}
	if !f.KubeletActive || !slices.ContainsFunc(references, IsKubeletConf) {
		return nil
	}
	return WaitForHeartbeat(ctx, s, m, m.Name+" to report through "+address, before)
}

// IsKubeletConf reports whether the reference is in the kubelet's kubeconfig.
func IsKubeletConf(r host.Reference) bool { return r.File == host.KubeletConf }
