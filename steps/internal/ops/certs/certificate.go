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
	Kubelet = "kubelet"
	Admin   = "admin"
)

const superAdminConf = "/etc/kubernetes/super-admin.conf"

// Place is a file in which a host's own configuration has a certificate: in PEM, or in a kubeconfig.
type Place struct {
	File    string
	User    string // a static pod, Kubelet or Admin
	Address string // the HOST:PORT at which it is served, if it is

	ifCopy bool // it counts only if it is a copy of an admin's
}

// NeedsRestart reports whether a static pod must start anew to be sure to use the file.
// The API server watches the one that it serves, and etcd reads its own for every connection.
func (p Place) NeedsRestart() bool {
	return p.Address == "" && slices.Contains(step.APIComponents, p.User)
}

// Held is the certificate in a Place.
type Held struct {
	Place
	Certificate *x509.Certificate
	Issuer      pki.Authority
	Served      *x509.Certificate // what was shown at its Address, if anything
}

// Expired reports whether the certificate is not valid at a time.
func (h Held) Expired(now time.Time) bool {
	return now.After(h.Certificate.NotAfter) || now.Before(h.Certificate.NotBefore)
}

// Pressing reports whether it is time to act. A kubelet rotates its own before nine tenths of its life are over.
func (h Held) Pressing(now time.Time, notice time.Duration) bool {
	if h.User == Kubelet {
		notice = min(notice, h.Certificate.NotAfter.Sub(h.Certificate.NotBefore)/10)
	}
	return h.Expired(now) || h.Certificate.NotAfter.Sub(now) < notice
}

// Due reports whether a renewal for the term is worth making, if it can be made. It
// must gain a day, so that none shortens a certificate, and a second finds nothing to do.
func (h Held) Due(term pki.Term) bool {
	if h.User == Kubelet && !h.Pressing(term.From, term.Life) {
		return false
	}
	return h.Expired(term.From) || h.Issuer.End(term).Sub(h.Certificate.NotAfter) > min(24*time.Hour, term.Life/10)
}

// Signable reports whether its CA can sign at a time.
func (h Held) Signable(now time.Time) bool {
	return h.Issuer.CanSign() && now.Before(h.Issuer.CA().NotAfter)
}

// Outdated reports whether another certificate than the file's was served.
func (h Held) Outdated() bool { return h.Served != nil && !h.Served.Equal(h.Certificate) }

// ServesAPI reports whether it is the certificate that an API server shows.
func (h Held) ServesAPI() bool { return h.User == kubeadm.APIServer && h.Address != "" }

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

// places lists where the machine's manifests and units have certificates. kubeadm has no setting for the other files.
func places(m *cluster.Machine) (all []Place) {
	add := func(p Place) {
		if path.IsAbs(p.File) && !slices.ContainsFunc(all, func(o Place) bool { return o.File == p.File && o.User == p.User }) {
			all = append(all, p)
		}
	}
	member := m.Etcd()
	add(Place{File: member.Get("cert-file"), User: kubeadm.Etcd, Address: secureAddress(member.ClientURLs())})
	add(Place{File: member.Get("peer-cert-file"), User: kubeadm.Etcd, Address: secureAddress(member.PeerURLs())})
	for _, pair := range member.Pairs() {
		add(Place{File: pair.Certificate, User: kubeadm.Etcd})
		if member.Layout == etcdconf.StaticPod {
			add(Place{File: path.Join(path.Dir(pair.Certificate), "healthcheck-client.crt"), User: kubeadm.Etcd})
		}
	}
	if api := m.APIServer(); api.Exists() {
		add(Place{File: api.Flag("tls-cert-file"), User: kubeadm.APIServer, Address: api.Address()})
		for _, flag := range []string{"etcd-certfile", "kubelet-client-certificate", "proxy-client-cert-file"} {
			add(Place{File: api.Flag(flag), User: kubeadm.APIServer})
		}
		for _, component := range []string{kubeadm.ControllerManager, kubeadm.Scheduler} {
			for _, flag := range []string{"kubeconfig", "authentication-kubeconfig", "authorization-kubeconfig"} {
				add(Place{File: m.StaticPod(component).Flag(flag), User: component})
			}
		}
		add(Place{File: host.AdminConf, User: Admin})
		add(Place{File: superAdminConf, User: Admin})
		for _, reference := range m.References {
			add(Place{File: reference.File, User: Admin, ifCopy: true})
		}
	}
	if config, err := kube.ParseKubeconfig(m.Files[host.KubeletConf]); err == nil {
		add(Place{File: host.KubeletConf, User: Kubelet})
		if config.CertificateFile() == "" { // once the kubelet has rotated an embedded one, it prefers this
			add(Place{File: "/var/lib/kubelet/pki/kubelet-client-current.pem", User: Kubelet})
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
func (p Place) follow(files host.Files) Place {
	config, err := kube.ParseKubeconfig(files[p.File])
	switch {
	case err != nil || config.CertificateFile() == "":
	case path.IsAbs(config.CertificateFile()):
		p.File = config.CertificateFile()
	default:
		p.File = path.Join(path.Dir(p.File), config.CertificateFile())
	}
	return p
}

// belongs keeps what somebody has issued for a time of their choosing from being renewed, and any
// certificate but its own from being renewed for a node. earlier are those of the places before.
func belongs(m *cluster.Machine, h Held, earlier []Held) bool {
	if h.User == Kubelet {
		return h.Certificate.Subject.CommonName == "system:node:"+m.Name
	}
	return !h.ifCopy || slices.ContainsFunc(earlier, func(o Held) bool {
		return o.User == Admin && bytes.Equal(o.Certificate.RawSubject, h.Certificate.RawSubject) && bytes.Equal(o.Certificate.RawIssuer, h.Certificate.RawIssuer)
	})
}
