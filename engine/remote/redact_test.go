package remote

import (
	"testing"

	"kwiz/engine/event"
	"kwiz/engine/redact"
)

func TestAClientTellsItsRedactorEverySecret(t *testing.T) {
	var r redact.Redactor
	client, s := NewClient(&r), sudoServer(t, "w1", "for sudo")
	s.target.SudoPasswordCommand = "echo for sudo"
	conn := client.Open(s.target)
	defer func() { _ = conn.Close() }()
	if err := conn.Run(t.Context(), Command{Script: "true"}); err != nil {
		t.Fatal(err)
	}
	if err := (&lockedKey{keyCache: &client.keyCache}).open("a mistyped passphrase"); err == nil {
		t.Fatal("an empty file was opened as a key")
	}
	for _, secret := range []string{"for sudo", "a mistyped passphrase"} {
		if got := r.Text(secret); got != event.Redacted {
			t.Errorf("%q is shown as %q", secret, got)
		}
	}
}
