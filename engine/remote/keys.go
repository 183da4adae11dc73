package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// usualKeys are tried, in ~/.ssh, when no key is configured.
var usualKeys = []string{"id_ed25519", "id_ecdsa", "id_rsa"}

// keyring holds the keys to offer, best first, as servers allow only a few tries.
type keyring struct {
	signers []ssh.Signer
	names   []string // of the signers
	skipped []string // why other keys could not be used
	locked  []*lockedKey

	certificates []string // files, which may be for any of the keys
}

// openKeyring gathers keys. Those of the agent can sign until ctx ends.
func openKeyring(ctx context.Context, h hop, v *keyCache, agentTimeout time.Duration) (*keyring, error) {
	k := &keyring{certificates: h.Certificates}
	held, err := agentKeys(ctx, h.Agent, agentTimeout)
	if err != nil {
		k.skipped = append(k.skipped, "the agent does not answer: "+reason(err))
	}
	addFile := func(path string) error {
		signer, err := v.load(path, held)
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
			return nil, fmt.Errorf("%w: %w", ErrLogin, err)
		}
	}
	addFiles(h.Identities, false)
	if !h.IdentitiesOnly {
		for _, signer := range held {
			k.add(signer, "the agent's "+ssh.FingerprintSHA256(signer.PublicKey()), k.certificates)
		}
	}
	if h.key == "" && h.Identities == nil && h.home != "" {
		for _, name := range usualKeys {
			addFiles([]string{filepath.Join(h.home, ".ssh", name)}, true)
		}
	}
	// Last, so that nobody is asked for a passphrase where another key will do.
	for _, locked := range k.locked {
		if locked.public != nil {
			k.addFile(locked, locked.path, nil)
		}
	}
	switch {
	case len(k.signers) > 0:
		return k, nil
	case len(k.locked) > 0:
		return nil, k.locked[0].need()
	}
	const why = "no key is configured, and neither the agent nor ~/.ssh has a usable one"
	return nil, fmt.Errorf("%w: %s", ErrLogin, k.withSkipped(why))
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

// refused says why a server accepted none of these keys.
func (k *keyring) refused(h hop, err error) error {
	why := quoteMessage(reason(err))
	crowded := strings.Contains(strings.ToLower(why), "too many authentication failures")
	// A key that the server would take, or else one that it has not been shown.
	for _, worthAsking := range []func(*lockedKey) bool{
		func(l *lockedKey) bool { return l.wanted },
		func(l *lockedKey) bool { return l.public == nil || crowded },
	} {
		if i := slices.IndexFunc(k.locked, worthAsking); i >= 0 {
			return k.locked[i].need()
		}
	}
	switch {
	case crowded:
		why = "the server allows fewer tries than there are keys; name the right one in ssh.key"
	case strings.Contains(why, "attempted methods [none],"):
		why = "the server takes no keys, and kwiz logs in with nothing else"
	case strings.Contains(why, "unable to authenticate"):
		why = "no key was accepted"
	}
	why = k.withSkipped(fmt.Sprintf("%s (offered %s)", why, strings.Join(k.names, ", ")))
	return fmt.Errorf("%w as %s at %s: %s", ErrLogin, h.User, h.Address(), why)
}

func (k *keyring) withSkipped(message string) string {
	return strings.Join(append([]string{message}, k.skipped...), "; ")
}

func agentKeys(ctx context.Context, socket string, timeout time.Duration) ([]ssh.Signer, error) {
	if socket == "" {
		return nil, nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	disconnect := func() { _ = conn.Close() }
	context.AfterFunc(ctx, disconnect)
	// A stale forwarded agent hangs; leave time for the key files.
	defer time.AfterFunc(timeout, disconnect).Stop()
	return agent.NewClient(conn).Signers()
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
