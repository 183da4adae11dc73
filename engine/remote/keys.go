package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
)

// keyring holds the keys to offer, best first, as servers allow only a few tries.
type keyring struct {
	signers []ssh.Signer
	names   []string // of the signers
	skipped []string // why other keys could not be used
	locked  []*lockedKey

	certificates []string // files, which may be for any of the keys

	foreign      bool  // a key was skipped that OpenSSH may be able to use
	agentFailure error // of the last request to sign
	agentWasSlow bool  // the login ended while it waited for a signature
}

// openKeyring gathers keys. Those of the agent can sign until ctx ends.
func openKeyring(ctx context.Context, l *login) (*keyring, error) {
	h := l.hop
	k := &keyring{certificates: h.Certificates}
	resume := l.pause()
	held, err := l.client.agent.list(ctx, h.Agent, l.timeout/2)
	resume()
	if err != nil {
		k.skipped = append(k.skipped, "the agent does not answer: "+reason(err))
	}
	for i, signer := range held {
		held[i] = agentKey{signer.(ssh.AlgorithmSigner), l, k}
	}
	addFile := func(path string) error {
		signer, err := l.client.keyCache.load(path, held)
		k.foreign = k.foreign || errors.Is(err, errForeignKey)
		if locked, ok := signer.(*lockedKey); ok {
			k.locked = append(k.locked, locked)
		} else if err == nil {
			k.addFile(signer, path, held)
		}
		return err
	}
	addFiles := func(paths []string, mayLack bool) {
		for _, path := range paths {
			if err := addFile(path); err != nil && (!mayLack || !errors.Is(err, os.ErrNotExist)) {
				k.skipped = append(k.skipped, err.Error())
			}
		}
	}

	if h.key != "" {
		if err := addFile(h.key); err != nil {
			return k, fmt.Errorf("%w: %w", ErrLogin, err)
		}
	}
	addFiles(h.Identities, false)
	if !h.IdentitiesOnly {
		for _, signer := range held {
			k.add(signer, "the agent's "+ssh.FingerprintSHA256(signer.PublicKey()), k.certificates)
		}
	}
	addFiles(h.usualKeys(), true)
	// Last, so that nobody is asked for a passphrase where another key will do.
	for _, locked := range k.locked {
		if locked.public != nil {
			k.addFile(locked, locked.path, nil)
		}
	}
	return k, nil
}

// usualKeys lists the files to try when no key is configured.
func (h hop) usualKeys() (paths []string) {
	if h.key == "" && h.Identities == nil && h.home != "" {
		for _, name := range []string{"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk", "id_ecdsa_sk"} {
			paths = append(paths, filepath.Join(h.home, ".ssh", name))
		}
	}
	return paths
}

// hasHardwareKey reports whether one of the hop's key files stands for a FIDO token.
func (h hop) hasHardwareKey() bool {
	return slices.ContainsFunc(slices.Concat([]string{h.key}, h.Identities, h.usualKeys()), func(path string) bool {
		data, _ := os.ReadFile(path)
		return isHardwareKey(data)
	})
}

// addFile offers a file's key, after the certificates for it that lie beside it or that the agent holds.
func (k *keyring) addFile(signer ssh.Signer, path string, held []ssh.Signer) {
	for _, other := range held {
		if c := parseCertificate(other.PublicKey()); c != nil && sameKey(c.Key, signer.PublicKey()) {
			k.offer(other, "the agent's certificate for "+path)
		}
	}
	k.add(signer, path, append([]string{strings.TrimSuffix(path, ".pub") + "-cert.pub"}, k.certificates...))
}

func (k *keyring) add(signer ssh.Signer, name string, certificates []string) {
	for _, path := range certificates {
		data, _ := os.ReadFile(path) // like ssh, do without one that is not there
		c := parseCertificate(parsePublicKey(data))
		if c == nil {
			continue
		}
		if certified, err := ssh.NewCertSigner(c, signer); err == nil {
			if c.ValidBefore < uint64(time.Now().Unix()) {
				path += ", which expired on " + time.Unix(int64(c.ValidBefore), 0).UTC().Format("2006-01-02 15:04 MST")
			}
			k.offer(certified, path)
		}
	}
	k.offer(signer, name)
}

func (k *keyring) offer(signer ssh.Signer, name string) {
	if signerFor(signer.PublicKey(), k.signers) == nil {
		k.signers = append(k.signers, signer)
		k.names = append(k.names, name)
	}
}

// worthUnlocking returns an encrypted key that the server would take, or else one that it has not been shown.
func (k *keyring) worthUnlocking(crowded bool) *lockedKey {
	for _, worth := range []func(*lockedKey) bool{
		func(l *lockedKey) bool { return l.wanted },
		func(l *lockedKey) bool { return l.public == nil || crowded },
	} {
		if i := slices.IndexFunc(k.locked, worth); i >= 0 {
			return k.locked[i]
		}
	}
	return nil
}

func (k *keyring) withSkipped(message string) string {
	return strings.Join(append([]string{message}, k.skipped...), "; ")
}

// parsePublicKey returns nil if data holds none.
func parsePublicKey(data []byte) ssh.PublicKey {
	key, _, _, _, _ := ssh.ParseAuthorizedKey(data)
	return key
}

// parseCertificate returns nil for any other key. The agent's keys do not say by their Go type.
func parseCertificate(key ssh.PublicKey) *ssh.Certificate {
	if key == nil {
		return nil
	}
	parsed, _ := ssh.ParsePublicKey(key.Marshal())
	c, _ := parsed.(*ssh.Certificate)
	return c
}

func signerFor(key ssh.PublicKey, signers []ssh.Signer) ssh.Signer {
	i := slices.IndexFunc(signers, func(s ssh.Signer) bool { return key != nil && sameKey(s.PublicKey(), key) })
	if i < 0 {
		return nil
	}
	return signers[i]
}

func sameKey(a, b ssh.PublicKey) bool { return bytes.Equal(a.Marshal(), b.Marshal()) }
