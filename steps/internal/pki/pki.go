// Package pki reads, checks and signs X.509 certificates. It does no I/O.
package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"iter"
	"slices"

	"kwiz/engine/textfile"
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
