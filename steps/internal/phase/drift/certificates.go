package drift

import (
	"context"
	"crypto/x509"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kube"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
)

// Certificate is one that kubeadm renews in an upgrade. A renewal keeps the names that it has.
type Certificate struct {
	Name string // as kubeadm certs renew takes it
	File string
	Own  string // what a renewal would take from it, if anything
}

// renewable has kubeadm's certificates and their CAs. A relative path starts from certificatesDir.
var renewable = []struct{ name, file, ca string }{
	{"apiserver", "apiserver.crt", "ca.crt"},
	{"apiserver-kubelet-client", "apiserver-kubelet-client.crt", "ca.crt"},
	{"front-proxy-client", "front-proxy-client.crt", "front-proxy-ca.crt"},
	{"apiserver-etcd-client", "apiserver-etcd-client.crt", "etcd/ca.crt"},
	{"etcd-server", "etcd/server.crt", "etcd/ca.crt"},
	{"etcd-peer", "etcd/peer.crt", "etcd/ca.crt"},
	{"etcd-healthcheck-client", "etcd/healthcheck-client.crt", "etcd/ca.crt"},
	{"admin.conf", host.AdminConf, "ca.crt"},
	{"super-admin.conf", "/etc/kubernetes/super-admin.conf", "ca.crt"},
	{"controller-manager.conf", "/etc/kubernetes/controller-manager.conf", "ca.crt"},
	{"scheduler.conf", "/etc/kubernetes/scheduler.conf", "ca.crt"},
}

func whole(config kubeadm.ClusterConfig, file string) string {
	if path.IsAbs(file) {
		return file
	}
	return path.Join(config.CertsDir, file)
}

// CertificateFiles lists the files on a control plane that an upgrade may renew.
func CertificateFiles(config kubeadm.ClusterConfig) (files []string) {
	for _, c := range renewable {
		files = append(files, whole(config, c.file))
	}
	return files
}

func readCertificates(ctx context.Context, s *cluster.Survey, m *cluster.Machine) (found []Certificate, _ error) {
	config := s.Facts.Kubeadm
	var paths []string
	for _, c := range renewable {
		paths = append(paths, whole(config, c.file), whole(config, c.ca))
	}
	files, err := s.Host(m).Read(ctx, lists.Distinct(paths)...)
	for _, c := range renewable {
		text := files[whole(config, c.file)]
		if text == nil || config.External && path.Dir(c.ca) == "etcd" {
			continue
		}
		if path.Ext(c.file) == ".conf" {
			text = embeddedCertificate(text)
		}
		own := whyOwn(text, files[whole(config, c.ca)], s.Facts.Time.Add(config.CertificateLife()))
		found = append(found, Certificate{c.name, whole(config, c.file), own})
	}
	return found, err
}

func embeddedCertificate(kubeconfig []byte) []byte {
	parsed, err := kube.ParseKubeconfig(kubeconfig)
	if err != nil {
		return nil
	}
	return parsed.Certificate()
}

// whyOwn says what a certificate would lose if the CA signed it anew, to last until some time.
func whyOwn(certificate, ca []byte, until time.Time) string {
	chain, err := cert.ParseCertsPEM(certificate)
	if err != nil {
		return "contains no certificate"
	}
	authorities, _ := cert.ParseCertsPEM(ca) // without one, nothing is its work
	isIssuer := func(ca *x509.Certificate) bool { return chain[0].CheckSignatureFrom(ca) == nil }
	switch {
	case !slices.ContainsFunc(authorities, isIssuer):
		return "is from another CA"
	case chain[0].NotAfter.After(until.Add(24 * time.Hour)):
		return "is valid for longer than a renewed certificate"
	}
	return ""
}

// OwnCertificates lists those that kubeadm must not renew.
func (n *Node) OwnCertificates() []Certificate {
	if n == nil {
		return nil
	}
	return lists.Filter(n.Certificates, func(c Certificate) bool { return c.Own != "" })
}

// Renewable names the other certificates. If the node could not be read, those are the stacked member's.
func (n *Node) Renewable() (ofEtcd, others []string) {
	if n == nil {
		return []string{"etcd-server", "etcd-peer", "etcd-healthcheck-client"}, nil
	}
	for _, c := range n.Certificates {
		switch {
		case c.Own != "":
		case strings.HasPrefix(c.Name, "etcd-"):
			ofEtcd = append(ofEtcd, c.Name)
		default:
			others = append(others, c.Name)
		}
	}
	return ofEtcd, others
}
