package host

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/lock"
)

// Lock is the lock.Store that needs no API: a file on each of the hosts.
// Two runs exclude each other as long as there is one host that both reach.
type Lock struct {
	Hosts   []Host        // in the same order for every run, so that one of two racing runs gets them all
	Timeout time.Duration // for one host
}

// Take implements lock.Store. It skips the hosts that fail, unless all do.
func (l Lock) Take(ctx context.Context, h lock.Holder, dead []string) (idle time.Duration, _ error) {
	var failures []error
	var idles []time.Duration
	for _, host := range l.Hosts {
		asking, cancel := context.WithTimeout(ctx, l.Timeout)
		other, idle, err := host.takeLock(asking, h, dead)
		cancel()
		if other != nil {
			return 0, errors.Join(engine.Refuse("%s", other), l.Release(ctx, h))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", host.Name, err))
		}
		idles = append(idles, idle)
	}
	if len(failures) < len(l.Hosts) {
		return slices.Min(idles), nil
	}
	return 0, engine.Retryable(errors.Join(failures...))
}

// Interval implements lock.Store. It is long, since each renewal adds a line to every host's sudo log.
func (Lock) Interval() time.Duration { return lock.Duration / 3 }

// Renew implements lock.Store.
func (l Lock) Renew(ctx context.Context, h lock.Holder) error {
	return l.onAny(ctx, func(ctx context.Context, host Host) error {
		other, _, err := host.takeLock(ctx, h, nil)
		if other != nil {
			return engine.Refuse("%w: %s", lock.ErrLost, other)
		}
		return err
	})
}

// Release implements lock.Store.
func (l Lock) Release(ctx context.Context, h lock.Holder) error {
	release := func(ctx context.Context, host Host) error { return host.do(ctx, "lock", nil, "release", h.Run) }
	return l.onAny(ctx, release)
}

// onAny calls do on all the hosts, and succeeds if it does on one: a run may well destroy some hosts.
func (l Lock) onAny(ctx context.Context, do func(context.Context, Host) error) error {
	ctx, cancel := context.WithTimeout(ctx, l.Timeout)
	defer cancel()
	errs := make([]error, len(l.Hosts))
	var asking sync.WaitGroup
	for i, host := range l.Hosts {
		asking.Go(func() { errs[i] = do(ctx, host) })
	}
	asking.Wait()
	var last error
	for i, err := range errs {
		if errors.Is(err, lock.ErrLost) {
			return err
		} else if i == 0 || last != nil {
			last = err
		}
	}
	return engine.Retryable(last)
}

func (h Host) takeLock(ctx context.Context, holder lock.Holder, dead []string,
) (other *lock.Holder, idle time.Duration, err error) {
	text, _ := json.Marshal(holder) // it holds nothing that cannot be encoded
	args := append([]string{"take", fmt.Sprint(lock.Duration.Seconds()), string(text), holder.Run}, dead...)
	out, err := h.ask(ctx, "lock", args...)
	if out = strings.TrimSpace(out); err != nil || out == "" {
		return nil, 0, err
	}
	if age, wasFree := strings.CutPrefix(out, "idle "); wasFree {
		seconds, _ := strconv.Atoi(age)
		return nil, time.Duration(max(0, seconds-1)) * time.Second, nil // both of the host's times are rounded
	}
	return holderIn(out), 0, nil
}

// liveHolder reads a lock's age in seconds, and its holder. It is nil if there is no lock, or it has lapsed.
func liveHolder(text string) *lock.Holder {
	age, holder, _ := strings.Cut(text, " ")
	if seconds, err := strconv.Atoi(age); err != nil || time.Duration(seconds)*time.Second > lock.Duration {
		return nil
	}
	return holderIn(holder)
}

func holderIn(text string) *lock.Holder {
	holder := lock.Holder{Operator: "somebody"}
	_ = json.Unmarshal([]byte(text), &holder) // a lock that cannot be read is a lock all the same
	return &holder
}
