package rebuild

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"kwiz/steps/internal/archive"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// leaf is a certificate that is no CA's, in a file of its own or in a kubeconfig.
type leaf struct {
	*x509.Certificate
	file    string
	keyFile string // empty if the old host lacked the key
}

func isPEM(file archive.File) bool { return bytes.Contains(file.Content, []byte("-----BEGIN ")) }

// pemIn takes a kubeconfig's certificate and key out of it.
func pemIn(name string, content []byte) []byte {
	if config, err := kube.ParseKubeconfig(content); kubeconfig.MatchString(name) && err == nil {
		return slices.Concat(config.Certificate(), config.Key())
	}
	return content
}

func (w *rewriter) leaves() (all []leaf) {
	holders := map[pki.KeyID][]string{}
	for name, file := range w.files {
		for _, id := range pki.Keys(file.Content) {
			holders[id] = append(holders[id], name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		c, err := pki.Parse(pemIn(name, w.files[name].Content))
		switch {
		case err != nil || c.IsCA:
		case kubeconfig.MatchString(name):
			all = append(all, leaf{c, name, name})
		default:
			all = append(all, leaf{c, name, ownKeyFile(name, holders[pki.IDOfCertificate(c)])})
		}
	}
	return all
}

// subject is the common name and the SANs that the certificate is to have.
func (w *rewriter) subject(c leaf) (commonName string, names []string) {
	names = lists.Map(pki.Names(c.Certificate), func(name string) string { return w.names.Words(name) })
	names = lists.Without(names, w.Lost...)
	if slices.Contains(names, "kubernetes.default") { // the API server's
		endpoint, _, _ := net.SplitHostPort(w.Endpoint)
		names = append(names, endpoint)
	}
	isOld := func(name string) bool { return slices.Contains(w.old.Addresses, name) || name == w.old.Name }
	own := lists.Map(lists.Filter(pki.Names(c.Certificate), isOld), w.names.Words) // a member's host may count as lost
	commonName = w.names.Words(c.Subject.CommonName)
	if strings.HasPrefix(commonName, "system:node:") {
		commonName = "system:node:" + w.host.Name
	}
	return commonName, pki.Union(names, own)
}

// Unsignable lists, by their paths on the new host, the certificates that somebody else has yet to provide.
func (c Cluster) Unsignable(h *Host) (pairs []etcdconf.Pair) {
	for _, old := range h.Templates() {
		w := c.rewriter(h, old)
		for _, certificate := range w.leaves() {
			if w.needsProviding(certificate) && !w.isProvided(certificate) {
				pairs = append(pairs, w.pathsOf(certificate))
			}
		}
	}
	return pairs
}

func (w *rewriter) pathsOf(c leaf) etcdconf.Pair {
	return etcdconf.Pair{Certificate: w.paths.Path(c.file), Key: w.paths.Path(c.keyFile)}
}

// needsProviding reports whether a certificate will not do for the new host, and its CA's key is missing.
func (w *rewriter) needsProviding(c leaf) bool {
	commonName, names := w.subject(c)
	changes := commonName != c.Subject.CommonName || len(pki.Beyond(pki.Names(c.Certificate), names)) > 0
	authority := w.Ring.Issuer(c.Certificate)
	return c.keyFile != "" && authority.CA() != nil && !authority.CanSign() && (changes || w.Now.After(c.NotAfter))
}

// isProvided asks only for the names under which the host will be called.
func (w *rewriter) isProvided(c leaf) bool {
	endpoint, _, _ := net.SplitHostPort(w.Endpoint)
	called := append(w.host.NodeIPs(), endpoint)
	if w.host.Etcd != nil {
		member := w.host.Member()
		called = append(called, etcdconf.Hosts(slices.Concat(member.PeerURLs, member.ClientURLs)...)...)
	}
	_, names := w.subject(c)
	names = lists.Filter(names, func(name string) bool { return slices.Contains(called, name) })
	at, files := w.pathsOf(c), w.host.Provided
	ca := pki.EncodeCertificate(w.Ring.Issuer(c.Certificate).CA().Raw)
	certificate, key := pemIn(at.Certificate, files[at.Certificate]), pemIn(at.Key, files[at.Key])
	return pki.Fit(certificate, key, ca, w.Now, names...) == nil
}

// issueCertificates gives the host keys of its own. A certificate that kwiz cannot sign stays, with its key,
// unless another is provided.
func (w *rewriter) issueCertificates() error {
	for _, old := range w.leaves() {
		if w.needsProviding(old) && w.isProvided(old) {
			for _, name := range []string{old.file, old.keyFile} {
				w.edit(name, func(string) string { return string(w.host.Provided[w.paths.Path(name)]) })
			}
		}
		authority := w.Ring.Issuer(old.Certificate)
		if !authority.CanSign() || old.keyFile == "" {
			continue
		}
		commonName, names := w.subject(old)
		certificate, key, err := authority.Issue(old.Certificate, commonName, names, w.Now)
		switch {
		case err != nil:
		case kubeconfig.MatchString(old.file):
			err = w.embed(old.file, certificate, key)
		default:
			err = w.replace(old.file, old.keyFile, certificate, key)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", old.file, err)
		}
	}
	return nil
}

// ownKeyFile chooses among copies of a key the one whose path is most like the certificate's.
func ownKeyFile(certificate string, keyFiles []string) string {
	shared := func(other string) (n int) {
		for n < min(len(other), len(certificate)) && other[n] == certificate[n] {
			n++
		}
		return n
	}
	if len(keyFiles) == 0 {
		return ""
	}
	slices.Sort(keyFiles)
	return slices.MaxFunc(keyFiles, func(a, b string) int { return shared(a) - shared(b) })
}

func (w *rewriter) replace(file, keyFile string, certificate, key []byte) error {
	chain, err := pki.Swap(w.files[file].Content, certificate)
	if file == keyFile {
		chain = slices.Concat(certificate, key)
	}
	w.edit(keyFile, func(string) string { return string(key) })
	w.edit(file, func(string) string { return string(chain) })
	return err
}

func (w *rewriter) embed(file string, certificate, key []byte) error {
	text := w.files[file].Content
	old, _ := kube.ParseKubeconfig(text) // leaves has parsed it
	text, err := kube.Embed(text, old.Certificate(), certificate)
	if err == nil {
		text, err = kube.Embed(text, old.Key(), key)
	}
	w.edit(file, func(string) string { return string(text) })
	return err
}
