package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"
)

// run leaves cmd.Stdin unread unless the script starts.
func (l *link) run(ctx context.Context, cmd Command, a sudoMode) error {
	marks := newMarks()
	line, err := commandLine(cmd, marks, a)
	if err != nil {
		return err
	}
	if err := l.awaitTurn(ctx); err != nil {
		return err
	}

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stdout := newOutput(cmd.Stdout, marks.start, cancel)
	stderr := newOutput(cmd.Stderr, marks.start, cancel)
	defer stdout.detach()
	defer stderr.detach()
	input := newInput(cmd.Stdin, marks.prompt, a.password)
	stderr.watch = input.watch

	result := make(chan error)
	go func() {
		err := l.exec(ctx, line, func(w io.Writer) { input.feed(ctx, w) }, stdout, stderr)
		select {
		case result <- err:
		case <-ctx.Done():
		}
	}()
	select {
	case err = <-result:
	case <-ctx.Done():
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, exited := errors.AsType[*ExitError](err); (exited || err == nil) && !stdout.started() {
		return notStarted(marks, stdout.preamble(), stderr.preamble())
	}
	return err
}

// exec runs line in a session, and gives the session's token back once the server has closed it.
func (l *link) exec(ctx context.Context, line string, feed func(io.Writer), stdout, stderr *output) error {
	defer func() { <-l.sessions }()
	session, err := l.newSession(ctx)
	if err != nil {
		return err
	}
	return l.runSession(ctx, session, line, feed, stdout, stderr)
}

// runSession runs line, and closes the session. feed writes the input.
func (l *link) runSession(
	ctx context.Context, session *ssh.Session, line string, feed func(io.Writer), stdout, stderr *output,
) error {
	defer func() { _ = session.Close() }()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	defer l.abandonWith(ctx, session)()

	session.Stdout, session.Stderr = stdout, stderr
	// With a pipe of our own, a script that leaves its input unread is no error.
	input, err := session.StdinPipe()
	if err != nil {
		return err
	}
	if err := session.Start(line); err != nil {
		if isNetworkError(err) {
			return l.interrupted()
		}
		return fmt.Errorf("%w: the server does not run commands", ErrLogin)
	}
	go func() {
		feed(input)
		_ = input.Close()
	}()

	err = session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return &ExitError{Status: exit.ExitStatus()}
	} else if err != nil {
		return l.interrupted()
	}
	return nil
}

// interrupted explains a session that ended without an exit status.
func (l *link) interrupted() error {
	l.ping()
	if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	return fmt.Errorf("%w: the session ended without an exit status", ErrLost)
}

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
