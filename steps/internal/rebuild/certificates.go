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
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// leaf is a certificate that is no CA's, in a file of its own or in a kubeconfig.
type leaf struct {
	*x509.Certificate
	file string
}

func isPEM(file archive.File) bool { return bytes.Contains(file.Content, []byte("-----BEGIN ")) }

func (w *rewriter) leaves() (all []leaf) {
	for _, name := range slices.Sorted(maps.Keys(w.files)) {
		text := w.files[name].Content
		if config, err := kube.ParseKubeconfig(text); kubeconfig.MatchString(name) && err == nil {
			text = config.Certificate()
		}
		if c, err := pki.Parse(text); err == nil && !c.IsCA {
			all = append(all, leaf{c, name})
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

// Unsignable lists the certificates that will not do for the new host, and whose CA's key is missing.
func (c Cluster) Unsignable(h *Host) (files []string) {
	for _, old := range h.Templates() {
		w := c.rewriter(h, old)
		for _, certificate := range w.leaves() {
			commonName, names := w.subject(certificate)
			added := pki.Beyond(pki.Names(certificate.Certificate), names)
			changes := commonName != certificate.Subject.CommonName || len(added) > 0
			authority := c.Ring.Issuer(certificate.Certificate)
			if authority.CA() != nil && !authority.CanSign() && (changes || c.Now.After(certificate.NotAfter)) {
				files = append(files, certificate.file)
			}
		}
	}
	return files
}

// issueCertificates gives the host keys of its own. A certificate that kwiz cannot sign stays, with its key.
func (w *rewriter) issueCertificates() error {
	holders := map[pki.KeyID][]string{}
	for name, file := range w.files {
		for _, id := range pki.Keys(file.Content) {
			holders[id] = append(holders[id], name)
		}
	}
	for _, old := range w.leaves() {
		authority, keyFiles := w.Ring.Issuer(old.Certificate), holders[pki.IDOfCertificate(old.Certificate)]
		embedded := kubeconfig.MatchString(old.file)
		if !authority.CanSign() || len(keyFiles) == 0 && !embedded {
			continue
		}
		commonName, names := w.subject(old)
		certificate, key, err := authority.Issue(old.Certificate, commonName, names, w.Now)
		switch {
		case err != nil:
		case embedded:
			err = w.embed(old.file, certificate, key)
		default:
			err = w.replace(old.file, ownKeyFile(old.file, keyFiles), certificate, key)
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
