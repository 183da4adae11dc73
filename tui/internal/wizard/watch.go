package wizard

import (
	"cmp"
	"context"
	"slices"
	"time"

	"kwiz/steps"
	"kwiz/steps/config"
	"kwiz/tui/internal/screen"
)

// ensureStatus follows the cluster from now on, whichever screen shows, until a run's own vitals take over.
func (w *Wizard) ensureStatus() {
	if w.watch == nil {
		var ctx context.Context
		ctx, w.unwatch = context.WithCancel(w.ctx)
		w.watch = w.cluster.Watch(ctx)
		w.take(w.watch.Now())
		w.awaitChange(ctx, w.watch, 0)
	}
	w.shell.Endpoint = cmp.Or(w.status.Address, w.shell.Endpoint)
}

func (w *Wizard) stopWatching() {
	if w.watch != nil {
		w.unwatch()
		w.watch, w.status = nil, nil
	}
}

// awaitChange first rests for a multiple of the time that the last overview took, so that a burst costs few.
func (w *Wizard) awaitChange(ctx context.Context, watch steps.Watch, took time.Duration) {
	w.shell.GoQuietly(func() func() {
		time.Sleep(min(4*took, 400*time.Millisecond))
		select {
		case <-watch.Changed():
		case <-ctx.Done():
			return func() {}
		}
		began := time.Now()
		now := watch.Now()
		took := time.Since(began)
		return func() {
			if ctx.Err() == nil {
				w.take(now)
				w.awaitChange(ctx, watch, took)
			}
		}
	})
}

func (w *Wizard) take(now steps.Overview) {
	was := cmp.Or(w.status, new(steps.Overview))
	w.status = &now
	if now.Address != was.Address {
		w.shell.Endpoint = cmp.Or(now.Address, w.shell.Endpoint)
	}
	if w.overview == nil {
		return
	}
	if (was.Run == nil) != (now.Run == nil) {
		w.overview.lookForOpenRun(false)
	}
	if now.Surveys > was.Surveys {
		w.offer(now.UnknownKeys, now.Secrets, w.overview, w.watch.Refresh)
	}
}

// firstAddress stands in for the endpoint until the cluster has told it.
func firstAddress(cfg *config.Config) string {
	for _, h := range slices.Concat(cfg.WithRole(config.ControlPlane), cfg.Hosts) {
		if h.Address != "" {
			return "ssh:" + h.Address
		}
	}
	return ""
}

func (w *Wizard) vitals(f screen.Frame) string {
	if w.status == nil {
		return ""
	}
	return f.Gauges(w.status.Gauges)
}

// nodeNamed is zero for a name that the overview does not have.
func (w *Wizard) nodeNamed(name string) steps.NodeStatus {
	if w.status != nil {
		if i := slices.IndexFunc(w.status.Nodes, func(n steps.NodeStatus) bool { return n.Name == name }); i >= 0 {
			return w.status.Nodes[i]
		}
	}
	return steps.NodeStatus{}
}
