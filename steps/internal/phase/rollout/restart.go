package rollout

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/phase/trial"
	"kwiz/steps/internal/phase/verify"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/step"
)

// restarter brings one host to the files of a Change. A program restarts only if it started before one of its files
// changed, so all of this is safe to repeat.
type restarter struct {
	s *cluster.Survey
	m *cluster.Machine
	h host.Host
	Change
}

// forward restarts the kubelet last: one that has just started takes minutes to replace a static pod.
func (r *restarter) forward(ctx context.Context, allow []string) error {
	if err := r.staticPods(ctx); err != nil || !r.Restarts(Kubelet) {
		return err
	}
	if _, err := r.kubelet(ctx); err != nil {
		return err
	}
	// A kubelet can report Ready, and then exit because it cannot apply a setting.
	if err := verify.AfterRestart(ctx, r.s, r.m.Name, allow); err != nil || !r.m.RunsAPIServer() {
		return err
	}
	return step.WaitUntilSettled(ctx, r.s, r.m, step.Settling{SameKubelet: true})
}

// backward begins with the kubelet, without which no static pod is replaced.
func (r *restarter) backward(ctx context.Context) error {
	restarted, err := r.kubelet(ctx)
	if err == nil && restarted && len(r.among(kubeadm.Components)) > 0 {
		err = step.WaitUntilSettled(ctx, r.s, r.m, step.Settling{})
	}
	if err != nil {
		return err
	}
	return r.staticPods(ctx)
}

// staticPods writes all but the kubelet's files, and restarts etcd and then the other components.
func (r *restarter) staticPods(ctx context.Context) error {
	others := lists.Without(slices.Sorted(maps.Keys(r.Files)),
		append(lists.Map(kubeadm.Components, host.ManifestOf), r.Readers[Kubelet]...)...)
	if err := r.write(ctx, others...); err != nil || len(r.among(kubeadm.Components)) == 0 {
		return err
	}
	defer trial.KeepTouchingMirrorPods(ctx, r.s, r.m)()
	if err := r.etcd(ctx); err != nil {
		return err
	}
	restartsAPI, err := r.isOutdated(ctx, kubeadm.APIServer)
	if err != nil {
		return err
	}
	if restartsAPI {
		if err := r.canSpareAPIServer(ctx); err != nil {
			return err
		}
		defer step.ShortenOutage(ctx, r.s, r.m)()
	}
	if err := r.write(ctx, lists.Map(step.APIComponents, host.ManifestOf)...); err != nil {
		return err
	}
	if err := step.StartAPIServer(ctx, r.s, r.m); err != nil {
		return err
	}
	return r.whileKubeletRuns(ctx, func(ctx context.Context) error { return r.apiComponents(ctx, restartsAPI) })
}

// whileKubeletRuns ends a wait for static pods once nothing would start them.
func (r *restarter) whileKubeletRuns(ctx context.Context, wait trial.Work) error {
	return step.WithFailFast(ctx, wait, trial.KubeletStopped(r.s, r.m))
}

// apiComponents restarts all static pods but etcd, and waits until they work.
func (r *restarter) apiComponents(ctx context.Context, restartsAPI bool) error {
	for _, component := range r.among(step.APIComponents) {
		if err := r.restart(ctx, component); err != nil {
			return err
		}
	}
	before, unread := r.s.API.Heartbeat(ctx, r.m.Name)
	if err := step.WaitUntilSettled(ctx, r.s, r.m, step.Settling{SameKubelet: true}); err != nil || !restartsAPI {
		return err
	}
	// An API server is ready even if it no longer lets kubelets in.
	if unread != nil {
		var err error
		if before, err = r.s.API.Heartbeat(ctx, r.m.Name); err != nil {
			return err
		}
	}
	return step.WaitForHeartbeat(ctx, r.s, r.m, "the kubelet on "+r.m.Name+" to reach the new API server", before)
}

// etcd leaves the API server stopped.
func (r *restarter) etcd(ctx context.Context) error {
	if !r.Restarts(kubeadm.Etcd) {
		return nil
	}
	outdated, err := r.isOutdated(ctx, kubeadm.Etcd)
	if err != nil {
		return err
	}
	if outdated {
		defer step.ShortenEtcdOutage(ctx, r.s, r.m)()
		if err := step.CanSpare(ctx, r.s, r.m, engine.WholeHost); err != nil { // a rollback has no guard but this
			return err
		}
		_ = step.Run(ctx, step.MoveLeader(r.s, r.m)) // or else the others elect a leader by themselves
		if err := step.StopAPIServerBeforeEtcd(ctx, r.s, r.m); err != nil {
			return err
		}
		if err := r.write(ctx, host.ManifestOf(kubeadm.Etcd)); err != nil {
			return err
		}
	}
	return r.whileKubeletRuns(ctx, func(ctx context.Context) error {
		if err := r.restart(ctx, kubeadm.Etcd); err != nil {
			return err
		}
		return step.WaitForMember(ctx, r.s, r.m, "the etcd member on "+r.m.Name+" to be healthy", step.Healthy)
	})
}

// canSpareAPIServer waits while the host's API server is the last that is ready, unless it was so from the start.
func (r *restarter) canSpareAPIServer(ctx context.Context) error {
	wasReady := func(peer *cluster.Machine) bool { return peer.Name != r.m.Name && peer.APIProblem == nil }
	if !slices.ContainsFunc(r.s.Facts.APIServers(), wasReady) || r.s.API.Ready(ctx, r.s.Server(r.m, r.m.Facts)) != nil {
		return nil
	}
	return engine.Await(ctx, "another API server to be ready", func(ctx context.Context) error {
		_, err := step.OtherAPIServer(ctx, r.s, r.m)
		return err
	})
}

// restart waits until the component runs with its files as they are now.
// The kubelet replaces a pod whose manifest has changed. For any other file, the process has to be ended.
func (r *restarter) restart(ctx context.Context, component string) error {
	files, manifest := r.Readers[component], host.ManifestOf(component)
	var replaced []host.Reader // by the kubelet
	// The kubelet takes each ended process for a crash, and would wait longer each time.
	endBackOff := step.BackOffEnder(r.s, r.m, false)
	if slices.Contains(files, manifest) {
		var err error
		if replaced, err = r.h.Readers(ctx, component, manifest); err != nil {
			return err
		}
		endBackOff = r.readder(component)
	}
	return engine.Await(ctx, component+" on "+r.m.Name+" to restart", func(ctx context.Context) error {
		running, err := r.h.Readers(ctx, component, files...)
		if err == nil {
			err = endBackOff(ctx, len(running) > 0)
		}
		stale := lists.Filter(running, func(process host.Reader) bool { return process.Stale })
		switch {
		case err != nil:
			return err
		case len(running) == 0:
			return engine.NotYet("%s has not started yet", component)
		case len(stale) == 0:
			return nil
		}
		for _, process := range lists.Without(stale, replaced...) {
			if err := r.h.Terminate(ctx, component, process); err != nil {
				return err
			}
			replaced = append(replaced, process) // a second SIGTERM would cut its requests short
		}
		return engine.NotYet("the old %s is shutting down", component)
	})
}

// podTeardown is how long a kubelet takes to clean up after a pod whose process has exited.
const podTeardown = 1500 * time.Millisecond

// readder is like step.BackOffEnder, for a pod whose manifest has changed. A kubelet that has found the old pod still
// there waits 10 to 15 s before it tries the new one again. Touching the mirror pod ends that wait, but only through
// an API server. So the API server's own manifest is added again, once, when the old pod has gone.
func (r *restarter) readder(component string) func(ctx context.Context, runs bool) error {
	var seen time.Time
	readded := false
	return func(ctx context.Context, runs bool) error {
		if runs {
			seen = time.Now()
		}
		if component != kubeadm.APIServer || readded || seen.IsZero() || time.Since(seen) < podTeardown {
			return nil
		}
		readded = true
		return r.h.ReaddManifest(ctx, component)
	}
}

// isOutdated reports whether a program has a file yet to be written, or started before one was.
func (r *restarter) isOutdated(ctx context.Context, program string) (bool, error) {
	files := r.Readers[program]
	if len(files) == 0 {
		return false, nil
	}
	if pending, _, err := r.pending(ctx, files); err != nil || len(pending) > 0 {
		return true, err
	}
	running, err := r.h.Readers(ctx, program, files...)
	return host.AnyStale(running) || program == Kubelet && len(running) == 0, err
}

// kubelet writes the kubelet's files, and waits until a kubelet that has read them reports the node Ready.
func (r *restarter) kubelet(ctx context.Context) (restarted bool, _ error) {
	if outdated, err := r.isOutdated(ctx, Kubelet); err != nil || !outdated {
		return false, err
	}
	if err := r.write(ctx, r.Readers[Kubelet]...); err != nil {
		return false, err
	}
	if err := r.h.RestartKubeletWithout(ctx, r.Checkpoints); err != nil {
		return false, err
	}
	before, err := r.s.API.Heartbeat(ctx, r.m.Name)
	if err != nil {
		return true, err
	}
	if err := step.WaitForHeartbeat(ctx, r.s, r.m, "the kubelet on "+r.m.Name+" to report", before); err != nil {
		return true, err
	}
	return true, step.AwaitReady(r.s, r.m, release.Version{}).Do(ctx)
}

// pending lists those of the named files that the Change has, and the host has otherwise.
func (r *restarter) pending(ctx context.Context, names []string) (pending []string, current host.Files, err error) {
	names = lists.Filter(names, func(name string) bool { _, has := r.Files[name]; return has })
	if len(names) == 0 {
		return nil, nil, nil
	}
	current, err = readFiles(ctx, r.h, names)
	return lists.Reject(names, func(name string) bool {
		return bytes.Equal(current[name], r.Files[name]) && (current[name] == nil) == (r.Files[name] == nil)
	}), current, err
}

// write gives those of the named files their content. A new file is for root alone.
func (r *restarter) write(ctx context.Context, names ...string) error {
	pending, current, err := r.pending(ctx, names)
	if err != nil {
		return err
	}
	for _, name := range pending {
		at := name
		if current[parked(name)] != nil {
			at = parked(name)
		}
		switch content := r.Files[name]; {
		case content == nil:
			err = r.h.Remove(ctx, at)
		case current[name] == nil:
			err = r.h.Write(ctx, at, content, 0o600)
		default:
			err = r.h.Replace(ctx, at, content)
		}
		if err != nil {
			return err
		}
		if name != host.DriftRecord {
			engine.Logf(ctx, "updated %s", name)
		}
	}
	return nil
}
