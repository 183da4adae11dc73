package pki

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"
)

const (
	clockSkew  = 5 * time.Minute // by which another host's clock may lag
	minRSABits = 2048
)

// Authority is a CA and, if that was found, its key.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// FindAuthority finds the CA in a PEM bundle that signed issued, and its key among some PEM files.
func FindAuthority(bundle []byte, issued *x509.Certificate, keys [][]byte) (Authority, bool) {
	found := NewRing([][]byte{bundle}, keys).Issuer(issued)
	return found, found.CanSign()
}

// CA is the authority's own certificate, or nil.
func (a Authority) CA() *x509.Certificate { return a.certificate }

// CanSign reports whether the CA's key was found.
func (a Authority) CanSign() bool { return a.key != nil }

// Issue creates a key and a certificate, in PEM, with like as the template: the same kind
// of key, organisation, usages and length of validity, but not past the CA's expiry.
func (a Authority) Issue(
	like *x509.Certificate, commonName string, names []string, now time.Time,
) (certificate, key []byte, err error) {
	return a.IssueFor(like, commonName, names, Term{now, like.NotAfter.Sub(like.NotBefore)})
}

// IssueFor is Issue with a validity period of its own.
func (a Authority) IssueFor(like *x509.Certificate, commonName string, names []string, term Term,
) (certificate, key []byte, err error) {
	if err := a.signsAt(term.From); err != nil {
		return nil, nil, err
	}
	private, err := keyLike(like.PublicKey)
	if err != nil {
		return nil, nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(private)
	if err != nil {
		return nil, nil, err
	}
	template := withUsagesOf(like)
	template.Subject = pkix.Name{CommonName: commonName, Organization: like.Subject.Organization}
	template.NotBefore, template.NotAfter = term.From.Add(-clockSkew), a.End(term)
	if certificate, err = a.sign(template, private.Public(), names); err != nil {
		return nil, nil, err
	}
	return certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// Rename signs old again with these SANs in place of its own. Its key stays valid.
func (a Authority) Rename(old *x509.Certificate, names []string) ([]byte, error) {
	return a.resign(old, old.NotBefore, old.NotAfter, names)
}

// Renew is Rename with a new validity period.
func (a Authority) Renew(old *x509.Certificate, names []string, term Term) ([]byte, error) {
	if err := a.signsAt(term.From); err != nil {
		return nil, err
	}
	return a.resign(old, term.From.Add(-clockSkew), a.End(term), names)
}

// Term is a validity period.
type Term struct {
	From time.Time
	Life time.Duration
}

// End is when a certificate that is signed for the term expires. No certificate outlasts its CA.
func (a Authority) End(term Term) time.Time {
	end := term.From.Add(term.Life)
	if a.certificate != nil && a.certificate.NotAfter.Before(end) {
		return a.certificate.NotAfter
	}
	return end
}

func (a Authority) resign(old *x509.Certificate, from, until time.Time, names []string) ([]byte, error) {
	if a.key == nil {
		return nil, errNoAuthority
	}
	template := withUsagesOf(old)
	template.RawSubject, template.URIs, template.EmailAddresses = old.RawSubject, old.URIs, old.EmailAddresses
	template.NotBefore, template.NotAfter = from, until
	return a.sign(template, old.PublicKey, names)
}

var errNoAuthority = errors.New("there is no CA key to sign with")

// signsAt says why the CA cannot sign a certificate at that time.
func (a Authority) signsAt(t time.Time) error {
	switch {
	case a.key == nil:
		return errNoAuthority
	case !t.Before(a.certificate.NotAfter):
		return fmt.Errorf("the CA %q expired on %s", a.certificate.Subject, date(a.certificate.NotAfter))
	}
	return nil
}

// withUsagesOf starts a template, never for a CA.
func withUsagesOf(c *x509.Certificate) *x509.Certificate {
	return &x509.Certificate{
		KeyUsage:              c.KeyUsage &^ (x509.KeyUsageCertSign | x509.KeyUsageCRLSign),
		ExtKeyUsage:           c.ExtKeyUsage,
		UnknownExtKeyUsage:    c.UnknownExtKeyUsage,
		BasicConstraintsValid: true,
	}
}

func (a Authority) sign(template *x509.Certificate, public crypto.PublicKey, names []string) ([]byte, error) {
	for _, name := range Union(names) {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, public, a.key)
	if err != nil {
		return nil, fmt.Errorf("signing a certificate: %w", err)
	}
	return EncodeCertificate(der), nil
}

// EncodeCertificate turns DER into PEM.
func EncodeCertificate(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: certificateBlock, Bytes: der})
}

func keyLike(public crypto.PublicKey) (crypto.Signer, error) {
	switch public := public.(type) {
	case *rsa.PublicKey:
		return rsa.GenerateKey(rand.Reader, max(minRSABits, public.N.BitLen()))
	case *ecdsa.PublicKey:
		return ecdsa.GenerateKey(public.Curve, rand.Reader)
	case ed25519.PublicKey:
		_, private, err := ed25519.GenerateKey(rand.Reader)
		return private, err
	default:
		return nil, errors.New("the certificate's key is not RSA, ECDSA or Ed25519")
	}
}

// Ring is the CAs that a cluster trusts.
type Ring []Authority

// NewRing reads CAs from PEM bundles, and pairs them with the keys among other PEM files.
func NewRing(bundles, keys [][]byte) (ring Ring) {
	candidates := privateKeys(keys...)
	for _, bundle := range bundles {
		for _, ca := range certificates(bundle) {
			if !slices.ContainsFunc(ring, func(a Authority) bool { return a.certificate.Equal(ca) }) {
				key, _ := keyOf(ca, candidates)
				ring = append(ring, Authority{ca, key})
			}
		}
	}
	return ring
}

// Issuer finds the CA that signed a certificate, whatever the dates of either. Without one it is zero.
func (r Ring) Issuer(issued *x509.Certificate) (found Authority) {
	for _, a := range r {
		// A CA that was renewed with the same key may be there twice.
		later := found.certificate == nil || a.certificate.NotAfter.After(found.certificate.NotAfter)
		if later && bytes.Equal(a.certificate.RawSubject, issued.RawIssuer) &&
			issued.CheckSignatureFrom(a.certificate) == nil {
			found = a
		}
	}
	return found
}

// Signs reports whether the ring has the key of a CA.
func (r Ring) Signs(ca *x509.Certificate) bool {
	return slices.ContainsFunc(r, func(a Authority) bool { return a.certificate.Equal(ca) && a.CanSign() })
}
