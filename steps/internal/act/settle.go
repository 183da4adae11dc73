package act

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/release"
)

// steadyFor is how long a new kubelet must keep the same containers to count as having
// accepted them. It stops those that it will replace in its first pass, within a second or two.
const steadyFor = 3 * time.Second

// AwaitServing waits until the machine's etcd member votes and its API server is ready.
func (a Actor) AwaitServing(m *cluster.Machine) engine.Step {
	step := engine.Step{ID: "serving", Title: "Wait until it serves", Timeout: a.Config.Timeouts.Ready, Harmless: true}
	return a.onHost(m, step,
		func(context.Context, *host.Facts) (bool, error) { return false, nil },
		func(ctx context.Context, _ host.Host, f *host.Facts) error {
			now := &cluster.Machine{Host: m.Host, Facts: f}
			a.API.Use(a.Server(m, f))
			return a.awaitKubelet(ctx, m, m.Name+" to serve", func(ctx context.Context) error { return a.serving(ctx, now) })
		})
}

// AwaitControlPlane waits until every component on the machine is healthy.
func (a Actor) AwaitControlPlane(m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "healthy", Title: "Wait until healthy", Timeout: a.Config.Timeouts.Ready, Harmless: true,
		Do: func(ctx context.Context) error { return a.awaitSettled(ctx, m, settling{}) },
	}
}

// AwaitStaticPods waits until a node's new kubelet, of version v, runs its static pods for good: it may replace them
// some seconds after the node is Ready.
func (a Actor) AwaitStaticPods(m *cluster.Machine, v release.Version) engine.Step {
	step := a.AwaitControlPlane(m)
	step.Do = func(ctx context.Context) error { return a.awaitSettled(ctx, m, settling{version: v}) }
	return step
}

// settling is what to expect of a control plane whose kubelet has restarted.
type settling struct {
	version     release.Version // if set, the kubelet is new, and may replace the containers that it has inherited
	sameKubelet bool            // it is known to leave them alone
	onTrial     bool            // the pods are new, so one that keeps crashing is broken
}

// awaitSettled waits until the node is Ready; its kubelet runs what the manifests say, in healthy
// containers that it will keep; and etcd and the API server themselves answer that they are well.
func (a Actor) awaitSettled(ctx context.Context, m *cluster.Machine, s settling) error {
	facts, err := a.Host(m).Probe(ctx)
	if err != nil {
		return err
	}
	now := &cluster.Machine{Host: m.Host, Facts: facts}
	images := map[string]string{}
	for _, component := range []string{kubeadm.Etcd, kubeadm.APIServer, kubeadm.ControllerManager, kubeadm.Scheduler} {
		if pod := facts.StaticPod(component); pod.Exists() {
			images[component] = pod.Image
		}
	}

	var (
		containers []kube.Container
		since      time.Time
	)
	return a.awaitKubelet(ctx, m, m.Name+"'s static pods to settle", func(ctx context.Context) error {
		current, err := a.settled(ctx, now, s, images)
		if err != nil || !slices.Equal(current, containers) {
			containers, since = current, time.Now()
		}
		inDoubt := !s.version.IsZero() && slices.ContainsFunc(current, func(c kube.Container) bool { return c.Inherited })
		if err == nil && inDoubt && time.Since(since) < steadyFor {
			return engine.NotYet("all is well; making sure that it stays so")
		}
		return err
	})
}

func (a Actor) settled(ctx context.Context, m *cluster.Machine, s settling, images map[string]string) ([]kube.Container, error) {
	if err := a.nodeReady(ctx, m.Name, s.version); err != nil {
		return nil, err
	}
	containers, err := a.API.StaticContainers(ctx, m.Name, images)
	if crashing, is := errors.AsType[kube.Crashing](err); is && s.onTrial {
		return nil, crashing
	} else if err != nil {
		return nil, err
	}
	for _, c := range containers {
		// Of one that it may yet replace, only the kubelet's own verdict counts.
		kept := s.sameKubelet || !c.Inherited
		if healthy := c.Ready || kept && a.API.PassesProbe(ctx, a.Server(m, m.Facts), c); !healthy {
			return nil, engine.NotYet("%s is running, but not ready", c.Name)
		}
	}
	return containers, a.serving(ctx, m)
}

// serving asks the API server first, which costs far less than asking every member.
func (a Actor) serving(ctx context.Context, m *cluster.Machine) error {
	if m.APIServer().Exists() {
		if err := a.API.Ready(ctx, a.Server(m, m.Facts)); err != nil {
			return engine.NotYet("its API server: %v", err)
		}
	}
	if a.HasStackedMember(m) || a.RunsMember(m) {
		return a.healthyMember(ctx, m)
	}
	return nil
}
