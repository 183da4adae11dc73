package remote

import (
	"errors"
	"fmt"
)

// Ways in which a host can be out of reach. Errors wrap these and add the details.
var (
	ErrUnreachable = errors.New("cannot connect")        // nothing was run; time may cure it
	ErrLost        = errors.New("connection lost")       // the command's outcome is unknown
	ErrLogin       = errors.New("cannot log in")         // no usable key, or none was accepted
	ErrSudo        = errors.New("cannot become root")    // sudo is missing, or refuses
	ErrChangedKey  = errors.New("host key has changed")  // or is revoked; never to be trusted by kwiz
	ErrNoTunnel    = errors.New("forwarding is refused") // sshd forbids tunnels, and there is no way round
)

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

// SecretError is a host that stays out of reach until a person gives a secret.
// It is also an ErrLogin or an ErrSudo.
type SecretError struct {
	Name    string // such as "the sudo password of ops"; hosts that want the same secret give the same name
	Problem string // with what was tried so far, if anything was
	// Give keeps the secret in memory, for all the connections of one Client. It rejects one that it can tell is wrong.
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
