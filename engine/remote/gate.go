package remote

import (
	"context"
	"sync"
	"time"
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
	next     time.Time                // the earliest for the next one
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
	case <-time.After(time.Until(g.reserve())):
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
		g.startups = map[string]chan struct{}{}
	}
	if g.startups[firstServer] == nil {
		g.startups[firstServer] = make(chan struct{}, maxStartups)
	}
	return g.startups[firstServer]
}

func (g *gate) reserve() time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if earliest := time.Now().Add(-(opensAtOnce - 1) * openEvery); g.next.Before(earliest) {
		g.next = earliest
	}
	turn := g.next
	g.next = turn.Add(openEvery)
	return turn
}
