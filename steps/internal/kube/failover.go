package kube

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"kwiz/engine"
)

// failover sends a request to one API server after another, until one serves it.
type failover struct {
	tls     *tls.Config
	timeout time.Duration

	ahead atomic.Int64 // how far the servers' clock is ahead of this machine's

	mu     sync.Mutex
	routes map[string]*route // by address
	order  []*route          // the first choice first
}

type route struct {
	Server
	transport *http.Transport
	patient   *http.Transport // for requests that webhooks may hold up
}

func newFailover(servers []Server, config *tls.Config, timeout time.Duration) *failover {
	f := &failover{tls: config, timeout: timeout, routes: map[string]*route{}}
	for _, s := range servers {
		f.add(s)
	}
	return f
}

func (f *failover) add(s Server) {
	r := f.route(s)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.order, r) {
		f.order = append(slices.Clip(f.order), r)
	}
}

func (f *failover) route(s Server) *route {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := s.Name + " " + s.Address
	if f.routes[key] == nil {
		transport := &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				ctx, cancel := context.WithTimeout(ctx, f.timeout)
				defer cancel()
				return s.Dial(ctx, address)
			},
			TLSClientConfig:       f.tls.Clone(),
			ForceAttemptHTTP2:     true,
			TLSHandshakeTimeout:   f.timeout,
			ResponseHeaderTimeout: f.timeout,
			IdleConnTimeout:       30 * time.Second,
			// A server that was frozen or cut off never closes its connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: f.timeout, PingTimeout: f.timeout},
		}
		patient := transport.Clone()
		patient.ResponseHeaderTimeout += 2 * LongestWebhook // mutating ones, and then validating ones
		f.routes[key] = &route{s, transport, patient}
	}
	return f.routes[key]
}

func (f *failover) first() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.order) == 0 {
		return ""
	}
	return f.order[0].Name
}

func (f *failover) all() []*route {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.order
}

func (f *failover) demote(host string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if i := slices.IndexFunc(f.order, func(r *route) bool { return r.Name == host }); i >= 0 {
		f.order = slices.Concat(f.order[:i], f.order[i+1:], f.order[i:i+1])
	}
}

// unavailable are the status codes of an API server that is starting, stopping, or without its etcd.
var unavailable = []int{
	http.StatusInternalServerError, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout,
}

// readTries is how often a read that gets no answer is sent, where the servers are fewer than that. An API server
// takes etcd's members in turn, on connections of their own for each kind of object, and gives up a dead one only
// 10 s after sending it something. So long after a host has died, a server that is ready may still sit on a request.
const readTries = 3

func (f *failover) RoundTrip(req *http.Request) (*http.Response, error) {
	order := f.all()
	known := len(order)

	var answer *http.Response
	err := errors.New("no API server is known")
	for try := 0; try < len(order); try++ {
		r := order[try]
		if try >= known && r.ready(req.Context()) != nil {
			continue
		}
		resp, sendErr := r.serve(req)
		if os.IsTimeout(sendErr) && req.Method == http.MethodGet && len(order) < readTries {
			order = append(slices.Clip(order), r)
		}
		if sendErr != nil {
			err = fmt.Errorf("the API server on %s: %w", r.Name, sendErr)
		} else {
			if answer != nil {
				_ = answer.Body.Close()
			}
			answer = resp
			if !slices.Contains(unavailable, resp.StatusCode) {
				break
			}
		}
		if req.Context().Err() != nil {
			break
		}
		f.demote(r.Name)
	}
	if answer == nil {
		return nil, err
	}
	if date, err := http.ParseTime(answer.Header.Get("Date")); err == nil {
		f.ahead.Store(int64(time.Until(date)))
	}
	return answer, nil
}

// now is the time by the API servers' clock, to about a second.
func (f *failover) now() time.Time { return time.Now().Add(time.Duration(f.ahead.Load())) }

// serve accepts a 403 only from a ready server. A server that has not loaded its RBAC roles yet forbids everything.
func (r *route) serve(req *http.Request) (*http.Response, error) {
	resp, err := r.send(req)
	if err != nil || resp.StatusCode != http.StatusForbidden {
		return resp, err
	}
	_ = resp.Body.Close()
	if err := r.ready(req.Context()); err != nil {
		return nil, fmt.Errorf("not ready: %w", err)
	}
	return r.send(req)
}

func (r *route) send(original *http.Request) (*http.Response, error) {
	req := original.Clone(original.Context())
	req.URL.Host, req.Host = r.Address, r.Address
	if original.GetBody != nil {
		var err error
		if req.Body, err = original.GetBody(); err != nil {
			return nil, err
		}
	}
	if req.Method != http.MethodGet && podOrNode.MatchString(req.URL.Path) {
		return r.sendPatiently(req)
	}
	return r.transport.RoundTrip(req)
}

// podOrNode matches the paths of what a drain changes. Clusters have webhooks for those.
var podOrNode = regexp.MustCompile(`^/api/v1/(nodes|namespaces/[^/]+/pods)(/|$)`)

// sendPatiently waits beyond the usual timeout, for as long as the server says that it is ready.
func (r *route) sendPatiently(req *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(req.Context())
	defer cancel(nil)
	go func() {
		for tick := time.Tick(r.transport.ResponseHeaderTimeout); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case <-tick:
				if err := r.ready(ctx); err != nil {
					cancel(fmt.Errorf("no answer, and not ready: %w", err))
				}
			}
		}
	}()
	resp, err := r.patient.RoundTrip(req.WithContext(ctx))
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	body, err := io.ReadAll(resp.Body) // now, since ctx ends with this function
	if err = cmp.Or(err, resp.Body.Close()); err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// get requests a path from this API server alone.
func (r *route) get(ctx context.Context, path string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://kubernetes"+path, nil)
	if err != nil {
		return nil, err
	}
	resp, err := r.send(req)
	return resp, classify(err)
}

func (r *route) ready(ctx context.Context) error {
	resp, err := r.get(ctx, "/readyz")
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	if resp.StatusCode == http.StatusOK {
		return nil
	}
	for line := range strings.Lines(string(body)) {
		if check, failing := strings.CutPrefix(line, "[-]"); failing {
			name, _, _ := strings.Cut(check, " ")
			return engine.NotYet("the readiness check %s fails", name)
		}
	}
	return engine.NotYet("/readyz answers %s", resp.Status)
}
