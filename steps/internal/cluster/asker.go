package cluster

import (
	"context"
	"errors"
	"sync"

	"kwiz/engine/remote"
)

// maxTries is how often a person is asked for one secret.
const maxTries = 3

// Asker asks the operator for the passwords and passphrases that hosts need, each once for all hosts.
type Asker struct {
	Ask func(ctx context.Context, name, problem string) (string, error) // nil if there is nobody to ask

	mu      sync.Mutex // held while the person types
	answers int
	tries   map[string]int
}

// While calls try, and again for as long as it lacks a secret that the operator then gives.
// The time for typing counts against no deadline that try sets itself.
func (a *Asker) While(ctx context.Context, try func() error) {
	for {
		a.mu.Lock()
		before := a.answers
		a.mu.Unlock()
		wanted, ok := errors.AsType[*remote.SecretError](try())
		if !ok || a.Ask == nil || !a.answer(ctx, wanted, before) {
			return
		}
	}
}

func (a *Asker) answer(ctx context.Context, wanted *remote.SecretError, before int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.answers != before { // another host has asked meanwhile
		return true
	}
	if a.tries == nil {
		a.tries = map[string]int{}
	}
	for problem := wanted.Problem; a.tries[wanted.Name] < maxTries; {
		a.tries[wanted.Name]++
		secret, err := a.Ask(ctx, wanted.Name, problem)
		if err != nil || secret == "" {
			a.tries[wanted.Name] = maxTries
			break
		}
		if err = wanted.Give(secret); err == nil {
			a.answers++
			return true
		}
		problem = err.Error()
	}
	return false
}

// Passphrase asks for a secret that is no host's, and remembers it. If nobody gives one that fits, it is empty,
// and Secrets lists it until the next survey.
func (f *Fleet) Passphrase(ctx context.Context, name string, fits func(string) error) string {
	wanted := &remote.SecretError{Name: name, Give: func(secret string) error {
		err := fits(secret)
		if err == nil {
			f.passphrases.Store(name, secret)
		}
		return err
	}}
	f.Asker.While(ctx, func() error {
		if _, known := f.passphrases.Load(name); known {
			return nil
		}
		return wanted
	})
	if secret, known := f.passphrases.Load(name); known {
		return secret.(string)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.secrets != nil {
		f.secrets[name] = wanted
	}
	return ""
}
