package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"kwiz/engine/redact"
)

const defaultTimeout = 10 * time.Second

// Client opens connections to real hosts. They share their bastions, their
// secrets, and a bound on how fast they are opened. Its zero value is ready.
type Client struct {
	// AcceptUnknownKeys takes an unknown host key without recording it. A changed key is still refused.
	AcceptUnknownKeys bool
	// Waiting, if set, is told what a login waits for that may take a person's time. The wait ends with ctx.
	Waiting func(ctx context.Context, what string)

	redactor  *redact.Redactor // may be nil
	gate      gate
	keyCache  keyCache
	passwords passwords
	hostFiles hostFiles
	agent     agentQueue

	hardwareKey turns
	needSSH     sync.Map // the routes on which only the system's ssh has logged in

	mu       sync.Mutex
	bastions map[string]*bastion
}

// NewClient returns a Client that tells r every password and passphrase that it is given.
// It removes the secrets that r knows from the error output of the operator's own commands.
func NewClient(r *redact.Redactor) *Client {
	return &Client{redactor: r, keyCache: keyCache{redactor: r}, passwords: passwords{redactor: r}}
}

// Open is an Opener. Once closed, its Conn stays closed.
func (c *Client) Open(t Target) Conn {
	t.Timeout = cmp.Or(t.Timeout, defaultTimeout)
	life, end := context.WithCancelCause(context.Background())
	dial := func(a *attempt) (*link, error) {
		hops, err := route(life, t)
		if err != nil {
			return nil, err
		}
		return c.connect(life, a, hops, t.Timeout)
	}
	conn := &sshConn{line: line{life: life, connect: dial}, end: end, sudo: sudo{passwords: &c.passwords, target: t}}
	for i := range conn.relays {
		conn.relays[i] = line{life: life, connect: dial}
	}
	return conn
}

// sshConn is the way to one host.
type sshConn struct {
	line
	end  context.CancelCauseFunc
	sudo sudo

	relays [maxRelayLines]line // unused where sshd forwards
}

func (c *sshConn) Connect(ctx context.Context) error {
	_, err := c.link(ctx)
	return err
}

func (c *sshConn) Run(ctx context.Context, cmd Command) error {
	for {
		l, err := c.link(ctx)
		if err != nil {
			return err
		}
		if err := c.sudo.run(ctx, l, cmd); !errors.Is(err, errSessionsExhausted) {
			return err
		}
	}
}

func (c *sshConn) Dial(ctx context.Context, address string) (net.Conn, error) {
	l, err := c.link(ctx)
	if err != nil {
		return nil, err
	}
	conn, err := l.dial(ctx, address)
	switch {
	case errors.Is(err, ErrNoTunnel):
		return c.relay(ctx, address, err)
	case errors.Is(err, errMasterRefused): // a relay finds out why; a further link would share this one's sessions
		return l.relay(ctx, address, err)
	}
	return conn, err
}

func (c *sshConn) Close() error {
	c.end(fmt.Errorf("%w: %w", ErrLost, net.ErrClosed))
	return nil
}

// bastion is one connection for all the hosts behind it.
type bastion struct {
	line
	users map[context.Context]bool // by the contexts that end with them
	end   context.CancelFunc
}

// bastion returns the shared connection to the last hop, and keeps it at least until life ends.
func (c *Client) bastion(life context.Context, hops []hop, timeout time.Duration) *line {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bastions == nil {
		c.bastions = map[string]*bastion{}
	}
	key := fmt.Sprintf("%#v", hops)
	b := c.bastions[key]
	if b == nil {
		b = &bastion{users: map[context.Context]bool{}}
		b.life, b.end = context.WithCancel(context.Background())
		b.connect = func(a *attempt) (*link, error) { return c.connect(b.life, a, hops, timeout) }
		c.bastions[key] = b
	}
	if !b.users[life] {
		b.users[life] = true
		context.AfterFunc(life, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(b.users, life)
			if len(b.users) == 0 {
				delete(c.bastions, key)
				b.end()
			}
		})
	}
	return &b.line
}
