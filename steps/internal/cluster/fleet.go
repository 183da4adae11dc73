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
	"kwiz/steps/config"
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

	versions    sync.Map // each host's *host.Versions, by its name; they outlast a survey
	passphrases sync.Map // see Passphrase

	// refused holds the hosts that answered and did not let kwiz in. A survey leaves them alone,
	// since a login that fails again and again gets the operator's address banned.
	refused map[string]error
}

// borrowed is another Fleet's connection.
type borrowed struct{ remote.Conn }

func (borrowed) Close() error { return nil }

// beside is a Fleet for surveys that run beside f's, and keep their unknown keys and missing secrets apart.
// It uses f's connections to the shared hosts. Its Close hangs up on the others.
func (f *Fleet) beside(shared func(name string) bool) *Fleet {
	return &Fleet{TrustNewHosts: f.TrustNewHosts, Open: func(target remote.Target) remote.Conn {
		if shared(target.Name) {
			return borrowed{f.host(target).Conn}
		}
		return f.Open(target)
	}}
}

// LogIn is the connection to one host, outside a survey. It deals with the host's key and its passwords.
func (f *Fleet) LogIn(ctx context.Context, cfg *config.Config, h config.Host) (_ host.Host, err error) {
	own, connection := f.beside(func(string) bool { return true }), f.host(cfg.Target(h))
	own.beginSurvey()
	f.Asker.While(ctx, func() error {
		_, err = own.probe(ctx, connection, host.Host.QuickSurvey, cfg.Timeouts.Step)
		return err
	})
	return connection, err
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
		if err := f.refused[h.Name]; err != nil {
			return host.Overview{}, err
		}
		if err := h.Connect(ctx); err != nil {
			return host.Overview{}, err
		}
		bounded, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		found, err := read(h, bounded)
		if err != nil && bounded.Err() != nil && ctx.Err() == nil { // it is up, so it must not pass for dead
			err = fmt.Errorf("kwiz has logged in, but reading the host takes longer than timeouts.step (%v): "+
				"the host is overloaded, or a disk hangs", timeout)
		}
		return found, err
	}
	facts, err := try()
	if errors.Is(err, remote.ErrLost) && ctx.Err() == nil { // only a new connection tells whether the host is up
		facts, err = try()
	}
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
