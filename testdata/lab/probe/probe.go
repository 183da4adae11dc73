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

// interval is between two writes, to whichever servers. More would take much of a small machine from what is measured.
const interval = 200 * time.Millisecond

// During runs an operation while it writes five times a second, to the API servers in turn,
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
		watchers.Go(func() {
			time.Sleep(time.Duration(i) * interval)
			seen[i] = watch(ctx, clients[i], server, len(servers))
		})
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

// watch writes in one of so many turns. A server that has failed is asked in each, to see when it is back.
func watch(ctx context.Context, api client, server lab.Host, turns int) observations {
	seen, failing := observations{server: server}, false
	for turn, tick := 0, time.Tick(interval); ctx.Err() == nil; turn++ {
		if turn%turns == 0 || failing {
			if failing = api.write(ctx, server) != nil; !failing {
				seen.writes = append(seen.writes, time.Now())
				if ready, err := api.readyReplicas(ctx, server); err == nil {
					seen.ready = append(seen.ready, ready)
				}
			}
			api.hangUp()
		}
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
	return seen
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
