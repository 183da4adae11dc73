package remote

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// How fast connections are opened.
const (
	opensAtOnce = 20                   // after a quiet spell
	openEvery   = 4 * time.Millisecond // from then on: a thousand hosts in four seconds
	maxStartups = 8                    // logins under way at one server; sshd's default allows 10
)

// gate bounds the opening of connections.
type gate struct {
	mu       sync.Mutex
	limiter  *rate.Limiter
	startups map[string]chan struct{} // by first server, a token per login
}

// enter waits for a turn to log in. A turn lasts until leave is called, but
// for maxHold at most, so that hosts that are off do not hold up the others.
func (g *gate) enter(ctx context.Context, firstServer string, maxHold time.Duration) (leave func(), err error) {
	startups := g.startupsAt(firstServer)
	select {
	case startups <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	free := sync.OnceFunc(func() { <-startups })
	select {
	case <-time.After(g.limiter.Reserve().Delay()):
	case <-ctx.Done():
		free()
		return nil, context.Cause(ctx)
	}
	timer := time.AfterFunc(maxHold, free)
	return func() { timer.Stop(); free() }, nil
}

func (g *gate) startupsAt(firstServer string) chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.startups == nil {
		g.startups, g.limiter = map[string]chan struct{}{}, rate.NewLimiter(rate.Every(openEvery), opensAtOnce)
	}
	if g.startups[firstServer] == nil {
		g.startups[firstServer] = make(chan struct{}, maxStartups)
	}
	return g.startups[firstServer]
}

// turns lets a few logins at a time use something. Its zero value is ready.
type turns struct {
	once   sync.Once
	tokens chan struct{}
}

// take waits until fewer than most have a turn. release may be called more than once.
func (t *turns) take(ctx context.Context, most int) (release func(), err error) {
	t.once.Do(func() { t.tokens = make(chan struct{}, most) })
	select {
	case t.tokens <- struct{}{}:
		return sync.OnceFunc(func() { <-t.tokens }), nil
	case <-ctx.Done():
		return func() {}, context.Cause(ctx)
	}
}
