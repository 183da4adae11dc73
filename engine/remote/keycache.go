package remote

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"golang.org/x/crypto/ssh"

	"kwiz/engine/redact"
)

// keyCache keeps the keys that a passphrase has decrypted, by the text of their files.
type keyCache struct {
	opened   sync.Map
	redactor *redact.Redactor // may be nil
}

// load reads a private key, or finds it among the agent's if the file alone cannot sign.
// One that takes a passphrase yet to be given is a *lockedKey.
func (v *keyCache) load(path string, held []ssh.Signer) (ssh.Signer, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("the key %s cannot be read: %w", path, errors.Unwrap(err))
	}
	if signer, ok := v.opened.Load(string(data)); ok {
		return signer.(ssh.Signer), nil
	}
	signer, err := ssh.ParsePrivateKey(data)
	if err == nil {
		return signer, nil
	}
	beside, _ := os.ReadFile(path + ".pub")
	public, itself := parsePublicKey(beside), parsePublicKey(data)
	missing, encrypted := errors.AsType[*ssh.PassphraseMissingError](err)
	if itself != nil {
		public = itself
	} else if encrypted && missing.PublicKey != nil {
		public = missing.PublicKey
	}
	switch signer := signerFor(public, held); {
	case signer != nil:
		return signer, nil
	case itself != nil:
		return nil, fmt.Errorf("%s is a public key that the agent does not have; name the private key, "+
			"usually the same path without .pub", path)
	case isHardwareKey(data):
		return nil, fmt.Errorf("%s is %w: it refers to a hardware key that is not in the agent", path, errForeignKey)
	case encrypted:
		return &lockedKey{keyCache: v, path: path, data: data, public: public}, nil
	}
	return nil, fmt.Errorf("%s is %w: %w", path, errForeignKey, err)
}

// errForeignKey marks a file that kwiz's own client cannot sign with.
var errForeignKey = errors.New("not a usable private key")

// isHardwareKey goes by the public part of a private key's file, which is never encrypted.
func isHardwareKey(data []byte) bool {
	block, _ := pem.Decode(data)
	return block != nil && (bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKED25519)) ||
		bytes.Contains(block.Bytes, []byte(ssh.KeyAlgoSKECDSA256)))
}

// lockedKey is an encrypted key: it can be offered, but cannot sign. A server that asks it to sign would accept it.
type lockedKey struct {
	keyCache *keyCache
	path     string
	data     []byte
	public   ssh.PublicKey // nil if the file does not say
	wanted   bool
}

func (k *lockedKey) PublicKey() ssh.PublicKey { return k.public }

func (k *lockedKey) Sign(io.Reader, []byte) (*ssh.Signature, error) {
	k.wanted = true
	return nil, k.need()
}

// SignWithAlgorithm makes the library offer an RSA key with SHA-2.
func (k *lockedKey) SignWithAlgorithm(rand io.Reader, data []byte, _ string) (*ssh.Signature, error) {
	return k.Sign(rand, data)
}

func (k *lockedKey) need() error {
	return &SecretError{
		Name: "the passphrase of " + k.path, Give: k.open,
		kind: ErrLogin, advice: "add the key to the agent with ssh-add, or run kwiz on a terminal without --yes",
	}
}

func (k *lockedKey) open(passphrase string) error {
	if k.keyCache.redactor != nil {
		k.keyCache.redactor.Hide(passphrase)
	}
	signer, err := ssh.ParsePrivateKeyWithPassphrase(k.data, []byte(passphrase))
	switch {
	case errors.Is(err, x509.IncorrectPasswordError) || passphrase == "":
		return errors.New("the passphrase is wrong")
	case err != nil:
		return fmt.Errorf("the key cannot be opened: %w", err)
	}
	k.keyCache.opened.Store(string(k.data), signer)
	return nil
}
