package probe

import (
	"cmp"
	"context"
	"errors"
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

// Calls is what a client of the API has seen. Like client-go, it repeats only a request whose answer has Retry-After:
// an API server gives that to those that cross its GOAWAY.
type Calls struct {
	Made     int
	Repeated int
	Failures []string
}

func (c Calls) String() string {
	return fmt.Sprintf("%d of %d API requests failed, and %d were told to retry %q",
		len(c.Failures), c.Made, c.Repeated, c.Failures[:min(5, len(c.Failures))])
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
					repeats := errors.Is(err, errRetryAfter)
					if repeats {
						time.Sleep(time.Second)
						err = call()
					}
					mu.Lock()
					defer mu.Unlock()
					if repeats {
						calls.Repeated++
					}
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
		every(c.period, "write, "+name, func() error { return c.create(ctx, endpoint) })
		every(c.period, "read, "+name, func() error { _, err := c.readyReplicas(ctx, endpoint); return err })
	}
	every(time.Second, "slow write", func() error {
		body := io.MultiReader(strings.NewReader(newEvent[:1]), pause(slowRequest), strings.NewReader(newEvent[1:]))
		return fresh.send(ctx, endpoint, http.MethodPost, events, body, &struct{}{})
	})
	func() {
		defer calling.Wait()
		defer stop()
		run()
	}()
	return calls, nil
}

const (
	events   = "/api/v1/namespaces/probe/events"
	newEvent = `{"metadata":{"generateName":"call-"},"involvedObject":{"namespace":"probe"}}`
)

// create writes an object of its own. Writes to one object would conflict, and slow each other down without limit.
func (c client) create(ctx context.Context, server lab.Host) error {
	return c.call(ctx, server, http.MethodPost, events, newEvent, &struct{}{})
}

// pause is a reader that takes so long to have nothing.
type pause time.Duration

func (p pause) Read([]byte) (int, error) {
	time.Sleep(time.Duration(p))
	return 0, io.EOF
}
