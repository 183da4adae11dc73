package practice

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"kwiz/engine/remote"
	"kwiz/steps/internal/host"
)

// conn takes the place of an SSH connection.
type conn struct {
	world   *World
	address string
}

// call is one run of a simulated script.
type call struct {
	*machine
	ctx   context.Context
	args  []string
	stdin []byte
	out   io.Writer
}

// say prints lines at the world's pace.
func (c call) say(lines ...string) {
	for _, line := range lines {
		_, _ = fmt.Fprintln(c.out, line)
		c.world.pause(c.ctx, 1)
	}
}

// exit is a script's failure, with what it prints last.
type exit struct {
	status int
	text   string
}

func (e exit) Error() string { return e.text }

func (c conn) machine() (m *machine, err error) {
	c.world.locked(func() {
		if m = c.world.machines[c.address]; m == nil || m.off {
			m, err = nil, fmt.Errorf("%w to %s: no route to host", remote.ErrUnreachable, c.address)
		}
	})
	return m, err
}

// Connect needs no login.
func (c conn) Connect(context.Context) error {
	_, err := c.machine()
	return err
}

// Run simulates a script by its name: the hosts have no shell.
func (c conn) Run(ctx context.Context, cmd remote.Command) error {
	m, err := c.machine()
	if err != nil {
		return err
	}
	simulate, known := scripts[cmd.Name]
	if !known {
		return fmt.Errorf("the practice cluster cannot run %q", cmd.Name)
	}
	stdin, err := io.ReadAll(cmd.Stdin)
	if err != nil {
		return err
	}
	if strings.HasPrefix(cmd.Script, host.ProxyPrelude) {
		stdin = bytes.SplitN(stdin, []byte("\n"), 4)[3]
	}
	err = simulate(call{m, ctx, cmd.Args, stdin, cmp.Or(cmd.Stdout, io.Discard)})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		return nil
	}
	failed := exit{1, err.Error()}
	errors.As(err, &failed)
	_, _ = fmt.Fprintln(cmp.Or(cmd.Stderr, io.Discard), failed.text)
	return &remote.ExitError{Status: failed.status}
}

// Dial reaches the API servers, the etcd members and a port under test, and nothing else.
func (c conn) Dial(ctx context.Context, address string) (net.Conn, error) {
	if _, err := c.machine(); err != nil {
		return nil, err
	}
	name, port, _ := net.SplitHostPort(address)
	switch m, listening := c.world.resolve(name); {
	case name == Balancer && port == "6443":
		return c.world.dialAnyAPIServer(ctx)
	case m != nil && port == "6443":
		return m.dialAPIServer(ctx)
	case m != nil && port == listening:
		near, far := net.Pipe()
		return near, far.Close()
	}
	if member, err := c.world.etcd.Dial(ctx, address); err == nil {
		return member, nil
	}
	return nil, errRefused
}

// Balancer is the address of a load balancer in front of the API servers, which the cluster does not use at first.
const Balancer = "10.77.0.51"

func (w *World) dialAnyAPIServer(ctx context.Context) (net.Conn, error) {
	for _, address := range slices.Sorted(maps.Keys(w.machines)) {
		if conn, err := w.machines[address].dialAPIServer(ctx); err == nil {
			return conn, nil
		}
	}
	return nil, errRefused
}

// resolve finds a machine that is on, by name or address, and the port that a test has opened on it.
func (w *World) resolve(name string) (_ *machine, listening string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		if !m.off && (m.name == name || m.address == name) {
			return m, m.listening
		}
	}
	return nil, ""
}

var errRefused = errors.New("connection refused")

func (conn) Close() error { return nil }
