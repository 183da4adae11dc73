package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lock"
	"kwiz/steps/op"
)

// locker locks the cluster for a run of the operation, and takes the lock over from the dead runs.
func locker(s *cluster.Survey, kind op.Lock, operation string, dead []string) engine.Locker {
	f := s.Facts
	readable := f.APIProblem == nil && s.API != nil
	leased := readable && kind != op.HostsOnly
	hosts := host.Lock{Timeout: s.Timeouts.Request}
	for _, m := range f.Surveyed() {
		if m.WasRead() && (f.IsControlPlane(m) || m.Is(config.Etcd) || m.Etcd().Layout != "") {
			hosts.Hosts = append(hosts.Hosts, s.Host(m))
		}
	}
	return func(ctx context.Context, run string, h event.Header, lost func(error)) (engine.Lock, error) {
		holder := lock.Holder{
			Run: run, Operator: h.Operator, Operation: operation, Ticket: h.Ticket, Since: time.Now(), Leased: leased,
		}
		if readable && !leased { // the Lease's holder may have reached none of these hosts
			if other, _ := s.API.Lease().Holder(ctx); other != nil && !slices.Contains(dead, other.Run) {
				return engine.Lock{}, engine.Refuse("%s", other)
			}
		}
		// The hosts come first: they answer while a restore has the API servers stopped.
		onHosts, err := lock.Hold(ctx, hosts, holder, slices.Concat(dead, f.EndedRuns), lost)
		if err != nil || !leased {
			return onHosts, err
		}
		lease, err := lock.Hold(ctx, s.API.Lease(), holder, dead, lost)
		if err != nil {
			_ = onHosts.Release(context.WithoutCancel(ctx)) // or else it lapses
			return engine.Lock{}, err
		}
		return bothLocks(onHosts, lease, kind), nil
	}
}

// bothLocks combines the hosts' lock and the Lease. The Lease decides, unless the kind is LeaseIfPossible:
// a run may remove all the hosts that it has locked.
func bothLocks(onHosts, lease engine.Lock, kind op.Lock) engine.Lock {
	confirm := func(ctx context.Context) error {
		err := onHosts.Confirm(ctx)
		if kind == op.LeaseIfPossible || errors.Is(err, lock.ErrLost) {
			return err
		}
		return lease.Confirm(ctx)
	}
	release := func(ctx context.Context) error {
		_ = onHosts.Release(ctx) // without its Lease, it counts for nothing
		return lease.Release(ctx)
	}
	return engine.Lock{Confirm: confirm, Release: release, Idle: onHosts.Idle}
}
