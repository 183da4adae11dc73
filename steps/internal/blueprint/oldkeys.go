package blueprint

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"k8s.io/client-go/util/keyutil"

	"kwiz/steps/internal/pki"
)

// KeptKeysDir holds a copy of the old keys, out of the way of kubeadm reset.
const KeptKeysDir = "/etc/kubernetes/pki-before-kwiz"

const (
	oldMarker = "apiserver.pem" // kubeadm's is apiserver.crt
	oldCA     = "ca.pem"
	oldCAKey  = "ca-key.pem"
)

var (
	oldDirs = []string{"/etc/kubernetes/ssl", "/etc/kubernetes/pki", "/var/lib/kubernetes", KeptKeysDir}
	// Without a key of their own, service accounts were signed with the API server's.
	oldAccountKeys = []string{"service-account-key.pem", "sa-key.pem", "apiserver-key.pem"}
	oldNames       = slices.Concat([]string{oldCA, oldCAKey}, oldAccountKeys, []string{oldMarker})
)

// OldKeyPaths lists the files that FindOldKeys looks at.
func OldKeyPaths() (paths []string) {
	for _, dir := range oldDirs {
		for _, name := range oldNames {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}

// OldKeys is a certificate layout from before kubeadm's.
type OldKeys struct {
	Dir     string // empty if there is none
	Problem error  // why the keys cannot be carried over
	Copies  []File // of the originals, in KeptKeysDir; the last marks the set as whole
	Carried []File // where and as kubeadm looks for them
}

// File is a file to write on a host.
type File struct {
	Path    string
	Content []byte
	Mode    int
}

// FindOldKeys looks for a certificate layout from before kubeadm among a host's files.
func FindOldKeys(files map[string][]byte, now time.Time) (old OldKeys) {
	at := slices.IndexFunc(oldDirs, func(dir string) bool { return len(files[path.Join(dir, oldMarker)]) > 0 })
	if at < 0 {
		return old
	}
	old.Dir = oldDirs[at]
	read := func(name string) []byte { return files[path.Join(old.Dir, name)] }
	for _, name := range oldNames {
		if read(name) != nil {
			old.Copies = append(old.Copies, File{path.Join(KeptKeysDir, name), read(name), 0o600})
		}
	}
	old.Carried, old.Problem = convertKeys(read, now)
	return old
}

func convertKeys(read func(name string) []byte, now time.Time) ([]File, error) {
	ca, err := pki.Parse(read(oldCA))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", oldCA, err)
	}
	caKey, caKeyText := signer(read(oldCAKey))
	own, _ := ca.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
	switch {
	case !ca.IsCA:
		return nil, errors.New(oldCA + " is not a CA")
	case now.After(ca.NotAfter):
		return nil, fmt.Errorf("%s expired on %s", oldCA, ca.NotAfter.Format(time.DateOnly))
	case caKey == nil || own == nil || !own.Equal(caKey.Public()):
		return nil, errors.New(oldCAKey + " is missing, encrypted, or not the CA's key")
	}
	found := slices.IndexFunc(oldAccountKeys, func(name string) bool { return read(name) != nil })
	name := oldAccountKeys[max(0, found)]
	accounts, accountsText := signer(read(name))
	if accounts == nil {
		return nil, errors.New(name + " is missing, encrypted, or not a key")
	}
	public, err := x509.MarshalPKIXPublicKey(accounts.Public())
	return []File{
		{certsDir + "/ca.key", caKeyText, 0o600},
		{certsDir + "/ca.crt", pki.EncodeCertificate(ca.Raw), 0o644},
		{certsDir + "/sa.key", accountsText, 0o600},
		{certsDir + "/sa.pub", pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: public}), 0o600},
	}, err
}

// signer reads an RSA or ECDSA key, the kinds that kubeadm takes, and writes it as kubeadm would.
func signer(text []byte) (crypto.Signer, []byte) {
	key, _ := keyutil.ParsePrivateKeyPEM(Tidy(text))
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	if err != nil {
		return nil, nil
	}
	return key.(crypto.Signer), text
}
