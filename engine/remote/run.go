package remote

import (
	"context"
	"errors"
	"fmt"
	"io"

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
	l.openSpare()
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
