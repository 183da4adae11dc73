// Package credentials takes a cluster's credentials off a host that has left it. Files are known by their contents,
// so that a copy is found under any name, and another cluster's file is left alone under the usual one.
package credentials

import (
	"bytes"
	"crypto/x509"
	"maps"
	"regexp"
	"slices"

	"sigs.k8s.io/yaml"

	"kwiz/steps/internal/host"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// Cluster is what a cluster's credentials are known by.
type Cluster struct {
	CAs          [][]byte // the bundles that its servers trust
	Certificates [][]byte // any that the host had before its reset
	Kept         [][]byte // the CAs' keys, sa.key, and the encryption and token files, as the hosts that stay have them
	Servers      []string // the names and addresses of its API
	OwnDirs      []string // the directories on the host that hold nothing but the cluster's files
	Volumes      []string // the directories on the host that hold a workload's data
}

// Verdict says what becomes of a file. The zero value is for one that has no credential of the cluster.
type Verdict struct {
	Delete  bool
	Rewrite []byte // the file without the credential
	Stays   string // why the credential stays
}

func (v Verdict) isZero() bool { return !v.Delete && v.Rewrite == nil && v.Stays == "" }

// The reasons for a credential to stay.
const (
	lastCopy   = "no remaining host has this key"
	externalCA = "its CA is not on the cluster's hosts, so the credential may have other uses"
	mixed      = "the file also contains other data"
	inVolume   = "the file is part of a volume's data"
)

type judge struct {
	Cluster
	ring    pki.Ring
	files   host.Files
	issued  map[pki.KeyID]*x509.Certificate // by the cluster's CAs
	keys    []pki.KeyID                     // in Kept
	secrets []string                        // the encryption keys in Kept
}

// Judge decides on each of a host's files that has a credential of the cluster, or the certificate of a deleted one.
func (c Cluster) Judge(files host.Files) map[string]Verdict {
	j := judge{Cluster: c, ring: pki.NewRing(c.CAs, c.Kept), files: files, issued: map[pki.KeyID]*x509.Certificate{}}
	for _, text := range c.Kept {
		j.keys, j.secrets = append(j.keys, pki.Keys(text)...), append(j.secrets, encryptionKeys(text)...)
	}
	for _, text := range slices.Concat(c.CAs, c.Certificates, slices.Collect(maps.Values(files))) {
		j.learn(text)
	}

	verdicts, deleted := map[string]Verdict{}, []pki.KeyID(nil)
	for name, text := range files {
		v := j.file(name, text)
		if !v.isZero() && isWithin(name, c.Volumes) {
			v = Verdict{Stays: inVolume}
		}
		if v.Delete {
			deleted = append(deleted, pki.Keys(text)...)
		}
		if !v.isZero() {
			verdicts[name] = v
		}
	}
	for name, text := range files { // without its key, a certificate would only be in the way of a later join
		certificate, err := pki.Parse(text)
		if err == nil && !certificate.IsCA && isPublic(text) && !isWithin(name, c.Volumes) &&
			j.ring.Issuer(certificate).CA() != nil && slices.Contains(deleted, pki.IDOf(certificate.PublicKey)) {
			verdicts[name] = Verdict{Delete: true}
		}
	}
	return verdicts
}

// learn notes the certificates in a file that the cluster's CAs have issued, and those CAs themselves.
func (j judge) learn(text []byte) {
	for _, member := range append(unpack(text), text) {
		for _, certificate := range pki.Certificates(member) {
			isTrusted := func(a pki.Authority) bool { return a.CA().Equal(certificate) }
			if j.ring.Issuer(certificate).CA() != nil || slices.ContainsFunc(j.ring, isTrusted) {
				j.issued[pki.IDOf(certificate.PublicKey)] = certificate
			}
		}
	}
}

func (j judge) file(name string, text []byte) Verdict {
	if members := unpack(text); members != nil {
		return j.archive(name, members)
	}
	return j.plain(name, text)
}

func (j judge) plain(name string, text []byte) Verdict {
	if keys := pki.Keys(text); keys != nil {
		verdicts := lists.Map(keys, func(key pki.KeyID) Verdict { return j.key(name, key) })
		return together(verdicts, pki.IsPEM(text))
	}
	if secrets := encryptionKeys(text); secrets != nil {
		return j.encryption(name, text, secrets)
	}
	isCopy := func(kept []byte) bool { return bytes.Equal(kept, text) }
	if len(text) > 0 && slices.ContainsFunc(j.Kept, isCopy) {
		return Verdict{Delete: true}
	}
	return j.kubeconfig(name, text)
}

// together is the verdict on a file of several parts. It is deleted only if all parts may be, and it has no more.
func together(parts []Verdict, nothingElse bool) Verdict {
	if at := slices.IndexFunc(parts, func(v Verdict) bool { return v.Stays != "" }); at >= 0 {
		return parts[at]
	}
	switch {
	case !slices.ContainsFunc(parts, func(v Verdict) bool { return !v.isZero() }):
		return Verdict{}
	case nothingElse && !slices.ContainsFunc(parts, func(v Verdict) bool { return !v.Delete }):
		return Verdict{Delete: true}
	}
	return Verdict{Stays: mixed}
}

// key lets a private key go if a host that stays has it, or if the cluster can issue another in its place.
func (j judge) key(name string, key pki.KeyID) Verdict {
	certificate := j.issued[key]
	switch {
	case slices.Contains(j.keys, key):
		return Verdict{Delete: true}
	case certificate == nil && !isWithin(name, j.OwnDirs):
		return Verdict{}
	case certificate == nil || certificate.IsCA:
		return Verdict{Stays: lastCopy}
	case j.ring.Issuer(certificate).CanSign() || isWithin(name, j.OwnDirs):
		return Verdict{Delete: true}
	}
	return Verdict{Stays: externalCA} // such as the key of a Puppet agent, which etcd uses too
}

// encryption keeps a configuration with a key that the cluster has dropped, since old snapshots need that.
func (j judge) encryption(name string, text []byte, secrets []string) Verdict {
	var config struct{ Kind string }
	switch dropped := lists.Without(secrets, j.secrets...); {
	case len(dropped) == len(secrets) && !isWithin(name, j.OwnDirs):
		return Verdict{}
	case len(dropped) > 0:
		return Verdict{Stays: lastCopy}
	case yaml.Unmarshal(text, &config) != nil || !encryptionKind.MatchString(config.Kind):
		return Verdict{Stays: mixed}
	}
	return Verdict{Delete: true}
}

var (
	encryptionKind = regexp.MustCompile(`EncryptionConfig`)
	encryptionKey  = regexp.MustCompile(`\bsecret"?:\s*["']?([A-Za-z0-9+/]{20,}=*)`)
)

func encryptionKeys(text []byte) []string {
	if !encryptionKind.Match(text) {
		return nil
	}
	return lists.Map(encryptionKey.FindAllSubmatch(text, -1), func(found [][]byte) string { return string(found[1]) })
}

func (j judge) archive(name string, members [][]byte) Verdict {
	secret := lists.Reject(members, isPublic)
	return together(lists.Map(secret, func(text []byte) Verdict { return j.plain(name, text) }), true)
}

// isPublic reports whether a file has only certificates and public keys.
func isPublic(text []byte) bool {
	return pki.IsPEM(text) && !bytes.Contains(text, []byte("PRIVATE KEY"))
}

func isWithin(name string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return host.Within(name, dir) })
}
