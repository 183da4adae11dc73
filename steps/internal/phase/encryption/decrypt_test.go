package encryption

import (
	"bytes"
	"encoding/base64"
	"errors"
	"strings"
	"testing"

	"kwiz/steps/internal/etcd"
)

// An API server v1.34.3 has stored these values with this configuration. The sample of a backup has aescbc.
const (
	storedWith = `{kind: EncryptionConfiguration, resources: [
  {resources: [secrets], providers: [{secretbox: {keys: [{name: box, secret: dGhpcnR5LXR3byBieXRlcyBmb3IgYSBzZWNyZXRib3g=}]}}, {kms: {apiVersion: v2, name: vault}}]},
  {resources: [configmaps], providers: [{aesgcm: {keys: [{name: gcm, secret: c2l4dGVlbiBieXRlcyEhIQ==}]}}]}]}`
	storedSecret    = "azhzOmVuYzpzZWNyZXRib3g6djE6Ym94Ojw6VQ+f6BcoLWQZZVtYoP2uQTlLAGncCarVexKe7c2lfQi4hmHu/+Mi89uZt+5tw5vCyd0l/4ih+4AK/EHkT8KtYyhMe1MtGpc8xqcx4kavc1iUkM/kGYMJpQXsoOE8M8N736ONLM/wrt/6BMlmqAj4NempEXcwY6tYkGt1F9Z0SiDiftQDYsLd1V3LUDHBlF0Jd82GR8Bl4z5r9rJWuqBmEOdrhE1zR3b0FrnBE0wyCx4GNx0gwocg9nXU55qGQTV9FqrRfWuNjrW4P64eiodQ93L14XzvPaT55XVsTElJU9h4PARtnbxi1PoC4fkzosYoLehSvxTk/3x5yPENoUL1"
	storedConfigMap = "azhzOmVuYzphZXNnY206djE6Z2NtOoaUhIDvgSB0X8lQYrWiE5jBvQSspSAGHl+TGZhU3m1X5ZlE95T8yLhice6uRlatcDkbPcsow/105gMSadPzE9Ps3/LrLyHA2f3JhzXsD9HcoSFXH6P1sERzfkbFiRCs1fJmTjocRFXYpiSdRySJhR/5MtdHjCOxdQdEO7cYENupUrNkmTVyGDMwrq9TfM78nKFzqVn6350FJNjx2Y3HT3q2vb4WPm3An+zn1N+/Af0qnlsAyAUmovhjk3pZsZl6TJm+Ia4GQGvQ7OZxWPOIBp1iT6TCAwO7EIFq1aWMVvOwM61zNw=="
)

func TestDecryptReadsWhatAnAPIServerHasStored(t *testing.T) {
	right, err := Parse([]byte(storedWith))
	if err != nil {
		t.Fatal(err)
	}
	wrong, _ := Parse([]byte(strings.NewReplacer("dGhp", "AAAA", "c2l4", "AAAA").Replace(storedWith)))
	for key, encoded := range map[string]string{"/registry/secrets/default/s": storedSecret, "/registry/configmaps/default/c": storedConfigMap} {
		value, _ := base64.StdEncoding.DecodeString(encoded)
		if plain, err := right.Decrypt(etcd.Stored{Key: key, Value: value}); err != nil || !bytes.Contains(plain, []byte("swordfish")) {
			t.Errorf("%s: %q, %v", key, plain, err)
		}
		if _, err := wrong.Decrypt(etcd.Stored{Key: key, Value: value}); err == nil || !strings.Contains(err.Error(), "another secret") {
			t.Errorf("%s, with another secret: %v", key, err)
		}
		for size := range len(value) {
			if plain, err := right.Decrypt(etcd.Stored{Key: key, Value: value[:size]}); err == nil && size > len("k8s:enc:secretbox:v1:box") {
				t.Errorf("%s, cut at %d: %q", key, size, plain)
			}
		}
	}
	if _, err := right.Decrypt(etcd.Stored{Key: "/registry/secrets/default/k", Value: []byte("k8s:enc:kms:v2:vault:data")}); !errors.Is(err, ErrKMS) {
		t.Errorf("with a KMS plugin: %v", err)
	}
}
