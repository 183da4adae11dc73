package supply

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/release"
	"kwiz/steps/internal/signkey"
)

// laterMinors bounds the search for a renewed key. The repository of a minor that has ended may keep the old one.
const laterMinors = 8

// tryKeys returns the packaging as it will be once the host's expired keys are renewed. It changes nothing.
// The host's package manager then judges the result: kwiz itself verifies no package.
func (src *Source) tryKeys(ctx context.Context, h host.Host, p host.Packaging, v release.Version, now time.Time,
) (host.Packaging, error) {
	if p.Source.KeyURL(v) == "" {
		return p, nil
	}
	keyrings, err := h.SigningKeys(ctx, p)
	if err != nil {
		return p, err
	}
	if p.Source.Key != nil { // the host is to get its peer's file
		keyrings[p.Source.KeyPath()] = p.Source.Key
	}
	expired := func(keyring []byte) bool { return signkey.HasExpired(keyring, now) }
	hasExpired := slices.ContainsFunc(slices.Collect(maps.Values(keyrings)), expired)
	if !hasExpired && p.Manager == host.Apt {
		return p, nil
	}

	// Without the repository's key, the package manager says what is wrong with the host's.
	published, unfetched := h.FetchKey(ctx, p.Source.KeyURL(v))
	offered := published
	renewed, renewals := renewAll(keyrings, offered, now)
	for next, err := v, unfetched; hasExpired && len(renewed) == 0 && err == nil && next.Minor < v.Minor+laterMinors; {
		next.Minor++
		offered, err = h.FetchKey(ctx, p.Source.KeyURL(next))
		renewed, renewals = renewAll(keyrings, offered, now)
	}
	if len(renewed) > 0 {
		src.offeredKeys, src.Renewals = offered, renewals
	}
	maps.Copy(keyrings, renewed)

	if content, isRenewed := renewed[p.Source.Path]; isRenewed {
		p.Source.Text = string(content)
	} else if content, isRenewed := renewed[p.Source.KeyPath()]; isRenewed {
		p.Source.Key = content
	}
	switch {
	case p.Manager == host.Apt:
		p.Trusted = signkey.Join(slices.Collect(maps.Values(renewed))...)
	case !p.Source.ChecksPackages():
	case p.Source.KeyPath() != "":
		p.Trusted = signkey.Join(inRPM(keyrings), keyrings[p.Source.KeyPath()])
	case unfetched == nil: // dnf imports the key that the source names, unless rpm has it
		p.Trusted = signkey.Join(inRPM(keyrings), published)
	}
	return p, nil
}

func inRPM(keyrings host.Files) (keys []byte) {
	for name, keyring := range keyrings {
		if !path.IsAbs(name) {
			keys = append(keys, signkey.Join(keyring)...)
		}
	}
	return keys
}

// renewAll returns the keyrings that offered changes.
func renewAll(keyrings host.Files, offered []byte, now time.Time) (renewed host.Files, all []signkey.Renewal) {
	renewed = host.Files{}
	for _, name := range slices.Sorted(maps.Keys(keyrings)) {
		if content, renewals := signkey.Renew(keyrings[name], offered, now); renewals != nil {
			renewed[name], all = content, append(all, renewals...)
		}
	}
	return renewed, all
}

// renewPeersKey keeps a new host from getting the expired copy that its peer has.
func (src *Source) renewPeersKey(now time.Time) {
	source := &src.Peers.Source
	source.Key, _ = signkey.Renew(source.Key, src.offeredKeys, now)
	if text, renewals := signkey.Renew([]byte(source.Text), src.offeredKeys, now); renewals != nil {
		source.Text = string(text)
	}
}

// renewKeys does on the host what tryKeys has tried, as far as it is still needed.
func (src *Source) renewKeys(ctx context.Context, h host.Host, p host.Packaging, now time.Time) error {
	keyrings, err := h.SigningKeys(ctx, p)
	if err != nil {
		return err
	}
	renewed, renewals := renewAll(keyrings, src.offeredKeys, now)
	for _, name := range slices.Sorted(maps.Keys(renewed)) {
		if err := h.ReplaceSigningKeys(ctx, name, renewed[name]); err != nil {
			return err
		}
		engine.Logf(ctx, "renewed the signing key %s in %s", renewals[0].Fingerprint, name)
	}
	return nil
}

func describe(r signkey.Renewal) string {
	until := "no longer expires"
	if !r.Until.IsZero() {
		until = "is valid until " + r.Until.UTC().Format(time.DateOnly)
	}
	return fmt.Sprintf("the packages' signing key %s expired on %s; kwiz will install the repository's copy of that "+
		"key, which %s", r.Fingerprint, r.Expired.UTC().Format(time.DateOnly), until)
}
