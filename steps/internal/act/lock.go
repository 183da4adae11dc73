package act

import (
	"context"
	"errors"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/engine/event"
	"kwiz/steps/config"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lock"
)

// Every run holds the lock on the hosts, which works in any state of the cluster, so any two exclude each other.
// Most also hold the Lease, which kubectl shows, and which outlasts the hosts that a run removes.

// LeaseUse says whether a run holds the Lease.
type LeaseUse int

// The uses.
const (
	NeedsLease   LeaseUse = iota // unless there is only etcd
	NoLease                      // for work during which the API takes no writes
	LeaseIfThere                 // for work that may begin without the API, or lose it on the way
)

// Locker locks the cluster for a run of the operation, taking over from the dead runs.
func (a Actor) Locker(operation string, dead []string, use LeaseUse) engine.Locker {
	readable := a.APIProblem == nil && a.API != nil
	leased := readable && use != NoLease
	hosts := host.Lock{Timeout: a.Config.Timeouts.Request}
	for _, m := range a.Surveyed() {
		if m.Facts != nil && (m.Is(config.Etcd) || m.IsPlane() || m.Etcd().Layout != "" || m.APIServer().Exists()) {
			hosts.Hosts = append(hosts.Hosts, a.Host(m))
		}
	}
	deadOnHosts := slices.Concat(dead, a.EndedRuns)

	return func(ctx context.Context, run string, h event.Header, lost func(error)) (engine.Lock, error) {
		holder := lock.Holder{
			Run: run, Operator: h.Operator, Operation: operation, Ticket: h.Ticket, Since: time.Now(), Leased: leased,
		}
		if !leased {
			if readable { // its holder may have reached none of these hosts
				if other, _ := a.API.Lease().Holder(ctx); other != nil && !slices.Contains(dead, other.Run) {
					return engine.Lock{}, engine.Refuse("%s", other)
				}
			}
			return lock.Hold(ctx, hosts, holder, deadOnHosts, lost)
		}

		// The hosts come first: they answer while a restore has the API servers stopped.
		onHosts, err := lock.Hold(ctx, hosts, holder, deadOnHosts, lost)
		if err != nil {
			return engine.Lock{}, err
		}
		lease, err := lock.Hold(ctx, a.API.Lease(), holder, dead, lost)
		if err != nil {
			_ = onHosts.Release(context.WithoutCancel(ctx)) // or else it lapses
			return engine.Lock{}, err
		}
		return both(onHosts, lease, use), nil
	}
}

// both does without the hosts where it can, since a run may destroy all those that it began with.
func both(onHosts, lease engine.Lock, use LeaseUse) engine.Lock {
	confirm := func(ctx context.Context) error {
		err := onHosts.Confirm(ctx)
		if use == LeaseIfThere || errors.Is(err, lock.ErrLost) {
			return err
		}
		return lease.Confirm(ctx)
	}
	release := func(ctx context.Context) error {
		_ = onHosts.Release(ctx) // without its Lease, it counts for nothing
		return lease.Release(ctx)
	}
	return engine.Lock{Confirm: confirm, Release: release}
}
