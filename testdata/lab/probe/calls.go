package probe

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"kwiz/testdata/lab"
)

// slowRequest is how long a slow write takes to send its body.
const slowRequest = 8 * time.Second

// Calls is what a client of the API has seen. It repeats no request.
type Calls struct {
	Made     int
	Failures []string
}

func (c Calls) String() string {
	return fmt.Sprintf("%d of %d API requests failed %q", len(c.Failures), c.Made, c.Failures[:min(5, len(c.Failures))])
}

// CallDuring uses the API at an endpoint for as long as run takes. Each second it reads and writes four times over
// HTTP/2, as client-go does, and twice on new connections, as kubectl does. It also begins one slow write.
func CallDuring(ctx context.Context, l *lab.Lab, endpoint lab.Host, run func()) (Calls, error) {
	kept, keptErr := newClient(l)
	fresh, freshErr := newClient(l)
	if err := cmp.Or(keptErr, freshErr); err != nil {
		return Calls{}, err
	}
	kept.http.Timeout, fresh.http.Timeout = 30*time.Second, 30*time.Second
	kept.http.Transport.(*http.Transport).ForceAttemptHTTP2 = true
	fresh.http.Transport.(*http.Transport).DisableKeepAlives = true

	var calls Calls
	var mu sync.Mutex
	var calling sync.WaitGroup
	running, stop := context.WithCancel(ctx)
	every := func(period time.Duration, what string, call func() error) {
		calling.Go(func() {
			for tick := time.Tick(period); running.Err() == nil; <-tick {
				calling.Go(func() {
					err := call()
					mu.Lock()
					defer mu.Unlock()
					if calls.Made++; err != nil {
						calls.Failures = append(calls.Failures, fmt.Sprint(time.Now().UTC().Format(time.TimeOnly), " ", what, ": ", err))
					}
				})
			}
		})
	}
	for name, c := range map[string]struct {
		client
		period time.Duration
	}{"HTTP/2": {kept, 250 * time.Millisecond}, "new connection": {fresh, 500 * time.Millisecond}} {
		every(c.period, "write, "+name, func() error { return c.write(ctx, endpoint) })
		every(c.period, "read, "+name, func() error { _, err := c.readyReplicas(ctx, endpoint); return err })
	}
	every(time.Second, "slow write", func() error {
		body := io.MultiReader(strings.NewReader(`{"metadata":{"annotations":`), pause(slowRequest), strings.NewReader(`{"slow":"yes"}}}`))
		return fresh.send(ctx, endpoint, http.MethodPatch, "/api/v1/namespaces/kube-public", body, &struct{}{})
	})
	func() {
		defer calling.Wait()
		defer stop()
		run()
	}()
	return calls, nil
}

// pause is a reader that takes so long to have nothing.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}
