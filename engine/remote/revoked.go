package remote

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"

	"golang.org/x/crypto/ssh"

	"kwiz/engine/textfile"
)

// checkRevocation looks a key up in the RevokedHostKeys file. As in ssh, an unreadable file revokes every key.
func checkRevocation(file, address string, key ssh.PublicKey) error {
	if file == "" {
		return nil
	}
	switch revoked, err := revokes(file, key); {
	case err != nil:
		return fmt.Errorf("%w, or cannot be verified for %s: RevokedHostKeys: %w", ErrChangedKey, address, err)
	case revoked:
		return fmt.Errorf("%w: %s shows %s, which is revoked in %s", ErrChangedKey, address, fingerprint(key), file)
	}
	return nil
}

func revokes(file string, key ssh.PublicKey) (bool, error) {
	list, err := os.ReadFile(file)
	if bytes.HasPrefix(list, []byte("SSHKRL\n")) { // the binary form, which only OpenSSH reads
		query := exec.Command("ssh-keygen", "-Q", "-f", file, "/dev/stdin")
		query.Stdin = bytes.NewReader(ssh.MarshalAuthorizedKey(key))
		out, err := query.Output()
		if bytes.Contains(out, []byte("REVOKED")) {
			return true, nil
		}
		return false, err
	}
	certificate := parseCertificate(key)
	for line := range bytes.Lines(textfile.Decode(list)) {
		listed := parsePublicKey(line)
		if listed != nil && (sameKey(listed, key) ||
			certificate != nil && (sameKey(listed, certificate.Key) || sameKey(listed, certificate.SignatureKey))) {
			return true, nil
		}
	}
	return false, err
}
