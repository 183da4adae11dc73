// Package cluster reads the facts that every operation needs off the hosts, the API and etcd, and keeps the
// connections. What only some operations need, they read themselves, into types of their own.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
)

// Fleet keeps one connection to each host that was asked for. It is safe for concurrent use.
type Fleet struct {
	Open          remote.Opener
	TrustNewHosts bool
	Asker         Asker
	Waits         Waits

	mu      sync.Mutex
	conns   map[remote.Target]remote.Conn
	unknown map[string]*remote.UnknownKeyError
	secrets map[string]*remote.SecretError // by their names

	versions sync.Map // each host's *host.Versions, by its name; they outlast a survey
}

func (f *Fleet) host(target remote.Target) host.Host {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.conns == nil {
		f.conns = map[remote.Target]remote.Conn{}
	}
	if f.conns[target] == nil {
		f.conns[target] = f.Open(target)
	}
	return host.Host{Name: target.Name, Conn: f.conns[target]}
}

type prober func(host.Host, context.Context) (host.Overview, error)

// probe reads a host for the first time, and so deals with an unknown host key or a missing password.
// The timeout starts after the login, which may have to wait for the operator.
func (f *Fleet) probe(ctx context.Context, h host.Host, read prober, timeout time.Duration) (host.Overview, error) {
	try := func() (host.Overview, error) {
		if err := h.Connect(ctx); err != nil {
			return host.Overview{}, err
		}
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		found, err := read(h, bounded)
		if err != nil && bounded.Err() != nil && ctx.Err() == nil { // it is up, so it must not pass for dead
			err = fmt.Errorf("kwiz has logged in, but reading the host takes longer than timeouts.step (%v): "+
				"it is overloaded, or a disk hangs", timeout)
		}
		return found, err
	}
	facts, err := try()
	var unknown *remote.UnknownKeyError
	// Once for each bastion, and for the host behind them.
	for trusted := map[string]bool{}; f.TrustNewHosts && errors.As(err, &unknown) && !trusted[unknown.Address]; {
		trusted[unknown.Address] = true
		if err = unknown.Trust(); err == nil {
			facts, err = try()
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.As(err, &unknown) {
		f.unknown[h.Name] = unknown
	}
	if secret, ok := errors.AsType[*remote.SecretError](err); ok {
		f.secrets[secret.Name] = secret
	}
	return facts, err
}

// Secrets lists the passwords and passphrases that the last survey lacked.
func (f *Fleet) Secrets() (secrets []*remote.SecretError) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(f.secrets)) {
		secrets = append(secrets, f.secrets[name])
	}
	return secrets
}

// UnknownKeys lists, by host, the host keys that the last survey did not find in known_hosts.
func (f *Fleet) UnknownKeys() map[string]*remote.UnknownKeyError {
	f.mu.Lock()
	defer f.mu.Unlock()
	return maps.Clone(f.unknown)
}

func (f *Fleet) beginSurvey() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.unknown, f.secrets = map[string]*remote.UnknownKeyError{}, map[string]*remote.SecretError{}
}

// Close hangs up on every host.
func (f *Fleet) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, conn := range f.conns {
		_ = conn.Close()
	}
	f.conns = nil
}
