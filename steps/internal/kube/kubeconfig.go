package kube

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Kubeconfig is a kubeconfig read from a host. Only what is embedded in it is
// used: the files and commands that it may name are the host's, not this machine's.
type Kubeconfig struct {
	cluster *clientcmdapi.Cluster
	user    *clientcmdapi.AuthInfo
	whole   *clientcmdapi.Config
}

// ParseKubeconfig reads a kubeconfig's current context.
func ParseKubeconfig(text []byte) (Kubeconfig, error) {
	config, err := clientcmd.Load(text)
	if err != nil {
		return Kubeconfig{}, errors.New("the file is not a kubeconfig") // the parser's words could quote a key
	}
	context := config.Contexts[config.CurrentContext]
	if context == nil || config.Clusters[context.Cluster] == nil || config.AuthInfos[context.AuthInfo] == nil {
		return Kubeconfig{}, errors.New("the kubeconfig has no current context")
	}
	return Kubeconfig{config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo], config}, nil
}

// Server is the URL of the API server that it names.
func (k Kubeconfig) Server() string {
	if k.cluster == nil {
		return ""
	}
	return k.cluster.Server
}

var serverLine = regexp.MustCompile(`(?m)^[ \t-]*server: *["']?([^\s"']+)`)

// ServerIn is the first server in any kubeconfig, also one without a context, such as cluster-info's.
func ServerIn(kubeconfig []byte) string {
	if found := serverLine.FindSubmatch(kubeconfig); found != nil {
		return string(found[1])
	}
	return ""
}

// WithServer gives a kubeconfig another server in place of one, and leaves the rest of its text as it is.
func WithServer(kubeconfig []byte, old, server string) []byte {
	return serverLine.ReplaceAllFunc(kubeconfig, func(line []byte) []byte {
		if prefix, isOld := bytes.CutSuffix(line, []byte(old)); isOld {
			return append(slices.Clone(prefix), server...)
		}
		return line
	})
}

// CA is the cluster's CA certificate, in PEM.
func (k Kubeconfig) CA() []byte {
	if k.cluster == nil {
		return nil
	}
	return k.cluster.CertificateAuthorityData
}

// CAsWith is the CAs in another kubeconfig if they include this one's, as while a CA is being replaced, or else CA.
func (k Kubeconfig) CAsWith(other []byte) []byte {
	if config, err := clientcmd.Load(other); err == nil {
		for _, cluster := range config.Clusters {
			if bytes.Contains(cluster.CertificateAuthorityData, bytes.TrimSpace(k.CA())) {
				return cluster.CertificateAuthorityData
			}
		}
	}
	return k.CA()
}

// OtherCluster reports whether the two trust different CAs.
func (k Kubeconfig) OtherCluster(o Kubeconfig) bool {
	a, b := bytes.TrimSpace(k.cluster.CertificateAuthorityData), bytes.TrimSpace(o.cluster.CertificateAuthorityData)
	// One may hold a bundle, while a CA is being replaced.
	return !bytes.Contains(a, b) && !bytes.Contains(b, a)
}

// Certificate is the user's client certificate, in PEM.
func (k Kubeconfig) Certificate() []byte { return k.user.ClientCertificateData }

// Key is that certificate's private key, in PEM.
func (k Kubeconfig) Key() []byte { return k.user.ClientKeyData }

// Through renders the kubeconfig with another API server in place of its own.
func (k Kubeconfig) Through(server string) ([]byte, error) {
	config := k.whole.DeepCopy()
	config.Clusters[config.Contexts[config.CurrentContext].Cluster].Server = server
	return clientcmd.Write(*config)
}

// NewKubeconfig has one context, USER@CLUSTER, with all credentials embedded.
func NewKubeconfig(cluster, server, user string, ca, certificate, key []byte) ([]byte, error) {
	context := user + "@" + cluster
	return clientcmd.Write(clientcmdapi.Config{
		CurrentContext: context,
		Contexts:       map[string]*clientcmdapi.Context{context: {Cluster: cluster, AuthInfo: user}},
		Clusters:       map[string]*clientcmdapi.Cluster{cluster: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{
			user: {ClientCertificateData: certificate, ClientKeyData: key},
		},
	})
}

// IsOnlyFor reports whether the kubeconfig has nothing but that user's login to one cluster.
func (k Kubeconfig) IsOnlyFor(user string) bool {
	return len(k.whole.Clusters) == 1 && len(k.whole.AuthInfos) == 1 && k.whole.AuthInfos[user] != nil
}

// ClientTLS makes a client's TLS configuration from PEM.
func ClientTLS(ca, certificate, key []byte) (*tls.Config, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(ca) {
		return nil, errors.New("no CA certificate")
	}
	pair, err := tls.X509KeyPair(certificate, key)
	if err != nil {
		return nil, err
	}
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// CertificateFile is the path on the host of the user's certificate, if that is not embedded.
func (k Kubeconfig) CertificateFile() string {
	if len(k.Certificate()) > 0 {
		return ""
	}
	return k.user.ClientCertificate
}

// Embed gives a kubeconfig's user a certificate in place of the old one, and leaves the rest of the text as it is.
func Embed(kubeconfig, old, fresh []byte) ([]byte, error) {
	encode := func(pem []byte) []byte { return base64.StdEncoding.AppendEncode(nil, pem) }
	if !bytes.Contains(kubeconfig, encode(old)) {
		return nil, errors.New("the kubeconfig's client-certificate-data is not on one line")
	}
	return bytes.ReplaceAll(kubeconfig, encode(old), encode(fresh)), nil
}
