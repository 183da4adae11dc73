package cluster

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
)

// fanOut bounds how many hosts or nodes are asked at once.
const fanOut = 64

// Each calls do for every item, up to fanOut at a time, and waits.
func Each[T any](items []T, do func(T)) {
	var group errgroup.Group
	group.SetLimit(fanOut)
	for _, item := range items {
		group.Go(func() error { do(item); return nil })
	}
	_ = group.Wait()
}

// Reader reads something off one machine.
type Reader[T any] func(context.Context, *Machine) (T, error)

// ReadEach reads something off each machine that has answered the survey. Results and errors are by host name.
func ReadEach[T any](ctx context.Context, s *Survey, on []*Machine, read Reader[T]) (map[string]T, map[string]error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Step)
	defer cancel()
	var mu sync.Mutex
	results, errs := map[string]T{}, map[string]error{}
	Each(lists.Filter(on, (*Machine).WasRead), func(m *Machine) {
		result, err := read(ctx, m)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			errs[m.Name] = err
		} else {
			results[m.Name] = result
		}
	})
	return results, errs
}

// ReadOrMarkUnreadable is ReadEach for facts that kwiz needs to work on a host at all.
func ReadOrMarkUnreadable[T any](ctx context.Context, s *Survey, on []*Machine, read Reader[T]) map[string]T {
	results, errs := ReadEach(ctx, s, on, read)
	for name, err := range errs {
		m := s.Facts.Machines[name]
		s.Update(func() { m.Facts, m.Problem = nil, err })
	}
	return results
}

// ReadDetails reads what matters on a host whose member of etcd is to change, and notes the host's other names.
func (s *Survey) ReadDetails(ctx context.Context, on []*Machine) map[string]host.Details {
	return ReadOrMarkUnreadable(ctx, s, on, func(ctx context.Context, m *Machine) (host.Details, error) {
		details, err := s.Host(m).Details(ctx)
		s.Update(func() { m.Hostname, m.FQDN = details.Hostname, details.FQDN })
		if err == nil && m.HasAgent() {
			if _, err = s.Agent(ctx, m); IsBrokenAgent(err) && s.Facts.Config.Puppet == nil {
				err = nil // kwiz does not need it, and the runner warns of it
			}
		}
		return details, err
	})
}
