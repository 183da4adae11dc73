package remote

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"kwiz/engine/remote/internal/sshconfig"
)

// plainAlgorithms leaves out certificates, which mean nothing without a known authority.
var plainAlgorithms = []string{
	ssh.KeyAlgoED25519,
	ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521,
	ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256,
}

var certificateAlgorithms = []string{
	ssh.CertAlgoED25519v01,
	ssh.CertAlgoECDSA256v01, ssh.CertAlgoECDSA384v01, ssh.CertAlgoECDSA521v01,
	ssh.CertAlgoRSASHA512v01, ssh.CertAlgoRSASHA256v01,
}

// knownHosts is known-hosts files, which need not exist. New keys go to the first.
type knownHosts struct {
	files   []string
	hashed  bool   // new entries get hashed host names
	revoked string // the file of RevokedHostKeys, if any
}

// errUnreadableKey marks a host that is on record only by keys that kwiz cannot read. It is also an ErrChangedKey.
var errUnreadableKey error = unreadableKeyError{}

type unreadableKeyError struct{}

func (unreadableKeyError) Error() string { return "host key cannot be checked" }
func (unreadableKeyError) Unwrap() error { return ErrChangedKey }

// hostKeys is what the files say about one server.
type hostKeys struct {
	knownHosts
	address     string      // HOST:PORT
	exact       []knownLine // its plain keys
	portless    []knownLine // those for its name alone, by which ssh also accepts a server on any port
	authorities []knownLine
	revocations []knownLine
}

func (f knownHosts) lookUp(cache *hostFiles, address string) (hostKeys, error) {
	h := hostKeys{knownHosts: f, address: strings.ToLower(address)} // ssh records names in lower case
	name, host := knownhosts.Normalize(h.address), h.host()
	for _, file := range f.files {
		lines, err := cache.read(file)
		if err != nil {
			return h, err
		}
		for _, l := range lines {
			switch {
			case l.marker == revokedMarker:
				h.revocations = append(h.revocations, l)
			case l.marker == authorityMarker && (l.covers(name) || l.covers(host)):
				h.authorities = append(h.authorities, l)
			case l.marker == "" && l.covers(name):
				h.exact = append(h.exact, l)
			case l.marker == "" && name != host && l.covers(host):
				h.portless = append(h.portless, l)
			}
		}
	}
	return h, nil
}

func (h hostKeys) host() string {
	host, _, _ := net.SplitHostPort(h.address)
	return host
}

// algorithms puts the known types first. The others follow, so that a server
// with none of the known types shows a changed key, not a failed negotiation.
func (h hostKeys) algorithms() (algorithms []string) {
	if len(h.authorities) > 0 {
		algorithms = slices.Clone(certificateAlgorithms) // an authority of one type signs keys of any
	}
	var known []string
	for _, l := range slices.Concat(h.exact, h.portless) {
		if l.key != nil && l.key.Type() == ssh.KeyAlgoRSA {
			known = append(known, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		}
		if l.key != nil {
			known = append(known, l.key.Type())
		}
	}
	for _, a := range append(known, plainAlgorithms...) {
		if !slices.Contains(algorithms, a) {
			algorithms = append(algorithms, a)
		}
	}
	return algorithms
}

// lineWith returns the first of the lines that has the key, or nil.
func lineWith(key ssh.PublicKey, lines []knownLine) *knownLine {
	return firstLine(lines, func(l knownLine) bool { return l.key != nil && sameKey(plainKey(l.key), key) })
}

func firstLine(lines []knownLine, wanted func(knownLine) bool) *knownLine {
	if i := slices.IndexFunc(lines, wanted); i >= 0 {
		return &lines[i]
	}
	return nil
}

// plainKey is the key itself, or the one that a certificate is for.
func plainKey(key ssh.PublicKey) ssh.PublicKey {
	if certificate, certified := key.(*ssh.Certificate); certified {
		return certificate.Key
	}
	return key
}

// check accepts a certificate that a known authority vouches for, or whose key is known by itself.
func (h hostKeys) check(key ssh.PublicKey) error {
	if err := checkRevocation(h.revoked, h.address, key); err != nil {
		return err
	}
	plain := plainKey(key)
	if l := lineWith(plain, h.revocations); l != nil {
		return h.changed(plain, "is revoked at", l)
	}
	certificate, certified := key.(*ssh.Certificate)
	if !certified {
		return h.checkPlain(key)
	}
	if l := lineWith(certificate.SignatureKey, h.revocations); l != nil {
		return h.changed(plain, "has a certificate authority that is revoked at", l)
	}
	if lineWith(certificate.SignatureKey, h.authorities) == nil {
		return h.checkPlain(plain)
	}
	refusal := h.checkCertificate(certificate)
	if refusal == nil {
		return nil
	}
	if err := h.checkPlain(plain); !isUnknownKey(err) {
		return err
	}
	why := strings.TrimPrefix(refusal.Error(), "ssh: ")
	return fmt.Errorf("%w: the certificate of %s is refused: %s", ErrChangedKey, h.address, why)
}

// checkCertificate takes a principal such as *.example.com as ssh does; the library wants the very name.
func (h hostKeys) checkCertificate(c *ssh.Certificate) error {
	if c.CertType != ssh.HostCert {
		return errors.New("it is a user certificate, not a host certificate")
	}
	principal := h.host()
	for _, pattern := range c.ValidPrincipals {
		if sshconfig.Matches(h.host(), pattern) {
			principal = pattern
		}
	}
	return new(ssh.CertChecker).CheckCert(principal, c)
}

func (h hostKeys) checkPlain(key ssh.PublicKey) error {
	readable := firstLine(h.exact, func(l knownLine) bool { return l.key != nil })
	sameType := firstLine(h.exact, func(l knownLine) bool { return l.key != nil && l.key.Type() == key.Type() })
	unreadable := firstLine(slices.Concat(h.exact, h.portless), func(l knownLine) bool { return l.key == nil })
	switch {
	case lineWith(key, h.exact) != nil:
		return nil
	case readable != nil:
		return h.changed(key, "differs from", cmp.Or(sameType, readable))
	case lineWith(key, h.portless) != nil:
		return nil
	case unreadable != nil:
		return fmt.Errorf("%w: %s shows %s, and the known key at %s is damaged or of a type that kwiz does not support",
			errUnreadableKey, h.address, fingerprint(key), unreadable.place)
	}
	return &UnknownKeyError{
		Address:     knownhosts.Normalize(h.address),
		Fingerprint: fingerprint(key),
		Trust:       func() error { return h.add(h.address, key) },
	}
}

func fingerprint(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (h hostKeys) changed(key ssh.PublicKey, verdict string, at *knownLine) error {
	return fmt.Errorf("%w: %s shows %s, which %s %s", ErrChangedKey, h.address, fingerprint(key), verdict, at.place)
}

// add records key, unless the file has got an entry for the address meanwhile.
func (f knownHosts) add(address string, key ssh.PublicKey) (err error) {
	path := f.files[0]
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", path, err)
	}

	now, err := f.lookUp(new(hostFiles), address)
	if err != nil {
		return err
	}
	if err := now.check(key); !isUnknownKey(err) {
		return err
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	name := knownhosts.Normalize(address)
	if f.hashed {
		name = knownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if len(text) > 0 && text[len(text)-1] != '\n' {
		line = "\n" + line
	}
	_, err = file.WriteString(line)
	return err
}
