package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

const year = 365 * 24 * time.Hour

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// pair is a certificate and its key, made without the code under test.
type pair struct {
	*x509.Certificate
	key crypto.Signer
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func armour(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

func (p pair) pem() []byte    { return armour("CERTIFICATE", p.Raw) }
func (p pair) keyPEM() []byte { return armour("PRIVATE KEY", sure(x509.MarshalPKCS8PrivateKey(p.key))) }

func ecKey() *ecdsa.PrivateKey { return sure(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func (p pair) signs(template *x509.Certificate, key crypto.Signer) pair {
	der := sure(x509.CreateCertificate(rand.Reader, template, p.Certificate, key.Public(), p.key))
	return pair{sure(x509.ParseCertificate(der)), key}
}

func caTemplate(name string, left time.Duration) *x509.Certificate {
	return &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-year), NotAfter: now.Add(left),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
}

func newCA(key crypto.Signer, left time.Duration) pair {
	template := caTemplate("etcd-ca", left)
	return pair{template, key}.signs(template, key)
}

// member makes a certificate that lasts a year, half of which is over.
func (p pair) member() pair {
	return p.signs(&x509.Certificate{
		Subject:   pkix.Name{CommonName: "e1", Organization: []string{"system:masters"}, Country: []string{"NZ"}},
		NotBefore: now.Add(-year / 2), NotAfter: now.Add(year / 2),
		DNSNames: []string{"e1", "*.etcd.example"}, IPAddresses: []net.IP{net.ParseIP("192.0.2.1"), net.IPv6loopback},
		KeyUsage:    x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ecKey())
}

func (p pair) authority() Authority { return Authority{p.Certificate, p.key} }

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestParseTakesTheFirstCertificate(t *testing.T) {
	ca := newCA(ecKey(), year)
	e1 := ca.member()
	for name, text := range map[string]string{
		"among others": "subject=e1\n" + string(slices.Concat(e1.keyPEM(), e1.pem(), ca.pem())),
		"from Windows": "\ufeff" + strings.ReplaceAll(string(e1.pem()), "\n", "\r\n"),
	} {
		same(t, name, Names(sure(Parse([]byte(text)))), []string{"e1", "*.etcd.example", "192.0.2.1", "::1"})
	}
	for _, text := range [][]byte{nil, e1.Raw, e1.keyPEM(), append(armour("CERTIFICATE", e1.Raw[:99]), ca.pem()...)} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%.40q passed for a certificate", text)
		}
	}
}

func TestFindAuthority(t *testing.T) {
	rsaKey, ec := sure(rsa.GenerateKey(rand.Reader, 1024)), ecKey()
	namesake := newCA(ecKey(), year)
	for form, c := range map[string]struct {
		key  crypto.Signer
		text []byte
	}{
		"PKCS1": {rsaKey, armour("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(rsaKey))},
		"PKCS8": {rsaKey, pair{key: rsaKey}.keyPEM()},
		"EC":    {ec, append(armour("EC PARAMETERS", []byte{6, 0}), armour("EC PRIVATE KEY", sure(x509.MarshalECPrivateKey(ec)))...)},
	} {
		expired, ca := newCA(c.key, -time.Hour), newCA(c.key, year)
		e1 := ca.member()
		bundle := slices.Concat(armour("CERTIFICATE", []byte("junk")), namesake.pem(), expired.pem(), ca.pem(), expired.pem())
		wrong := [][]byte{nil, []byte("junk"), armour("PRIVATE KEY", []byte("junk")), ca.pem(), namesake.keyPEM(), e1.keyPEM()}
		if a, ok := FindAuthority(bundle, e1.Certificate, append(wrong, c.text)); !ok || !a.certificate.Equal(ca.Certificate) {
			t.Errorf("%s: the renewed CA was not found", form)
		}
		if _, ok := FindAuthority(bundle, e1.Certificate, wrong); ok {
			t.Errorf("%s: found a CA without its key", form)
		}
		if _, ok := FindAuthority(namesake.pem(), e1.Certificate, append(wrong, c.text)); ok {
			t.Errorf("%s: found a CA that is not in the bundle", form)
		}
	}
}

func TestIssue(t *testing.T) {
	ca := newCA(ecKey(), 10*year)
	like := ca.member()
	names := []string{"192.0.2.4", "e4", "E4.", "", "::ffff:192.0.2.4", "[2001:db8::4]", "2001:DB8:0::4", "localhost"}
	certificate, key, err := ca.authority().Issue(like.Certificate, "e4", names, now)
	same(t, "error", err, nil)
	same(t, "fit", Fit(certificate, key, ca.pem(), now, "e4", "192.0.2.4", "2001:db8::4"), nil)
	c := sure(tls.X509KeyPair(certificate, key)).Leaf
	same(t, "subject", c.Subject.String(), "CN=e4,O=system:masters")
	same(t, "names", Names(c), []string{"e4", "localhost", "192.0.2.4", "2001:db8::4"})
	same(t, "usages", []any{c.KeyUsage, c.ExtKeyUsage}, []any{like.KeyUsage, like.ExtKeyUsage})
	same(t, "validity", []time.Time{c.NotBefore, c.NotAfter}, []time.Time{now.Add(-5 * time.Minute), now.Add(year)})
	same(t, "shares the template's key", like.PublicKey.(*ecdsa.PublicKey).Equal(c.PublicKey), false)
}

func TestIssueStaysWithinTheCA(t *testing.T) {
	ca := newCA(ecKey(), time.Hour)
	certificate, _, err := ca.authority().Issue(ca.Certificate, "e4", nil, now)
	c := sure(Parse(sure(certificate, err)))
	same(t, "end", c.NotAfter, ca.NotAfter)
	same(t, "can sign", c.IsCA || c.KeyUsage&x509.KeyUsageCertSign != 0, false)

	_, _, err = ca.authority().Issue(c, "e4", nil, now.Add(time.Hour))
	same(t, "too late", fmt.Sprint(err), `the CA "CN=etcd-ca" expired on 2030-01-01 01:00 UTC`)
	_, _, err = Authority{}.Issue(c, "e4", nil, now)
	same(t, "Issue without a CA", err, errNoAuthority)
	_, err = Authority{}.Rename(c, nil)
	same(t, "Rename without a CA", err, errNoAuthority)
}

func TestNewKeysAreOfTheTemplatesKind(t *testing.T) {
	for bits, want := range map[uint]int{1024: 2048, 2056: 2056} {
		key := sure(keyLike(&rsa.PublicKey{N: new(big.Int).Lsh(big.NewInt(1), bits-1)}))
		same(t, "RSA bits", key.(*rsa.PrivateKey).N.BitLen(), want)
	}
	same(t, "curve", sure(keyLike(&ecdsa.PublicKey{Curve: elliptic.P384()})).(*ecdsa.PrivateKey).Params().Name, "P-384")
	same(t, "Ed25519", len(sure(keyLike(ed25519.PublicKey{})).(ed25519.PrivateKey)), ed25519.PrivateKeySize)
	if _, err := keyLike(nil); err == nil {
		t.Error("an unknown kind of key passed")
	}
}

func TestRenameChangesOnlyTheNames(t *testing.T) {
	ca := newCA(ecKey(), year)
	old := ca.member()
	certificate := sure(ca.authority().Rename(old.Certificate, []string{"192.0.2.9", "api", "api"}))
	same(t, "fit with the old key", Fit(certificate, old.keyPEM(), ca.pem(), now, "api"), nil)
	c := sure(Parse(certificate))
	kept := func(c *x509.Certificate) []any {
		return []any{c.RawSubject, c.KeyUsage, c.ExtKeyUsage, c.NotBefore, c.NotAfter}
	}
	same(t, "kept", kept(c), kept(old.Certificate))
	same(t, "names", Names(c), []string{"api", "192.0.2.9"})
	same(t, "reuses the serial number", c.SerialNumber.Cmp(old.SerialNumber) == 0, false)
}

func TestFit(t *testing.T) {
	ca, ending := newCA(ecKey(), year), newCA(ecKey(), -time.Hour)
	middle := ca.signs(caTemplate("Puppet CA", year), ecKey())
	e1, deep, orphan := ca.member(), middle.member(), ending.member()
	fit := func(p pair, bundle []byte, at time.Duration, names ...string) error {
		return Fit(p.pem(), p.keyPEM(), bundle, now.Add(at), names...)
	}
	for i, c := range []struct {
		err  error
		want string
	}{
		{fit(e1, ca.pem(), 0, "E1", "a.etcd.example", "192.0.2.1", "::1"), "<nil>"},
		{fit(deep, append(middle.pem(), ca.pem()...), 0), "<nil>"},
		{Fit(append(deep.pem(), middle.pem()...), deep.keyPEM(), ca.pem(), now), "<nil>"},
		{fit(deep, ca.pem(), 0), `from "CN=Puppet CA", is not signed by a trusted CA`},
		{fit(e1, ending.pem(), 0), "not signed by a trusted CA"},
		{fit(e1, nil, 0), "not signed by a trusted CA"},
		{fit(e1, ca.pem(), year), "the certificate expired on 2030-07-02"},
		{fit(e1, ca.pem(), -year), "not valid until 2029-07-02"},
		{fit(orphan, ending.pem(), 0), `the CA "CN=etcd-ca" has expired`},
		{fit(e1, ca.pem(), 0, "e1", "192.0.2.10"), "does not cover 192.0.2.10; it covers e1, *.etcd.example, 192.0.2.1, ::1"},
		{Fit(e1.pem(), deep.keyPEM(), ca.pem(), now), "the key does not match"},
		{Fit(e1.pem(), e1.pem(), ca.pem(), now), "no unencrypted private key"},
		{Fit(nil, e1.keyPEM(), ca.pem(), now), "no certificate"},
	} {
		if !strings.Contains(fmt.Sprint(c.err), c.want) {
			t.Errorf("case %d: got %v, want %q", i, c.err, c.want)
		}
	}
}

func TestForClients(t *testing.T) {
	uses := func(usages ...x509.ExtKeyUsage) bool { return ForClients(&x509.Certificate{ExtKeyUsage: usages}) }
	same(t, "unrestricted", uses(), true)
	same(t, "any", uses(x509.ExtKeyUsageAny), true)
	same(t, "peer", uses(x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth), true)
	same(t, "server", uses(x509.ExtKeyUsageServerAuth), false)
	same(t, "unknown", ForClients(&x509.Certificate{UnknownExtKeyUsage: []asn1.ObjectIdentifier{{1, 2, 3}}}), false)
}
