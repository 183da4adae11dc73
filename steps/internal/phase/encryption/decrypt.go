package encryption

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/crypto/nacl/secretbox"

	"kwiz/steps/internal/etcd"
	"kwiz/steps/internal/lists"
)

// ErrKMS is the error for a value that the configuration leaves to a KMS plugin, which kwiz cannot ask.
var ErrKMS = errors.New("only the KMS plugin can decrypt it")

// KeyOf is the key with which a value was stored.
func KeyOf(s etcd.Stored) Key { return Key{Prefix: prefixOf(string(s.Value))} }

// Decrypt reads a stored object as an API server with this configuration would.
// A key of etcd does not name an object's API group, so for all but a Secret the providers of any resource count.
func (c Config) Decrypt(s etcd.Stored) ([]byte, error) {
	providers, used := c.providers("secrets"), KeyOf(s)
	if !s.IsSecret() {
		providers = append(slices.Concat(lists.Map(c.names(), c.providers)...), identity)
	}
	problem := fmt.Errorf("%s is missing", used)
	for _, key := range slices.Concat(lists.Map(providers, provider.keys)...) {
		switch {
		case key.Prefix != used.Prefix:
		case key.Prefix == "":
			return s.Value, nil
		case key.kind() == "kms":
			return nil, ErrKMS
		default:
			if plain := key.open(s); bytes.HasPrefix(plain, []byte("k8s\x00")) || json.Valid(plain) {
				return plain, nil
			}
			problem = fmt.Errorf("%s has another secret", used)
		}
	}
	return nil, problem
}

// open returns nothing, or under aescbc noise, for a wrong key. Each provider puts its nonce before the data.
func (k Key) open(s etcd.Stored) []byte {
	secret, _ := base64.StdEncoding.DecodeString(k.secret) // what is left of it opens nothing
	data := bytes.TrimPrefix(s.Value, []byte(k.Prefix+":"))
	const boxKey, boxNonce, gcmNonce = 32, 24, 12
	if k.kind() == "secretbox" && len(secret) == boxKey && len(data) > boxNonce {
		plain, _ := secretbox.Open(nil, data[boxNonce:], (*[boxNonce]byte)(data), (*[boxKey]byte)(secret))
		return plain
	}
	block, err := aes.NewCipher(secret)
	switch {
	case err != nil:
	case k.kind() == "aesgcm" && len(data) > gcmNonce:
		gcm, _ := cipher.NewGCM(block) // it takes any AES
		plain, _ := gcm.Open(nil, data[:gcmNonce], data[gcmNonce:], []byte(s.Key))
		return plain
	case k.kind() == "aescbc" && len(data) > aes.BlockSize && len(data)%aes.BlockSize == 0:
		plain := make([]byte, len(data)-aes.BlockSize)
		cipher.NewCBCDecrypter(block, data[:aes.BlockSize]).CryptBlocks(plain, data[aes.BlockSize:])
		return plain[:max(0, len(plain)-int(plain[len(plain)-1]))]
	}
	return nil
}
