package remote

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// maxSessions stays below sshd's default MaxSessions of 10.
const maxSessions = 8

// errSessionsExhausted says that a command was not started, and needs a new link.
var errSessionsExhausted = errors.New("every session is held by an abandoned command")

// awaitTurn takes one of the link's session tokens. Those of a link that has ended do not matter.
func (l *link) awaitTurn(ctx context.Context) error {
	select {
	case l.sessions <- struct{}{}:
	case <-l.life.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if l.life.Err() != nil && l.abandoned.Load() == maxSessions {
		return errSessionsExhausted
	}
	return context.Cause(l.life)
}

// newSession asks again when it is refused: sshd frees a session only a moment
// after closing it, and may allow fewer than usual.
func (l *link) newSession(ctx context.Context) (*ssh.Session, error) {
	giveUp := time.Now().Add(l.timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		select {
		case session := <-l.spare:
			l.opensSpare.Store(false)
			return session, nil
		default:
		}
		session, err := l.client.NewSession()
		if err == nil {
			return session, nil
		}
		if _, refused := errors.AsType[*ssh.OpenChannelError](err); !refused {
			return nil, l.lose(err)
		}
		if time.Now().After(giveUp) {
			return nil, fmt.Errorf("%w: sshd has refused a session for %s; its MaxSessions may be too low",
				ErrUnreachable, l.timeout)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// abandonWith closes the session when ctx ends; call over when the server has closed it too.
// sshd keeps a session until its command exits, so a link full of hung commands must be replaced.
func (l *link) abandonWith(ctx context.Context, session *ssh.Session) (over func()) {
	var counted sync.WaitGroup
	counted.Add(1)
	stop := context.AfterFunc(ctx, func() {
		if l.abandoned.Add(1) == maxSessions {
			_ = l.lose(errSessionsExhausted)
		}
		counted.Done()
		_ = session.Close()
	})
	return func() {
		if stop() {
			return
		}
		counted.Wait()
		if l.life.Err() == nil {
			l.abandoned.Add(-1)
		}
	}
}

// spareLife is how long a spare session waits for a command. sshd may close one that is idle for long.
const spareLife = 5 * time.Second

// openSpare opens the next command's session beside the present one's, which saves that command a round trip.
// A connection that is the operator's own gets none, since its sessions are few and shared.
func (l *link) openSpare() {
	if l.sharedMaster != "" || !l.opensSpare.CompareAndSwap(false, true) {
		return
	}
	go func() {
		session, err := l.client.NewSession()
		if err != nil { // the command asks again
			l.opensSpare.Store(false)
			return
		}
		select {
		case l.spare <- session:
			return
		case <-time.After(spareLife):
		case <-l.life.Done():
		}
		_ = session.Close()
		l.opensSpare.Store(false)
	}()
}
