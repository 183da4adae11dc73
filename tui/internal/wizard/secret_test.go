package wizard_test

import (
	"errors"
	"slices"
	"testing"
	"time"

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

func (c *cluster) Waits() []string { return c.waits }

func TestWhatALoginWaitsForIsShown(t *testing.T) {
	c := newCluster()
	c.planTime, c.waits = time.Minute, []string{"cp1 to approve the login: visit https://login.example/a/1"}
	open(t, c, drainW1, func(v *session) {
		v.Shows("Waiting for cp1 to approve the login: visit https://login.example/a/1")
		time.Sleep(c.planTime) // on the virtual clock
	})
}
