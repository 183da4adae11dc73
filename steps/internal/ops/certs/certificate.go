package certs

import (
	"bytes"
	"crypto/x509"
	"net/url"
	"path"
	"slices"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
)

// The users of certificates, besides the static pods.
const (
	kubelet = "kubelet"
	admin   = "admin"
)

// Location is a file in which a host's own configuration has a certificate: in PEM, or in a kubeconfig.
type Location struct {
	File    string
	User    string // a static pod's name, "kubelet" or "admin"
	Address string // the HOST:PORT at which it is served, if it is

	ifCopy bool // the file counts only if it is a copy of an admin's kubeconfig
}

// NeedsRestart reports whether a static pod must restart to be sure to use the file.
// The API server watches the certificate that it serves, and etcd reads its own for every connection.
func (l Location) NeedsRestart() bool {
	return l.Address == "" && slices.Contains(step.APIComponents, l.User)
}

// Cert is the certificate in a Location.
type Cert struct {
	Location
	Certificate *x509.Certificate
	Issuer      pki.Authority
	Served      *x509.Certificate // what a handshake at its Address showed, if anything
}

// expired reports whether the certificate is not valid at a time.
func (c Cert) expired(now time.Time) bool {
	return now.After(c.Certificate.NotAfter) || now.Before(c.Certificate.NotBefore)
}

// expiring reports whether the certificate ends within the notice period.
// A kubelet rotates its own certificate before nine tenths of its life are over.
func (c Cert) expiring(now time.Time, notice time.Duration) bool {
	if c.User == kubelet {
		notice = min(notice, c.Certificate.NotAfter.Sub(c.Certificate.NotBefore)/10)
	}
	return c.expired(now) || c.Certificate.NotAfter.Sub(now) < notice
}

// due reports whether a renewal for the term is worth making. A renewal must gain a day,
// so that it never shortens a certificate, and a second renewal finds nothing to do.
func (c Cert) due(term pki.Term) bool {
	if c.User == kubelet && !c.expiring(term.From, term.Life) {
		return false
	}
	return c.expired(term.From) || c.Issuer.End(term).Sub(c.Certificate.NotAfter) > min(24*time.Hour, term.Life/10)
}

// Signable reports whether the certificate's CA can sign at a time.
func (c Cert) Signable(now time.Time) bool {
	return c.Issuer.CanSign() && now.Before(c.Issuer.CA().NotAfter)
}

// Outdated reports whether another certificate than the file's was served.
func (c Cert) Outdated() bool { return c.Served != nil && !c.Served.Equal(c.Certificate) }

// servesAPI reports whether an API server serves the certificate.
func (c Cert) servesAPI() bool { return c.User == kubeadm.APIServer && c.Address != "" }

// CertificateIn finds the certificate in PEM text, or embedded in a kubeconfig.
func CertificateIn(text []byte) (*x509.Certificate, error) {
	if config, err := kube.ParseKubeconfig(text); err == nil {
		text = config.Certificate()
	}
	return pki.Parse(text)
}

// withCertificate is the same text, with another certificate in the place of that one.
func withCertificate(text, certificate []byte) ([]byte, error) {
	config, err := kube.ParseKubeconfig(text)
	if err != nil {
		return pki.Swap(text, certificate)
	}
	fresh, err := pki.Swap(config.Certificate(), certificate)
	if err != nil {
		return nil, err
	}
	return kube.Embed(text, config.Certificate(), fresh)
}

// locations lists the files in which the machine's manifests and units have certificates, and kubeadm's fixed files.
func locations(m *cluster.Machine) (all []Location) {
	add := func(l Location) {
		listed := slices.ContainsFunc(all, func(o Location) bool { return o.File == l.File && o.User == l.User })
		if path.IsAbs(l.File) && !listed {
			all = append(all, l)
		}
	}
	member := m.Etcd()
	add(Location{File: member.Get("cert-file"), User: kubeadm.Etcd, Address: secureAddress(member.ClientURLs())})
	add(Location{File: member.Get("peer-cert-file"), User: kubeadm.Etcd, Address: secureAddress(member.PeerURLs())})
	for _, pair := range member.Pairs() {
		add(Location{File: pair.Certificate, User: kubeadm.Etcd})
		if member.Layout == etcdconf.StaticPod {
			add(Location{File: path.Join(path.Dir(pair.Certificate), "healthcheck-client.crt"), User: kubeadm.Etcd})
		}
	}
	if api := m.APIServer(); api.Exists() {
		add(Location{File: api.Flag("tls-cert-file"), User: kubeadm.APIServer, Address: api.Address()})
		for _, flag := range []string{"etcd-certfile", "kubelet-client-certificate", "proxy-client-cert-file"} {
			add(Location{File: api.Flag(flag), User: kubeadm.APIServer})
		}
		for _, component := range []string{kubeadm.ControllerManager, kubeadm.Scheduler} {
			for _, flag := range []string{"kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"} {
				add(Location{File: m.StaticPod(component).Flag(flag), User: component})
			}
		}
		add(Location{File: host.AdminConf, User: admin})
		add(Location{File: "/etc/kubernetes/super-admin.conf", User: admin})
		for _, reference := range m.References {
			add(Location{File: reference.File, User: admin, ifCopy: true})
		}
	}
	if config, err := kube.ParseKubeconfig(m.Files[host.KubeletConf]); err == nil {
		add(Location{File: host.KubeletConf, User: kubelet})
		if config.CertificateFile() == "" { // once the kubelet has rotated an embedded certificate, it uses this file
			add(Location{File: "/var/lib/kubelet/pki/kubelet-client-current.pem", User: kubelet})
		}
	}
	return all
}

func secureAddress(urls []string) string {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil && u.Scheme == "https" {
			return u.Host
		}
	}
	return ""
}

// follow leads from a kubeconfig that names its certificate's file to that file.
func (l Location) follow(files host.Files) Location {
	config, err := kube.ParseKubeconfig(files[l.File])
	switch {
	case err != nil || config.CertificateFile() == "":
	case path.IsAbs(config.CertificateFile()):
		l.File = config.CertificateFile()
	default:
		l.File = path.Join(path.Dir(l.File), config.CertificateFile())
	}
	return l
}

// belongs reports whether kwiz may renew a certificate. A kubelet's must be its own node's. One in another kubeconfig
// must be a copy of an admin's among the earlier ones, since somebody may have issued it for a limited time on purpose.
func belongs(m *cluster.Machine, c Cert, earlier []Cert) bool {
	own := c.Certificate
	if c.User == kubelet {
		return own.Subject.CommonName == "system:node:"+m.Name
	}
	return !c.ifCopy || slices.ContainsFunc(earlier, func(o Cert) bool {
		return o.User == admin && bytes.Equal(o.Certificate.RawSubject, own.RawSubject) &&
			bytes.Equal(o.Certificate.RawIssuer, own.RawIssuer)
	})
}
