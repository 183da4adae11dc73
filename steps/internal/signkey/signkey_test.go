package signkey

import (
	"bytes"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

func year(n int) time.Time { return time.Date(n, 1, 1, 0, 0, 0, 0, time.UTC) }

var now = year(2027)

func at(n int) *packet.Config {
	return &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Time: func() time.Time { return year(n) }}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newKey(t *testing.T) *openpgp.Entity {
	e, err := openpgp.NewEntity("packages", "", "", at(2020))
	must(t, err)
	return e
}

// export has signer give the key an expiry, in the year signed.
func export(t *testing.T, e, signer *openpgp.Entity, signed, ends int) []byte {
	id := e.PrimaryIdentity()
	id.SelfSignature.CreationTime = year(signed)
	id.SelfSignature.KeyLifetimeSecs = new(uint32(year(ends).Sub(year(2020)).Seconds()))
	must(t, id.SelfSignature.SignUserId(id.Name, e.PrimaryKey, signer.PrivateKey, at(signed)))
	var packets bytes.Buffer
	must(t, e.Serialize(&packets))
	return packets.Bytes()
}

func TestOnlyTheSameKeyWithALaterExpiryIsTaken(t *testing.T) {
	e, stranger := newKey(t), newKey(t)
	old, fresh := export(t, e, e, 2022, 2026), export(t, e, e, 2025, 2029)
	other := export(t, stranger, stranger, 2025, 2029)
	forged := export(t, e, stranger, 2025, 2029)
	earlier, ended := export(t, e, e, 2021, 2040), export(t, e, e, 2025, 2026)
	later := export(t, e, e, 2026, 2031)
	must(t, e.RevokeKey(packet.KeyCompromised, "", at(2023)))
	revoked := export(t, e, e, 2022, 2026)

	for name, c := range map[string]struct{ own, offered, want []byte }{
		"renewed":                     {old, fresh, fresh},
		"among other keys":            {slices.Concat(other, old, other), armored(fresh), slices.Concat(other, fresh, other)},
		"offered with a stranger":     {old, slices.Concat(other, fresh), fresh},
		"armored":                     {armored(old), fresh, armored(fresh)},
		"another fingerprint":         {old, other, old},
		"not signed by its owner":     {old, forged, old},
		"an older, longer term":       {old, earlier, old},
		"the same expiry":             {old, ended, old},
		"not yet expired":             {fresh, later, fresh},
		"revoked on the host":         {revoked, fresh, revoked},
		"a web page in place of keys": {old, []byte("<html>"), old},
		"no keyring":                  {[]byte("KBXf"), fresh, []byte("KBXf")},
	} {
		got, renewals := Renew(c.own, c.offered, now)
		if !bytes.Equal(got, c.want) || (renewals != nil) == bytes.Equal(c.own, c.want) {
			t.Errorf("%s: the keyring is not as it should be, after the renewals %v", name, renewals)
		}
	}
	if !HasExpired(old, now) || HasExpired(fresh, now) {
		t.Error("the wrong key has expired")
	}
	if !bytes.Equal(Join(old, armored(fresh), other), slices.Concat(armored(old), armored(other))) {
		t.Error("a later copy of a key has displaced the first")
	}
}

func TestAKeyInASourcesFileIsRenewedInPlace(t *testing.T) {
	e := newKey(t)
	source := func(packets []byte) string {
		block := strings.Replace(strings.TrimSpace(string(armored(packets))), "\n\n", "\n.\n", 1)
		return "Types: deb\nSigned-By:\n " + strings.ReplaceAll(block, "\n", "\n ") + "\nSuites: /\n"
	}
	old, fresh := export(t, e, e, 2022, 2026), export(t, e, e, 2025, 2029)
	got, renewals := Renew([]byte(source(old)), fresh, now)
	if string(got) != source(fresh) || !renewals[0].Expired.Equal(year(2026)) || !renewals[0].Until.Equal(year(2029)) {
		t.Errorf("after %v the file is\n%s", renewals, got)
	}
}
