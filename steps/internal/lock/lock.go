// Package lock makes runs on a cluster exclude each other, with a lease that expires unless it is renewed.
package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"kwiz/engine"
)

// Duration is how long a lease lasts after its last renewal.
const Duration = 30 * time.Second

// Holder is the run that has the lease.
type Holder struct {
	Run       string    `json:"run"`
	Operator  string    `json:"operator"`
	Operation string    `json:"operation"`
	Ticket    string    `json:"ticket,omitempty"`
	Since     time.Time `json:"since"`
	Leased    bool      `json:"leased,omitempty"` // in a host's lock: the run is alive only while it holds the Lease
}

func (h Holder) String() string {
	text := fmt.Sprintf("%s has been running %q since %s (run %s",
		h.Operator, h.Operation, h.Since.UTC().Format("15:04:05 MST"), h.Run)
	if h.Ticket != "" {
		text += ", ticket " + h.Ticket
	}
	return text + ")"
}

// ErrLost is a lease that was deleted, or has another holder.
var ErrLost = errors.New("this run has lost its lock on the cluster")

// Store is where a lease is kept.
type Store interface {
	// Take refuses unless the lease is free, has lapsed, or belongs to one of the dead runs.
	// For at least idle before, no run had it.
	Take(ctx context.Context, h Holder, dead []string) (idle time.Duration, _ error)
	Renew(ctx context.Context, h Holder) error
	Release(ctx context.Context, h Holder) error
	// Interval is the time between two renewals.
	Interval() time.Duration
}

// Hold takes the lease and keeps renewing it. An unreachable store does not lose the lease; only ErrLost does.
func Hold(ctx context.Context, store Store, h Holder, dead []string, lost func(error)) (engine.Lock, error) {
	idle, err := store.Take(ctx, h, dead)
	if err != nil {
		return engine.Lock{}, err
	}
	k := &renewer{store: store, holder: h, lost: lost, renewed: time.Now().Round(0)}
	renewing, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { k.renewUntilDone(renewing) })
	return engine.Lock{Idle: idle, Confirm: k.confirm, Release: func(ctx context.Context) error {
		stop()
		running.Wait()
		return store.Release(ctx, h)
	}}, nil
}

type renewer struct {
	store  Store
	holder Holder
	lost   func(error)

	mu      sync.Mutex
	renewed time.Time // by the wall clock, which also counts the time that a laptop slept
	loss    error
}

func (k *renewer) renewUntilDone(ctx context.Context) {
	for {
		select {
		case <-time.After(k.store.Interval()):
		case <-ctx.Done():
			return
		}
		if errors.Is(k.renew(ctx), ErrLost) {
			return
		}
	}
}

func (k *renewer) confirm(ctx context.Context) error {
	k.mu.Lock()
	loss, fresh := k.loss, time.Since(k.renewed) < Duration/2
	k.mu.Unlock()
	if loss != nil || fresh {
		return loss
	}
	return k.renew(ctx)
}

func (k *renewer) renew(ctx context.Context) error {
	asked := time.Now().Round(0)
	err := k.store.Renew(ctx, k.holder)
	k.mu.Lock()
	defer k.mu.Unlock()
	if err == nil {
		k.renewed = asked
	} else if errors.Is(err, ErrLost) && k.loss == nil {
		k.loss = err
		k.lost(err)
	}
	return err
}
