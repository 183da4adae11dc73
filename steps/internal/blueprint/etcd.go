package blueprint

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"kwiz/steps/internal/etcdconf"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/lists"
	"kwiz/steps/internal/pki"
)

// The paths of an external etcd member.
const (
	EtcdBinary   = "/usr/local/bin/etcd"
	EtcdUnit     = "etcd.service"
	EtcdUnitFile = "/etc/systemd/system/" + EtcdUnit
	EtcdSettings = "/etc/etcd/etcd.env"
	EtcdCA       = "/etc/etcd/pki/ca.crt"
	EtcdCAKey    = "/etc/etcd/pki/ca.key"
	EtcdCert     = "/etc/etcd/pki/member.crt"
	EtcdKey      = "/etc/etcd/pki/member.key"
	EtcdData     = "/var/lib/etcd"
)

// EtcdUnitText is the member's unit. It has systemd create the data directory.
const EtcdUnitText = `[Unit]
Description=etcd
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0

[Service]
Type=notify
User=etcd
StateDirectory=etcd
StateDirectoryMode=0700
EnvironmentFile=` + EtcdSettings + `
ExecStart=` + EtcdBinary + `
Restart=always
RestartSec=2
TimeoutStartSec=0

[Install]
WantedBy=multi-user.target
`

const etcdToken = "kwiz-create"

// Member is one of the members that bootstrap an external etcd.
type Member struct{ Name, Address string }

// PeerURL is the URL that the member advertises to its peers.
func (m Member) PeerURL() string { return "https://" + net.JoinHostPort(m.Address, "2380") }

// ClientURL is the URL that the member advertises to clients.
func (m Member) ClientURL() string { return "https://" + net.JoinHostPort(m.Address, "2379") }

// Settings returns the lines of the member's EtcdSettings file.
func (m Member) Settings(all []Member) []string {
	cluster := lists.Map(all, func(other Member) string { return other.Name + "=" + other.PeerURL() })
	return []string{
		"ETCD_NAME=" + m.Name, "ETCD_DATA_DIR=" + EtcdData,
		"ETCD_LISTEN_PEER_URLS=" + m.PeerURL(), "ETCD_INITIAL_ADVERTISE_PEER_URLS=" + m.PeerURL(),
		"ETCD_LISTEN_CLIENT_URLS=" + m.ClientURL() + ",https://127.0.0.1:2379",
		"ETCD_ADVERTISE_CLIENT_URLS=" + m.ClientURL(),
		"ETCD_INITIAL_CLUSTER=" + strings.Join(cluster, ","), "ETCD_INITIAL_CLUSTER_STATE=new",
		"ETCD_INITIAL_CLUSTER_TOKEN=" + etcdToken, "ETCD_CLIENT_CERT_AUTH=true",
		"ETCD_TRUSTED_CA_FILE=" + EtcdCA, "ETCD_CERT_FILE=" + EtcdCert, "ETCD_KEY_FILE=" + EtcdKey,
		"ETCD_PEER_CLIENT_CERT_AUTH=true", "ETCD_PEER_TRUSTED_CA_FILE=" + EtcdCA,
		"ETCD_PEER_CERT_FILE=" + EtcdCert, "ETCD_PEER_KEY_FILE=" + EtcdKey,
	}
}

// IsBootstrapMember reports whether a member was set up with Member.Settings.
func IsBootstrapMember(s etcdconf.Setup) bool {
	return s.Get("initial-cluster-token") == etcdToken && s.Get("initial-cluster-state") == "new"
}

// ExternalEtcd is how the API servers reach the members.
func ExternalEtcd(all []Member) *kubeadm.ExternalEtcd {
	if all == nil {
		return nil
	}
	const client = certsDir + "/apiserver-etcd-client"
	e := &kubeadm.ExternalEtcd{CAFile: certsDir + "/etcd/ca.crt", CertFile: client + ".crt", KeyFile: client + ".key"}
	e.Endpoints = lists.Map(all, Member.ClientURL)
	return e
}

// Pair is a certificate and its key, in PEM.
type Pair struct{ Certificate, Key []byte }

// NewEtcdCA creates a CA that is valid for ten years, as kubeadm does.
func NewEtcdCA(now time.Time) (Pair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, err
	}
	ca, err := cert.NewSelfSignedCACert(cert.Config{CommonName: "etcd-ca", NotBefore: now.Add(-5 * time.Minute)}, key)
	if err != nil {
		return Pair{}, err
	}
	text, err := keyutil.MarshalPrivateKeyToPEM(key)
	return Pair{pki.EncodeCertificate(ca.Raw), text}, err
}

// Issue signs a client certificate, which is a server certificate too if it has names.
// The certificate lasts as long as the CA, because kubeadm would never renew it.
func (ca Pair) Issue(now time.Time, commonName string, names ...string) (issued Pair, _ error) {
	own, err := pki.Parse(ca.Certificate)
	if err != nil {
		return issued, fmt.Errorf("%s: %w", EtcdCA, err)
	}
	authority, found := pki.FindAuthority(ca.Certificate, own, [][]byte{ca.Key})
	if !found {
		return issued, errors.New(EtcdCAKey + " is not the CA's key")
	}
	like := &x509.Certificate{
		PublicKey: own.PublicKey, NotBefore: own.NotBefore, NotAfter: own.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if names != nil {
		like.ExtKeyUsage = append(like.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	issued.Certificate, issued.Key, err = authority.Issue(like, commonName, names, now)
	return issued, err
}
