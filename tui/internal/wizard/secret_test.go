package wizard_test

import (
	"errors"
	"slices"
	"testing"

	"kwiz/engine/remote"
	"kwiz/tui/internal/tuitest"
)

func (c *cluster) Secrets() []*remote.SecretError { return c.secrets }

func TestASecretIsTypedUnseen(t *testing.T) {
	var given []string
	c := newCluster()
	c.findings = tuitest.Findings[2:]
	c.secrets = []*remote.SecretError{{Name: "the passphrase of /home/ops/key", Give: func(secret string) error {
		if given = append(given, secret); len(given) == 1 {
			return errors.New("the passphrase is wrong")
		}
		c.secrets, c.findings = nil, nil
		return nil
	}}}
	open(t, c, drainW1, func(v *session) {
		v.Press("esc")
		v.Shows("Blocked")
		v.Press("r", "q", "?", "x", "backspace", "enter")
		v.Paste(" two words \n")
		v.Golden("secret")
		v.Press("enter")
		v.Shows("Ready to start")
	})
	if want := []string{"q?", " two words "}; !slices.Equal(given, want) {
		t.Errorf("gave %q, want %q", given, want)
	}
}

func TestASessionIsNeverAskedForASecret(t *testing.T) {
	c := newCluster()
	c.served, c.findings = true, tuitest.Findings[2:]
	c.secrets = []*remote.SecretError{{Name: "the passphrase of the server's key"}}
	open(t, c, drainW1, func(v *session) { v.Shows("Blocked") })
}
