package remote

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/skeema/knownhosts"
	"golang.org/x/crypto/ssh"
	xknownhosts "golang.org/x/crypto/ssh/knownhosts"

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

// hostKeys is what the files say about one server.
type hostKeys struct {
	knownHosts
	db      *knownhosts.HostKeyDB
	address string
}

func (f knownHosts) lookUp(cache *hostFiles, address string) (hostKeys, error) {
	db, err := cache.read(f.files)
	// ssh records names in lower case.
	return hostKeys{knownHosts: f, db: db, address: strings.ToLower(address)}, err
}

// portless is the name under which ssh also accepts a server, whatever its port.
func (h hostKeys) portless() string {
	host, _, _ := net.SplitHostPort(h.address)
	return net.JoinHostPort(host, "22")
}

func (h hostKeys) known() []knownhosts.PublicKey {
	return slices.Concat(h.db.HostKeys(h.address), h.db.HostKeys(h.portless()))
}

// algorithms puts the known types first. The others follow, so that a server
// with none of the known types shows a changed key, not a failed negotiation.
func (h hostKeys) algorithms() (algorithms []string) {
	if slices.ContainsFunc(h.known(), func(k knownhosts.PublicKey) bool { return k.Cert }) {
		algorithms = slices.Clone(certificateAlgorithms) // an authority of one type signs keys of any
	}
	known := slices.Concat(h.db.HostKeyAlgorithms(h.address), h.db.HostKeyAlgorithms(h.portless()))
	for _, a := range append(known, plainAlgorithms...) {
		if !slices.Contains(algorithms, a) {
			algorithms = append(algorithms, a)
		}
	}
	return algorithms
}

func (h hostKeys) ask(address string, key ssh.PublicKey) error {
	return h.db.HostKeyCallback()(address, &net.TCPAddr{}, key)
}

// check accepts a certificate that a known authority vouches for, or whose key is known by itself.
func (h hostKeys) check(key ssh.PublicKey) error {
	if err := checkRevocation(h.revoked, h.address, key); err != nil {
		return err
	}
	certificate, certified := key.(*ssh.Certificate)
	if !certified {
		return h.checkPlain(key)
	}
	refusal := h.ask(h.address, certificate)
	if refusal == nil {
		return nil
	}
	if revoked, ok := errors.AsType[*xknownhosts.RevokedError](h.ask(h.address, certificate.SignatureKey)); ok {
		return h.changed(certificate.Key, "has an authority that is revoked at", revoked.Revoked)
	}
	if other := h.ask(h.portless(), certificate); other == nil {
		return nil
	} else if strings.Contains(refusal.Error(), "no authorities") {
		refusal = other
	}
	err := h.checkPlain(certificate.Key)
	if isUnknownKey(err) && h.isAuthority(certificate.SignatureKey) {
		if h.fitsByWildcard(certificate) {
			return nil
		}
		why := strings.TrimPrefix(refusal.Error(), "ssh: ")
		return fmt.Errorf("%w: the certificate of %s is refused: %s", ErrChangedKey, h.address, why)
	}
	return err
}

// fitsByWildcard takes a principal such as *.example.com as ssh does; the library wants the very name.
func (h hostKeys) fitsByWildcard(c *ssh.Certificate) bool {
	host, _, _ := net.SplitHostPort(h.address)
	return c.CertType == ssh.HostCert && slices.ContainsFunc(c.ValidPrincipals, func(principal string) bool {
		return sshconfig.Matches(host, principal) && new(ssh.CertChecker).CheckCert(principal, c) == nil
	})
}

func (h hostKeys) checkPlain(key ssh.PublicKey) error {
	err := h.ask(h.address, key)
	if err == nil {
		return nil
	}
	if revoked, ok := errors.AsType[*xknownhosts.RevokedError](err); ok {
		return h.changed(key, "is revoked at", revoked.Revoked)
	}
	mismatch, ok := errors.AsType[*xknownhosts.KeyError](err)
	if !ok {
		return fmt.Errorf("cannot check the host key of %s: %w", h.address, err)
	}
	// An authority that covers the host says nothing about its plain key.
	want := slices.DeleteFunc(mismatch.Want, func(k xknownhosts.KnownKey) bool { return h.isAuthority(k.Key) })
	if len(want) > 0 {
		sameType := slices.IndexFunc(want, func(k xknownhosts.KnownKey) bool { return k.Key.Type() == key.Type() })
		return h.changed(key, "differs from", want[max(sameType, 0)])
	}
	if h.ask(h.portless(), key) == nil {
		return nil
	}
	return &UnknownKeyError{
		Address:     knownhosts.Normalize(h.address),
		Fingerprint: fingerprint(key),
		Trust:       func() error { return h.add(h.address, key) },
	}
}

func fingerprint(key ssh.PublicKey) string { return key.Type() + " " + ssh.FingerprintSHA256(key) }

func (h hostKeys) changed(key ssh.PublicKey, verdict string, at xknownhosts.KnownKey) error {
	return fmt.Errorf("%w: %s shows %s, which %s %s:%d",
		ErrChangedKey, h.address, fingerprint(key), verdict, at.Filename, at.Line)
}

func (h hostKeys) isAuthority(key ssh.PublicKey) bool {
	return slices.ContainsFunc(h.known(), func(k knownhosts.PublicKey) bool { return k.Cert && sameKey(k, key) })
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
		name = xknownhosts.HashHostname(name)
	}
	line := name + " " + string(ssh.MarshalAuthorizedKey(key))
	if len(text) > 0 && text[len(text)-1] != '\n' {
		line = "\n" + line
	}
	_, err = file.WriteString(line)
	return err
}

// hostFiles keeps known-hosts files as they were last parsed. A copy for each of
// a thousand connections would take seconds, and hundreds of megabytes.
type hostFiles struct {
	mu     sync.Mutex
	parsed map[string]parsedHosts // by the files' names
}

type parsedHosts struct {
	text string // of all the files, to detect a change
	db   *knownhosts.HostKeyDB
}

// read parses the files, unless they are unchanged. It skips those that do not exist.
func (c *hostFiles) read(files []string) (*knownhosts.HostKeyDB, error) {
	var present, texts []string
	for _, file := range files {
		if text, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
			present, texts = append(present, file), append(texts, string(text), fmt.Sprint(err))
		}
	}
	key, text := strings.Join(present, "\x00"), strings.Join(texts, "\x00")
	c.mu.Lock()
	defer c.mu.Unlock()
	if last, known := c.parsed[key]; known && last.text == text {
		return last.db, nil
	}
	db, err := knownhosts.NewDB(present...)
	if err != nil {
		return nil, fmt.Errorf("cannot read the known hosts: %w", err)
	}
	if c.parsed == nil {
		c.parsed = map[string]parsedHosts{}
	}
	c.parsed[key] = parsedHosts{text, db}
	return db, nil
}
