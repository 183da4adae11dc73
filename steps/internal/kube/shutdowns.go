package kube

import (
	"context"
	"fmt"
	"sync"
	"time"

	"kwiz/steps/internal/lists"
)

// An API server that stops takes its watches along. Until they are back, kube-proxy, CoreDNS or an ingress controller
// does not learn that a pod has left a Service, and sends it requests. So evictions wait for those watches.

const (
	// reconnectLimit is two of an informer's longest back-offs: it learns that its watch is too old, then lists.
	reconnectLimit = 2 * time.Minute
	// recountPause is between two counts of the watches, each of which costs the API servers megabytes.
	recountPause = time.Second
)

// shutdowns is what a run's stops of API servers mean for its evictions.
type shutdowns struct {
	mu       sync.Mutex
	underWay []string  // hosts
	ended    time.Time // the last one; zero once its watches are back
	watches  int       // before it
	counted  time.Time
	missing  string // at that count
}

// BeginShutdown is called before an API server is told to stop, and end once that server has gone.
func (c *Client) BeginShutdown(ctx context.Context, host string) (end func()) {
	c.Avoid(host)
	s := &c.shutdowns
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.underWay) == 0 && time.Since(s.ended) > reconnectLimit { // or else some may be away already
		s.watches = c.endpointWatches(ctx)
	}
	s.underWay = append(s.underWay, host)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.underWay, s.ended, s.counted = lists.Without(s.underWay, host), time.Now(), time.Time{}
	}
}

// ServicesLag says why Services might go on sending requests to a pod that is evicted now, or is empty.
func (c *Client) ServicesLag(ctx context.Context) string {
	s := &c.shutdowns
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case len(s.underWay) > 0:
		return "the API server on " + s.underWay[0] + " is shutting down"
	case time.Since(s.ended) > reconnectLimit:
		return ""
	case time.Since(s.counted) < recountPause:
		return s.missing
	}
	if proxy, _ := c.Addon(ctx, KubeProxy); proxy.RollsOut && proxy.Outdated {
		s.missing = "kube-proxy is being replaced"
	} else if now := c.endpointWatches(ctx); now < s.watches {
		s.missing = fmt.Sprintf("%d of %d watches of Service endpoints have reconnected", now, s.watches)
	} else {
		s.missing, s.ended = "", time.Time{}
	}
	s.counted = time.Now()
	return s.missing
}

// endpointWatches counts the watches that clients have of all EndpointSlices or Endpoints, on the servers that answer.
func (c *Client) endpointWatches(ctx context.Context) (total int) {
	ctx, cancel := context.WithTimeout(ctx, c.servers.timeout)
	defer cancel()
	routes := c.servers.all()
	counts := make([]int, len(routes))
	var counting sync.WaitGroup
	for i, r := range routes {
		counting.Go(func() {
			if r.ready(ctx) != nil { // one that is starting may sit on the request
				return
			}
			samples, _ := r.metric(ctx, "apiserver_longrunning_requests")
			for _, s := range samples {
				ofEndpoints := s.labels["resource"] == "endpointslices" || s.labels["resource"] == "endpoints"
				if ofEndpoints && s.labels["verb"] == "WATCH" && s.labels["scope"] == "cluster" {
					counts[i] += int(s.value)
				}
			}
		})
	}
	counting.Wait()
	for _, count := range counts {
		total += max(0, count-1) // one is the server's own
	}
	return total
}
