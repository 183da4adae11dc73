package lab

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"time"
)

// pair is a certificate and its key, in PEM.
type pair struct{ certificate, key string }

// makeEtcdCA makes the CA of an external etcd.
func (l *Lab) makeEtcdCA(years int) error {
	ca, err := sign(&x509.Certificate{Subject: pkix.Name{CommonName: "etcd-ca"}, IsCA: true, KeyUsage: x509.KeyUsageCertSign}, nil, years)
	return errors.Join(err, writeFile(l.key("etcd-ca.pem"), ca.certificate), writeFile(l.key("etcd-ca-key.pem"), ca.key))
}

func (l *Lab) etcdCA() (pair, error) {
	certificate, err := os.ReadFile(l.key("etcd-ca.pem"))
	key, keyErr := os.ReadFile(l.key("etcd-ca-key.pem"))
	return pair{string(certificate), string(key)}, errors.Join(err, keyErr)
}

// issue signs a certificate for servers and clients, whose first name is also its subject.
func (l *Lab) issue(names ...string) (pair, error) { return l.issueAs(names[0], 1, names) }

func (l *Lab) issueAs(subject string, years int, names []string) (pair, error) {
	ca, err := tls.LoadX509KeyPair(l.key("etcd-ca.pem"), l.key("etcd-ca-key.pem"))
	if err != nil {
		return pair{}, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: subject}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(template, &ca, years)
}

func sign(template *x509.Certificate, ca *tls.Certificate, years int) (pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return pair{}, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = time.Now().Add(-time.Hour), time.Now().AddDate(years, 0, 0), true
	certificate, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	encoded, keyErr := x509.MarshalECPrivateKey(key)
	return pair{
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: encoded})),
	}, errors.Join(err, keyErr)
}
