package sshd

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"kwiz/engine/live"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newKey also returns the key's line, without a comment or an end.
func newKey(t *testing.T) (ssh.Signer, string) {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return signer, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))
}

func keysFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "keys")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestKeysReadAlikeHoweverTheyWereSaved(t *testing.T) {
	alice, aliceLine := newKey(t)
	vera, veraLine := newKey(t)
	a, v := ssh.FingerprintSHA256(alice.PublicKey()), ssh.FingerprintSHA256(vera.PublicKey())
	clean := aliceLine + " alice\x1b[2J@laptop\n\n# Support\nviewer,restrict " + veraLine + "\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"clean": clean, "BOM": "\uFEFF" + clean, "UTF-16": utf16, "no last line end": strings.TrimSpace(clean), "appended twice": clean + clean,
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "CR": strings.ReplaceAll(clean, "\n", "\r"), "indented": strings.ReplaceAll(clean, "\n", " \n\t"),
	} {
		grants, err := readKeys(keysFile(t, text))
		if err != nil || len(grants) != 2 ||
			grants[a] != (grant{User: live.User{Name: "alice@laptop (" + a + ")"}}) ||
			grants[v] != (grant{User: live.User{Name: v, ViewOnly: true}, noTerminal: true}) {
			t.Errorf("%s: got %v, %v", name, grants, err)
		}
	}
}

func TestAFaultyLineShutsOutOnlyItsKey(t *testing.T) {
	_, good := newKey(t)
	_, key := newKey(t)
	for faulty, problem := range map[string]string{
		`from="10.0.0.1" ` + key:                 `keys:2: kwiz does not support the option "from"`,
		"veiwer " + key:                          `keys:2: kwiz does not support the option "veiwer"`,
		"viewer " + key + "\n" + key:             "keys:3: line 2 has the same key",
		key + "\nviewer " + key + "\n" + key:     "keys:3: line 2 has the same key",
		key[:40]:                                 "keys:2: not a public key",
		"-----BEGIN OPENSSH PRIVATE KEY-----":    "keys:2: not a public key",
		"cert-authority " + key + "\n" + key[:9]: `option "cert-authority"`,
	} {
		if grants, err := readKeys(keysFile(t, good+"\n"+faulty)); len(grants) != 1 || err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%s: got %v, %v; want %s", faulty, grants, err, problem)
		}
	}
}

func TestOnlyASmallPlainFileIsRead(t *testing.T) {
	for path, problem := range map[string]string{t.TempDir(): "not a regular file", keysFile(t, strings.Repeat("#", maxKeysFile+1)): "larger than 1 MiB"} {
		if _, err := readKeys(path); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("got %v, want %s", err, problem)
		}
	}
}
