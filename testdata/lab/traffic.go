package lab

import (
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"
	"time"
)

// reportsAddress is where the DaemonSet visitor reports, in a datagram, each request that it has made to web.
const reportsAddress = hubAddress + ":8125"

// Traffic is the requests that a pod on each node has made to web, by its Service's name.
type Traffic struct {
	Answered, Failed map[Host]int
	FirstFailures    []string
}

// Failures adds up the failed requests of all nodes.
func (t Traffic) Failures() int { return total(t.Failed) }

func total(counts map[Host]int) (sum int) {
	for n := range maps.Values(counts) {
		sum += n
	}
	return sum
}

func (t Traffic) String() string {
	text := fmt.Sprintf("%d of %d requests to web failed", t.Failures(), t.Failures()+total(t.Answered))
	if t.Failures() > 0 {
		text += fmt.Sprintf(" (by node %v, first %q)", t.Failed, t.FirstFailures)
	}
	return text
}

// CountRequests counts them until ctx ends. Only one count, or AwaitTraffic, can run at a time.
func (l *Lab) CountRequests(ctx context.Context) (Traffic, error) {
	return countRequests(ctx, func(Traffic) bool { return false })
}

// AwaitTraffic waits until a pod on each of the nodes has looked up web's Service, and had an answer through it.
func (l *Lab) AwaitTraffic(ctx context.Context, nodes []Host) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	silent := slices.Clone(nodes)
	traffic, err := countRequests(ctx, func(t Traffic) bool {
		silent = slices.DeleteFunc(silent, func(h Host) bool { return t.Answered[h] > 0 })
		return len(silent) == 0
	})
	if err == nil && len(silent) > 0 {
		return fmt.Errorf("the pods on %v do not reach web by its name: %v", silent, traffic)
	}
	return err
}

func countRequests(ctx context.Context, enough func(Traffic) bool) (Traffic, error) {
	t := Traffic{Answered: map[Host]int{}, Failed: map[Host]int{}}
	conn, err := inHub(func() (net.PacketConn, error) { return net.ListenPacket("udp", reportsAddress) })
	if err != nil {
		return t, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Now()) })()
	for report := make([]byte, 1024); !enough(t); {
		n, _, err := conn.ReadFrom(report)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			return t, err
		}
		node, failure, failed := strings.Cut(string(report[:n]), " ")
		if !failed {
			t.Answered[Host(node)]++
			continue
		}
		if t.Failed[Host(node)]++; len(t.FirstFailures) < 5 {
			t.FirstFailures = append(t.FirstFailures, time.Now().UTC().Format(time.TimeOnly)+" "+failure)
		}
	}
	return t, nil
}
