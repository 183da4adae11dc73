package pki

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"kwiz/steps/internal/lists"
)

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
		return fmt.Errorf("the CA %q has expired, or is not valid yet: it lasts from %s to %s",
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
