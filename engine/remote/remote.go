// Package remote runs commands on hosts and opens tunnels through them.
//
// Conn is the one seam between kwiz and a cluster: SSH implements it for real
// hosts, the practice cluster for simulated ones.
package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Target says how to reach a host. What it leaves empty comes from OpenSSH's configuration.
type Target struct {
	Name       string
	Address    string        // or an alias of that configuration
	Port       int           // the default is 22
	User       string        // the default is the local user's name
	Key        string        // a private key file; the default is the agent's keys and the usual files in ~/.ssh
	KnownHosts string        // the default is ~/.ssh/known_hosts
	Bastion    string        // [USER@]HOST[:PORT] to jump through, or several with commas between
	Timeout    time.Duration // bounds connecting to each server on the way, and how long a connection may stay silent

	ProxyCommand        string // as in ssh_config; it overrides Bastion
	Config              string // OpenSSH's configuration; empty for the user's and the system's
	SudoPasswordCommand string // shell that prints the password, run on this machine if sudo wants one
}

// Command is a POSIX shell script to run as root.
type Command struct {
	Name   string    // what the script does, in a word; it is the script's $0
	Script string    // constant text: whatever varies belongs in Args or Stdin
	Args   []string  // $1, $2, …, passed as text; other users of the host can see them
	Stdin  io.Reader // the only way in for a secret; nil is empty
	Stdout io.Writer // nil discards
	Stderr io.Writer // nil discards; may be written to at the same time as Stdout
}

// Conn is a way to one host. It is safe for concurrent use. It connects when
// first used, and again after a connection was lost.
type Conn interface {
	// Connect logs in, unless that is done. It has deadlines of its own, which allow for an operator who
	// must confirm the login. Call it before work whose deadline does not.
	Connect(ctx context.Context) error
	// Run returns when the command has ended or ctx is done, and writes nothing after that.
	Run(ctx context.Context, cmd Command) error
	// Dial opens a TCP connection from the host to address. ctx bounds only the opening.
	Dial(ctx context.Context, address string) (net.Conn, error)
	Close() error
}

// Opener makes the Conn for a target, without connecting yet.
type Opener func(Target) Conn

// Ways in which a host can be out of reach. Errors wrap these and add the details.
var (
	ErrUnreachable = errors.New("cannot connect")        // nothing was run; time may cure it
	ErrLost        = errors.New("connection lost")       // the command's outcome is unknown
	ErrLogin       = errors.New("cannot log in")         // no usable key, or none was accepted
	ErrSudo        = errors.New("cannot become root")    // sudo is missing, or refuses
	ErrChangedKey  = errors.New("host key has changed")  // or is revoked; never to be trusted by kwiz
	ErrNoTunnel    = errors.New("forwarding is refused") // sshd forbids tunnels, and there is no way round
)

// ErrDenied is an ErrLogin that the server alone decided, as a new machine does until it is given the key.
var ErrDenied = fmt.Errorf("%w", ErrLogin)

// ExitError is a command that ran and failed.
type ExitError struct{ Status int }

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Status) }

// UnknownKeyError is a host whose key is in no known-hosts file.
type UnknownKeyError struct {
	Address     string
	Fingerprint string // the key's type and SHA-256, as ssh shows them
	// Trust adds this very key to the known-hosts file.
	Trust func() error
}

func (e *UnknownKeyError) Error() string {
	return fmt.Sprintf("the host key of %s is not known (%s)", e.Address, e.Fingerprint)
}

func isUnknownKey(err error) bool { return errors.As(err, new(*UnknownKeyError)) }

// SecretError is a host that stays out of reach until a person gives a secret.
// It is also an ErrLogin or an ErrSudo.
type SecretError struct {
	Name    string // such as "the sudo password of ops"; hosts that want the same secret give the same name
	Problem string // with what was tried so far, if anything was
	// Give keeps the secret in memory, for all the connections of one Client, or passes it to the one login
	// that has asked. It rejects a secret that it can tell is wrong.
	Give func(secret string) error

	kind   error
	advice string // shown when nobody can be asked
}

func (e *SecretError) Error() string {
	if e.Problem != "" {
		return fmt.Sprintf("%v: %s", e.kind, e.Problem)
	}
	return fmt.Sprintf("%v: %s is needed; %s", e.kind, e.Name, e.advice)
}

func (e *SecretError) Unwrap() error { return e.kind }
