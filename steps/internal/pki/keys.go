package pki

import (
	"bytes"
	"crypto"
	"crypto/sha256"
	"crypto/x509"
	"regexp"

	"kwiz/steps/internal/lists"
)

// KeyID is the same for a private key and for its certificates, however they are encoded.
type KeyID [sha256.Size]byte

// IDOf is the KeyID of a public key.
func IDOf(public crypto.PublicKey) KeyID {
	der, _ := x509.MarshalPKIXPublicKey(public) // it was parsed by the same package
	return sha256.Sum256(der)
}

// Keys lists the unencrypted private keys in PEM text.
func Keys(text []byte) []KeyID {
	return lists.Map(privateKeys(text), func(key crypto.Signer) KeyID { return IDOf(key.Public()) })
}

// Certificates lists the certificates in PEM text.
func Certificates(text []byte) []*x509.Certificate { return certificates(text) }

var pemBlock = regexp.MustCompile(`-----BEGIN [A-Z ]+-----[A-Za-z0-9+/=\s]+-----END [A-Z ]+-----`)

// IsPEM reports whether the text has nothing but unencrypted PEM blocks.
func IsPEM(text []byte) bool { return len(bytes.TrimSpace(pemBlock.ReplaceAll(text, nil))) == 0 }

// IDOfCertificate is the KeyID of the certificate's key.
func IDOfCertificate(c *x509.Certificate) KeyID { return IDOf(c.PublicKey) }
