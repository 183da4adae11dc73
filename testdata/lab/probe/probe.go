// Package probe measures the harm that an operation does to a cluster's clients and workloads.
package probe

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"kwiz/testdata/lab"
)

const interval = 200 * time.Millisecond

// During runs an operation while it writes to each of the API servers five times a second,
// and counts the requests that pods make to web.
// It returns the operation's error, with a report either way.
func During(ctx context.Context, l *lab.Lab, servers []lab.Host, operation func() error) (Report, error) {
	clients := make([]client, len(servers))
	for i := range clients {
		var err error
		if clients[i], err = newClient(l); err != nil {
			return Report{}, err
		}
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	seen := make([]observations, len(servers))
	var watchers sync.WaitGroup
	start := time.Now()
	for i, server := range servers {
		watchers.Go(func() { seen[i] = watch(ctx, clients[i], server) })
	}
	var traffic lab.Traffic
	var countErr error
	watchers.Go(func() { traffic, countErr = l.CountRequests(ctx) })
	err := operation()
	end := time.Now()
	stop()
	watchers.Wait()
	report := summarize(start, end, seen)
	report.Traffic = traffic
	return report, errors.Join(err, countErr)
}

// observations are what one API server answered.
type observations struct {
	server lab.Host
	writes []time.Time // when it took one
	ready  []int       // web's ready replicas
}

func watch(ctx context.Context, api client, server lab.Host) observations {
	seen := observations{server: server}
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		if api.write(ctx, server) == nil {
			seen.writes = append(seen.writes, time.Now())
			if ready, err := api.readyReplicas(ctx, server); err == nil {
				seen.ready = append(seen.ready, ready)
			}
		}
		api.hangUp()
		select {
		case <-ctx.Done():
			return seen
		case <-tick.C:
		}
	}
}

func summarize(start, end time.Time, seen []observations) Report {
	report := Report{Elapsed: end.Sub(start), ServerOutages: map[lab.Host]time.Duration{}, FewestReady: Unseen}
	var writes []time.Time
	var ready []int
	for _, s := range seen {
		report.ServerOutages[s.server], _ = longestGap(start, end, s.writes)
		writes = append(writes, s.writes...)
		ready = append(ready, s.ready...)
	}
	report.Outage, report.OutageEnded = longestGap(start, end, writes)
	if len(ready) > 0 {
		report.FewestReady = slices.Min(ready)
	}
	return report
}

func longestGap(start, end time.Time, writes []time.Time) (longest time.Duration, ended time.Time) {
	previous := start
	for _, t := range slices.SortedFunc(slices.Values(append(writes, end)), time.Time.Compare) {
		if t.Sub(previous) > longest {
			longest, ended = t.Sub(previous), t
		}
		previous = t
	}
	return longest, ended
}
