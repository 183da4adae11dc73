package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"kwiz/engine/event"
	"kwiz/engine/redact"
	"kwiz/engine/textfile"
)

const (
	maxPassword     = 255 // bytes, which is all that the oldest sudo reads
	passwordTimeout = 2 * time.Minute
)

// passwords keeps what sudo asks for. A user is taken to have one password on all hosts, until one of them differs.
type passwords struct {
	redactor *redact.Redactor // may be nil

	mu  sync.Mutex
	all map[account]*password
}

type account struct {
	user, command string
	host          string // empty for all that have no password of their own
}

// password is an account's sudo password, or the reason why there is none.
type password struct {
	account
	redactor *redact.Redactor // may be nil
	// turn is held while a password is tried that no host has accepted yet. So a
	// wrong one costs one failure, and a directory service does not lock the account.
	turn chan struct{}

	mu      sync.Mutex
	text    string
	proven  bool
	problem string        // why there is no text
	fetched chan struct{} // nil before the command is started
}

func hostOf(t Target) string { return cmp.Or(t.Name, t.Address) }

func (ps *passwords) of(t Target, user string) *password {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if own := ps.all[account{user, t.SudoPasswordCommand, hostOf(t)}]; own != nil {
		return own
	}
	return ps.find(account{user: user, command: t.SudoPasswordCommand})
}

func (ps *passwords) find(a account) *password {
	if ps.all == nil {
		ps.all = map[account]*password{}
	}
	if ps.all[a] == nil {
		ps.all[a] = &password{account: a, redactor: ps.redactor, turn: make(chan struct{}, 1)}
	}
	return ps.all[a]
}

// refused ensures that this host never gets the password again. Nor does any other, unless one has accepted it.
func (ps *passwords) refused(tried *passwordTry, t Target, user string) {
	p, problem := tried.password, fmt.Sprintf("sudo on %s refused the password of %s", hostOf(t), user)
	if tried.proven {
		ps.mu.Lock()
		defer ps.mu.Unlock()
		if p.host == "" {
			problem += ", which other hosts accept"
		}
		p = ps.find(account{user, t.SudoPasswordCommand, hostOf(t)})
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.text == "" || p.text == tried.text {
		p.text, p.proven, p.problem = "", false, problem
	}
}

// try hands the password to one command.
func (p *password) try(ctx context.Context) (*passwordTry, error) {
	if fetched := p.fetch(); fetched != nil {
		select {
		case <-fetched:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: ssh.sudoPasswordCommand has not finished", ErrSudo)
		}
	}
	select {
	case p.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	use := &passwordTry{password: p, text: p.text, proven: p.proven, release: sync.OnceFunc(func() { <-p.turn })}
	if p.proven || p.text == "" {
		use.release()
	}
	if p.text != "" {
		return use, nil
	}
	name := "the sudo password of " + p.user
	if p.host != "" {
		name += " on " + p.host
	}
	return nil, &SecretError{
		Name: name, Problem: p.problem, Give: p.give,
		kind: ErrSudo, advice: "set ssh.sudoPasswordCommand, or run kwiz on a terminal without --yes",
	}
}

func (p *password) give(text string) error {
	if p.redactor != nil {
		p.redactor.Hide(text)
	}
	switch {
	case text == "":
		return errors.New("the password is empty")
	case len(text) > maxPassword:
		return fmt.Errorf("the password is longer than %d bytes", maxPassword)
	case strings.ContainsAny(text, "\r\n\x00"): // sudo would leave the rest for the script
		return errors.New("the password is more than one line")
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.text, p.proven, p.problem = text, false, ""
	return nil
}

// fetch starts the command, once, and returns what closes when it has ended.
func (p *password) fetch() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.command == "" || p.host != "" || p.fetched != nil {
		return p.fetched
	}
	p.fetched = make(chan struct{})
	go func() {
		defer close(p.fetched)
		text, err := firstLineOf(p.command, p.redactor)
		if err == nil {
			err = p.give(text)
		}
		if err != nil {
			p.mu.Lock()
			defer p.mu.Unlock()
			p.problem = "ssh.sudoPasswordCommand failed: " + err.Error()
		}
	}()
	return p.fetched
}

func firstLineOf(command string, r *redact.Redactor) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), passwordTimeout)
	defer cancel()
	out := &head{room: 4 * maxPassword}
	cmd, stderr := localCommand(ctx, command), newOutput(nil, newMarks().start, nil)
	cmd.Stdout, cmd.Stderr = out, stderr
	err := cmd.Run()
	text, _, _ := strings.Cut(string(textfile.Decode(out.text)), "\n")
	text = strings.TrimSuffix(text, "\r")
	if err == nil || errors.Is(err, exec.ErrWaitDelay) {
		return text, nil
	}
	words := withoutSecrets(r, stderr.preamble())
	if text != "" {
		words = strings.ReplaceAll(words, text, event.Redacted)
	}
	return "", fmt.Errorf("%w: %s", err, quoteMessage(words))
}

// head keeps the start of a stream.
type head struct {
	room int
	text []byte
}

func (h *head) Write(p []byte) (int, error) {
	h.text = append(h.text, p[:min(len(p), h.room-len(h.text))]...)
	return len(p), nil
}

// passwordTry is one command's use of a password. A nil one does nothing.
type passwordTry struct {
	password *password
	text     string
	proven   bool
	release  func()
}

// passed notes that the script has started, and whether sudo had asked.
func (t *passwordTry) passed(asked bool) {
	if t == nil {
		return
	}
	p := t.password
	p.mu.Lock()
	defer p.mu.Unlock()
	p.proven = p.proven || asked && p.text == t.text
	t.release()
}

func (t *passwordTry) end() {
	if t != nil {
		t.release()
	}
}

// sudo learns from its refusals what a host's sudo wants.
type sudo struct {
	target    Target
	passwords *passwords

	wantsPassword, wantsTerminal atomic.Bool
}

// sudoMode is how one command is to become root.
type sudoMode struct {
	terminal bool
	password *passwordTry // nil forbids sudo to ask
}

func (s *sudo) run(ctx context.Context, l *link, cmd Command) (err error) {
	for {
		a := sudoMode{terminal: s.wantsTerminal.Load()}
		if s.wantsPassword.Load() {
			if a.password, err = s.passwords.of(s.target, l.user).try(ctx); err != nil {
				return err
			}
		}
		err = l.run(ctx, cmd, a)
		refusal, _ := errors.AsType[*sudoError](err)
		wrong := a.password != nil && (refusal.says("incorrect password") || refusal != nil && refusal.prompts > 1)
		if wrong {
			s.passwords.refused(a.password, s.target, l.user)
		}
		a.password.end()
		switch {
		case wrong: // the next try explains it
		case !a.terminal && refusal.says("must have a tty"):
			s.wantsTerminal.Store(true)
		case a.password == nil && (refusal.says("password is required") || refusal.says("authentication is required")):
			s.wantsPassword.Store(true)
		default:
			return err
		}
	}
}

// sudoError is a sudo that did not start the script.
type sudoError struct {
	words   string
	prompts int
}

func (e *sudoError) says(part string) bool { return e != nil && strings.Contains(e.words, part) }

func (e *sudoError) Error() string { return fmt.Sprintf("%v: %s", ErrSudo, quoteMessage(e.words)) }

func (e *sudoError) Unwrap() error { return ErrSudo }
