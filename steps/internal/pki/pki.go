// Package pki reads, checks and signs X.509 certificates. It does no I/O.
package pki

import (
	"bytes"
	"cmp"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kwiz/engine/textfile"
	"kwiz/steps/internal/lists"
)

const certificateBlock = "CERTIFICATE"

// Parse returns the first certificate in PEM text.
func Parse(pem []byte) (*x509.Certificate, error) {
	for block := range blocks(pem) {
		if block.Type == certificateBlock {
			c, err := x509.ParseCertificate(block.Bytes)
			if err != nil {
				return nil, fmt.Errorf("the certificate is damaged: %w", err)
			}
			return c, nil
		}
	}
	return nil, errors.New("there is no certificate in PEM form")
}

// ForClients reports whether c can authenticate a client. One that names no use is good for all.
func ForClients(c *x509.Certificate) bool {
	return len(c.ExtKeyUsage)+len(c.UnknownExtKeyUsage) == 0 || slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageAny) ||
		slices.Contains(c.ExtKeyUsage, x509.ExtKeyUsageClientAuth)
}

func blocks(text []byte) iter.Seq[*pem.Block] {
	return func(yield func(*pem.Block) bool) {
		block, rest := pem.Decode(textfile.Decode(text))
		for block != nil && yield(block) {
			block, rest = pem.Decode(rest)
		}
	}
}

// certificates parses a PEM bundle. Like etcd, it skips the blocks that are not certificates.
func certificates(text []byte) (all []*x509.Certificate) {
	for block := range blocks(text) {
		if c, err := x509.ParseCertificate(block.Bytes); err == nil {
			all = append(all, c)
		}
	}
	return all
}

// privateKeys parses PEM files. It skips the blocks that are not unencrypted signing keys.
func privateKeys(texts ...[]byte) (all []crypto.Signer) {
	for _, text := range texts {
		for block := range blocks(text) {
			if key, ok := parseKey(block.Bytes).(crypto.Signer); ok {
				all = append(all, key)
			}
		}
	}
	return all
}

func parseKey(der []byte) any {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key
	}
	return nil
}

// keyOf finds the private key of c among keys.
func keyOf(c *x509.Certificate, keys []crypto.Signer) (crypto.Signer, bool) {
	if public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool }); ok {
		for _, key := range keys {
			if public.Equal(key.Public()) {
				return key, true
			}
		}
	}
	return nil, false
}

// Swap puts another certificate in the place of the first in PEM text. A key or a chain beside it stays.
func Swap(text, certificate []byte) ([]byte, error) {
	before, rest, _ := bytes.Cut(text, []byte("-----BEGIN "+certificateBlock+"-----"))
	_, after, found := bytes.Cut(rest, []byte("-----END "+certificateBlock+"-----"))
	if !found {
		return nil, errors.New("there is no certificate in PEM form")
	}
	return slices.Concat(before, bytes.TrimSpace(certificate), after), nil
}

// Fit says why a certificate and its key would not be accepted under each of
// the names by those who trust bundle. Intermediates may follow the certificate.
func Fit(certificate, key, bundle []byte, now time.Time, names ...string) error {
	c, err := Parse(certificate)
	if err != nil {
		return err
	}
	keys := privateKeys(key)
	if len(keys) == 0 {
		return errors.New("there is no unencrypted private key in PEM form")
	}
	if _, ok := keyOf(c, keys[:1]); !ok { // TLS tries only the first
		return errors.New("the key does not match the certificate")
	}
	switch {
	case now.After(c.NotAfter):
		return fmt.Errorf("the certificate expired on %s", date(c.NotAfter))
	case now.Before(c.NotBefore):
		return fmt.Errorf("the certificate is not valid until %s", date(c.NotBefore))
	}
	_, err = c.Verify(x509.VerifyOptions{
		Roots:         pool(bundle),
		Intermediates: pool(certificate),
		CurrentTime:   now,
		KeyUsages:     []x509.ExtKeyUsage{x509.ExtKeyUsageAny},
	})
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return fmt.Errorf("the CA %q has expired, or is not valid yet: it is valid from %s to %s",
			invalid.Cert.Subject, date(invalid.Cert.NotBefore), date(invalid.Cert.NotAfter))
	} else if err != nil {
		return fmt.Errorf("the certificate, from %q, is not signed by a trusted CA: %w", c.Issuer, err)
	}
	for _, name := range names {
		if c.VerifyHostname(name) != nil {
			covered := cmp.Or(strings.Join(Names(c), ", "), "no name")
			return fmt.Errorf("the certificate does not cover %s; it covers %s", name, covered)
		}
	}
	return nil
}

// pool is never nil, which would mean this machine's own roots.
func pool(text []byte) *x509.CertPool {
	p := x509.NewCertPool()
	for _, c := range certificates(text) {
		p.AddCert(c)
	}
	return p
}

func date(t time.Time) string { return t.UTC().Format("2006-01-02 15:04 UTC") }

// Names lists the DNS names that c is for, and then the IP addresses.
func Names(c *x509.Certificate) []string {
	return slices.Concat(c.DNSNames, lists.Map(c.IPAddresses, net.IP.String))
}

// Union lists each name and address once, in the order given, and spelt as Names spells it.
func Union(all ...[]string) []string {
	names := slices.Concat(all...)
	for i, name := range names {
		if address, err := netip.ParseAddr(strings.Trim(name, "[]")); err == nil {
			name = address.WithZone("").Unmap().String()
		}
		names[i] = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	return lists.Distinct(names)
}

// Beyond lists the wanted names that are not in had. A wildcard matches only itself.
func Beyond(had, wanted []string) []string {
	had = Union(had)
	return Union(had, wanted)[len(had):]
}
