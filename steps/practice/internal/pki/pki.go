// Package pki makes the practice cluster's certificates.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Pair is a certificate and its key, in PEM.
type Pair struct {
	Certificate, Key []byte

	parsed *x509.Certificate
	key    *ecdsa.PrivateKey
}

// NewCA makes a certificate authority that lasts ten years, as kubeadm's does.
func NewCA() Pair {
	return Pair{}.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "kubernetes"}, NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
}

// Issue makes a certificate for clients and servers of the given names.
func (ca Pair) Issue(life time.Duration, names ...string) Pair {
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: names[0]}, NotAfter: time.Now().Add(life),
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth, x509.ExtKeyUsageServerAuth},
	}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return ca.sign(template)
}

// Server is the TLS of a server that asks own for its PEM, and lets in only the CA's clients.
func (ca Pair) Server(own func() (certificate, key []byte)) *tls.Config {
	clients := x509.NewCertPool()
	clients.AddCert(ca.parsed)
	return &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			pair, err := tls.X509KeyPair(own())
			return &pair, err
		},
		CurvePreferences: []tls.CurveID{tls.X25519}, SessionTicketsDisabled: true, // the cheapest handshake
		ClientCAs: clients, ClientAuth: tls.VerifyClientCertIfGiven,
		NextProtos: []string{"h2"}, MinVersion: tls.VersionTLS13,
	}
}

func (ca Pair) sign(template *x509.Certificate) Pair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template.NotBefore = time.Now().Add(-time.Hour)
	if ca.key == nil {
		ca.parsed, ca.key = template, key
	}
	der := must(x509.CreateCertificate(rand.Reader, template, ca.parsed, key.Public(), ca.key))
	return Pair{
		Certificate: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		Key:         pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		parsed:      must(x509.ParseCertificate(der)), key: key,
	}
}

// must is for calls that fail only on a template of this package's own making.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
