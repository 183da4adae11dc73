// Package signkey reads and renews the OpenPGP keys that sign package repositories. It does no I/O.
// A keyring is either binary, or any text with armored blocks in it.
package signkey

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
)

// Renewal is a key that has got a later expiry.
type Renewal struct {
	Fingerprint string
	Expired     time.Time
	Until       time.Time // zero if it no longer expires
}

// Renew replaces each key that has expired with the same key from offered, if its owner has given it a later expiry
// there. It never adds a key, so offered need not come from a trusted place.
func Renew(keyring, offered []byte, now time.Time) (renewed []byte, renewals []Renewal) {
	candidates := keysIn(offered)
	renewed = edit(keyring, func(own key) key {
		for _, candidate := range candidates {
			if renewal, found := candidate.renews(own, now); found {
				renewals = append(renewals, renewal)
				return candidate
			}
		}
		return own
	})
	return renewed, renewals
}

// HasExpired reports whether a key in the keyring has.
func HasExpired(keyring []byte, now time.Time) bool {
	return slices.ContainsFunc(keysIn(keyring), func(k key) bool {
		return slices.ContainsFunc(k.terms(), func(t term) bool { return t.isOver(now) })
	})
}

// Join makes one armored keyring of several. Of keys with the same fingerprint it keeps the first.
func Join(keyrings ...[]byte) (joined []byte) {
	seen := map[string]bool{}
	for _, keyring := range keyrings {
		for _, k := range keysIn(keyring) {
			if k.entity == nil || !seen[fingerprint(k.entity.PrimaryKey)] {
				joined = append(joined, armored(k.packets)...)
			}
			if k.entity != nil {
				seen[fingerprint(k.entity.PrimaryKey)] = true
			}
		}
	}
	return joined
}

// key is a primary key with its subkeys and signatures.
type key struct {
	packets []byte
	entity  *openpgp.Entity // nil unless it could be read, and its signatures of itself are good
}

func fingerprint(k *packet.PublicKey) string { return fmt.Sprintf("%X", k.Fingerprint) }

// term is how long a primary key or a subkey is valid, by the newest signature that says so.
type term struct {
	fingerprint  string
	signed, ends time.Time
}

func (t term) isOver(now time.Time) bool { return !t.ends.IsZero() && t.ends.Before(now) }

func (k key) terms() (terms []term) {
	if k.entity == nil {
		return nil
	}
	add := func(public *packet.PublicKey, sig *packet.Signature) {
		if sig == nil {
			return
		}
		t := term{fingerprint: fingerprint(public), signed: sig.CreationTime}
		if sig.KeyLifetimeSecs != nil && *sig.KeyLifetimeSecs > 0 {
			t.ends = public.CreationTime.Add(time.Duration(*sig.KeyLifetimeSecs) * time.Second)
		}
		terms = append(terms, t)
	}
	own, _ := k.entity.PrimarySelfSignature()
	add(k.entity.PrimaryKey, own)
	for _, sub := range k.entity.Subkeys {
		add(sub.PublicKey, sub.Sig)
	}
	return terms
}

// renews reports whether k is old with a later expiry. A revocation in old must not get lost, so it rules that out.
func (k key) renews(old key, now time.Time) (Renewal, bool) {
	if k.entity == nil || old.entity == nil || old.hasRevocation() || len(k.entity.Revocations) > 0 ||
		!bytes.Equal(k.entity.PrimaryKey.Fingerprint, old.entity.PrimaryKey.Fingerprint) {
		return Renewal{}, false
	}
	for _, before := range old.terms() {
		for _, after := range k.terms() {
			// An older signature may give a longer term, which the owner has since cut short.
			same, newer := before.fingerprint == after.fingerprint, after.signed.After(before.signed)
			if same && newer && before.isOver(now) && !after.isOver(now) {
				return Renewal{fingerprint(k.entity.PrimaryKey), before.ends, after.ends}, true
			}
		}
	}
	return Renewal{}, false
}

func (k key) hasRevocation() bool {
	isRevoked := func(sub openpgp.Subkey) bool { return len(sub.Revocations) > 0 }
	return len(k.entity.Revocations) > 0 || slices.ContainsFunc(k.entity.Subkeys, isRevoked)
}
