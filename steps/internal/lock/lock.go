// Package lock keeps operators out of each other's way, with a lease that lapses unless it is renewed.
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
	Leased    bool      `json:"leased,omitempty"` // on a host: the run holds the Lease too, and has ended if it does not
}

func (h Holder) String() string {
	text := fmt.Sprintf("%s has been running %q since %s (run %s", h.Operator, h.Operation, h.Since.UTC().Format("15:04:05 MST"), h.Run)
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
	Take(ctx context.Context, h Holder, dead []string) error
	Renew(ctx context.Context, h Holder) error
	Release(ctx context.Context, h Holder) error
	// Interval is the time between two renewals.
	Interval() time.Duration
}

// Hold takes the lease and keeps renewing it. A store that is away does not lose it; only ErrLost does.
func Hold(ctx context.Context, store Store, h Holder, dead []string, lost func(error)) (engine.Lock, error) {
	if err := store.Take(ctx, h, dead); err != nil {
		return engine.Lock{}, err
	}
	k := &keeper{store: store, holder: h, lost: lost, renewed: time.Now().Round(0)}
	renewing, stop := context.WithCancel(context.Background())
	var renewer sync.WaitGroup
	renewer.Go(func() { k.keep(renewing) })
	return engine.Lock{Confirm: k.confirm, Release: func(ctx context.Context) error {
		stop()
		renewer.Wait()
		return store.Release(ctx, h)
	}}, nil
}

type keeper struct {
	store  Store
	holder Holder
	lost   func(error)

	mu      sync.Mutex
	renewed time.Time // by the wall clock, which also counts the time that a laptop slept
	loss    error
}

func (k *keeper) keep(ctx context.Context) {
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

func (k *keeper) confirm(ctx context.Context) error {
	k.mu.Lock()
	loss, fresh := k.loss, time.Since(k.renewed) < Duration/2
	k.mu.Unlock()
	if loss != nil || fresh {
		return loss
	}
	return k.renew(ctx)
}

func (k *keeper) renew(ctx context.Context) error {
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
