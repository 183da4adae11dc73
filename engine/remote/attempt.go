package remote

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// From OpenSSH 9.8, each refused login adds 5 s to a penalty that runs down in real time, and sshd
// turns the address away once that passes 15 s (PerSourcePenalties). These keep a line below it.
const (
	refusalsAtOnce = 2
	refusalEvery   = 6 * time.Second
)

// line keeps at most one live link to a server.
type line struct {
	life    context.Context // every link ends with it
	connect func(*attempt) (*link, error)

	mu       sync.Mutex
	latest   *attempt
	refusals *rate.Limiter // a token for each refusal that the server will still bear
}

// attempt is one try at connecting, shared by everyone who waits for it.
type attempt struct {
	questions chan *SecretError // has one ready for as long as the login waits for an answer
	refusals  int               // logins that the server saw fail

	done chan struct{}
	link *link
	err  error
}

// link waits for a live link. A caller that gives up, or goes to get an answer, leaves the attempt running.
func (c *line) link(ctx context.Context) (*link, error) {
	if err := cmp.Or(context.Cause(ctx), context.Cause(c.life)); err != nil {
		return nil, err
	}
	a := c.attempt()
	select {
	case <-a.done:
		return a.link, a.err
	case question := <-a.questions:
		return nil, question
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (c *line) attempt() *attempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest == nil {
		c.refusals = rate.NewLimiter(rate.Every(refusalEvery), refusalsAtOnce)
	} else if !c.latest.spent() || c.latest.refused() && c.refusals.Tokens() < 1 {
		return c.latest // so those who poll get the last refusal again, at no cost
	}
	a := &attempt{questions: make(chan *SecretError), done: make(chan struct{})}
	c.latest = a
	go func() {
		defer close(a.done)
		a.link, a.err = c.connect(a)
		for range a.refusals {
			c.refusals.Reserve()
		}
	}()
	return a
}

// spent reports whether the attempt failed, or its link has ended since.
func (a *attempt) spent() bool {
	return closed(a.done) && (a.err != nil || a.link.life.Err() != nil)
}

// refused reports whether a spent attempt met a refusal that no answer of the operator's can have cured.
func (a *attempt) refused() bool {
	return a.refusals > 0 && a.err != nil && !isUnknownKey(a.err) && !errors.As(a.err, new(*SecretError))
}
