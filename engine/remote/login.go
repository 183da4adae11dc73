package remote

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// personTimeout bounds a wait for the operator. It is sshd's default LoginGraceTime.
const personTimeout = 2 * time.Minute

// login is one try at one server. Its timeout does not count the time in which it waits for the operator.
type login struct {
	hop
	client  *Client
	attempt *attempt
	timeout time.Duration

	life  context.Context // and then the link's
	end   context.CancelCauseFunc
	clock *time.Timer
}

func (c *Client) newLogin(life context.Context, a *attempt, h hop, timeout time.Duration) *login {
	l := &login{hop: h, client: c, attempt: a, timeout: timeout}
	l.life, l.end = context.WithCancelCause(life)
	l.clock = time.AfterFunc(timeout, func() { l.end(silenceError(timeout)) })
	return l
}

// run stops the clock once try has returned, and releases all that a failed try holds.
func (l *login) run(try func() (*link, error)) (*link, error) {
	link, err := try()
	l.clock.Stop()
	if err == nil && l.life.Err() != nil {
		err = l.unreachable(context.Cause(l.life))
	}
	if err != nil {
		l.end(err)
		return nil, err
	}
	return link, nil
}

// unreachable does not wrap its cause: a loss while connecting is not ErrLost, since nothing ran.
func (l *login) unreachable(err error) error {
	cause := context.Cause(l.life)
	if errors.Is(cause, ErrLogin) { // the operator was awaited in vain
		return cause
	}
	if _, silent := errors.AsType[silenceError](cause); silent {
		err = cause
	}
	return fmt.Errorf("%w to %s: %s", ErrUnreachable, l.Address(), reason(err))
}

func (l *login) failed(kind error, why string) error {
	return fmt.Errorf("%w as %s at %s: %s", kind, l.User, l.Address(), why)
}

// pause stops the clock until resume is called.
func (l *login) pause() (resume func()) {
	l.clock.Stop()
	return func() { l.clock.Reset(l.timeout) }
}

// await tells the operator what is awaited, and allows personTimeout for it. what completes "waiting for …".
func (l *login) await(what string) (over func()) {
	resume := l.pause()
	giveUp := time.AfterFunc(personTimeout, func() {
		l.end(l.failed(ErrLogin, fmt.Sprintf("waited %s for %s", personTimeout, what)))
	})
	waiting, cancel := context.WithCancel(l.life)
	context.AfterFunc(waiting, func() { giveUp.Stop() })
	if l.client.Waiting != nil {
		l.client.Waiting(waiting, what)
	}
	return func() { cancel(); resume() }
}

// ask has the line's users get a SecretError, until one of them gives the answer. The connection stays
// open meanwhile, since a challenge holds only for the one on which it was sent. No answer is used twice.
func (l *login) ask(prompt, problem string) (string, error) {
	defer l.pause()()
	asking, cancel := context.WithTimeout(l.life, personTimeout)
	defer cancel()
	answers := make(chan string)
	question := &SecretError{
		Name:    fmt.Sprintf("the answer for %s@%s to %s", l.User, l.server(), quoteMessage(prompt)),
		Problem: problem,
		Give: func(answer string) error {
			if strings.ContainsAny(answer, "\r\n\x00") {
				return errors.New("the answer is more than one line")
			}
			if l.client.redactor != nil {
				l.client.redactor.Hide(answer)
			}
			select {
			case answers <- answer:
			case <-asking.Done(): // too late; the next login asks again
			}
			return nil
		},
		kind:   ErrLogin,
		advice: "run kwiz on a terminal without --yes, or first log in with ssh and its ControlMaster",
	}
	for {
		select {
		case l.attempt.questions <- question:
		case answer := <-answers:
			return answer, nil
		case <-asking.Done():
			l.end(question)
			return "", question
		}
	}
}

// checkHostKey is the one verdict on a server's key, whichever client saw it.
func (l *login) checkHostKey(known hostKeys, key ssh.PublicKey) error {
	err := known.check(key)
	if isUnknownKey(err) && l.client.AcceptUnknownKeys {
		return nil
	}
	return err
}
