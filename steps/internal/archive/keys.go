package archive

import (
	"crypto/ed25519"
	"crypto/rsa"
	"errors"
	"io"
	"strings"

	"filippo.io/age"
	"filippo.io/age/agessh"
	"golang.org/x/crypto/ssh"

	"kwiz/steps/internal/lists"
)

// ParseRecipients reads age or SSH public keys. Its errors quote none, since one may be a private key by mistake.
func ParseRecipients(keys ...string) (recipients []age.Recipient, _ error) {
	for _, key := range keys {
		recipient, err := parseRecipient(strings.TrimSpace(key))
		if err != nil {
			return nil, err
		}
		recipients = append(recipients, recipient)
	}
	if _, err := age.Encrypt(io.Discard, recipients...); err != nil && len(recipients) > 0 {
		return nil, err // such as a post-quantum key beside another kind
	}
	return recipients, nil
}

func parseRecipient(key string) (age.Recipient, error) {
	if strings.Contains(key, "PRIVATE KEY") || strings.Contains(key, "AGE-SECRET-KEY") {
		return nil, errors.New("this is a private key; give the public key")
	}
	if recipient, err := agessh.ParseRecipient(key); err == nil {
		return recipient, nil
	}
	if recipients, err := age.ParseRecipients(strings.NewReader(key)); err == nil && len(recipients) == 1 {
		return recipients[0], nil
	}
	return nil, errors.New("a recipient must be a public key that begins with age1, ssh-ed25519 or ssh-rsa")
}

// ErrPassphrase is the error for an SSH key whose passphrase is missing.
var ErrPassphrase = errors.New("the SSH key has a passphrase, which kwiz asks for only on a terminal, without --yes")

// ParseIdentities reads a file of age-keygen, or an SSH private key. The passphrase is for the latter.
func ParseIdentities(text, passphrase string) ([]age.Identity, error) {
	text = strings.Join(lists.Map(strings.Split(text, "\n"), strings.TrimSpace), "\n") // it may have been pasted
	if identities, err := age.ParseIdentities(strings.NewReader(text)); err == nil {
		return identities, nil
	}
	key, err := ssh.ParseRawPrivateKey([]byte(text))
	if errors.As(err, new(*ssh.PassphraseMissingError)) {
		if passphrase == "" {
			return nil, ErrPassphrase
		} else if key, err = ssh.ParseRawPrivateKeyWithPassphrase([]byte(text), []byte(passphrase)); err != nil {
			return nil, errors.New("the passphrase is wrong")
		}
	}
	var identity age.Identity
	switch key := key.(type) {
	case *ed25519.PrivateKey:
		identity, err = agessh.NewEd25519Identity(*key)
	case ed25519.PrivateKey:
		identity, err = agessh.NewEd25519Identity(key)
	case *rsa.PrivateKey:
		identity, err = agessh.NewRSAIdentity(key)
	default: // the parsers' words could quote the key
		err = errors.New("the file is neither an age identity nor an SSH private key (ed25519 or RSA)")
	}
	return []age.Identity{identity}, err
}
