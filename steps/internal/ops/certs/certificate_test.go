package certs

import (
	"crypto/x509"
	"fmt"
	"strings"
	"testing"
	"time"

	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/systemd"
)

func TestLocationsAreWhereTheHostSaysTheyAre(t *testing.T) {
	pod := func(name, flags string) []byte {
		return fmt.Appendf(nil, "spec: {containers: [{name: %s, image: x, command: [%s]}]}", name, strings.Join(strings.Fields(flags), ", "))
	}
	m := &cluster.Machine{Facts: &host.Facts{State: host.State{
		EtcdUnit:   systemd.Service{Unit: "etcd.service", Program: "/usr/local/bin/etcd", EnvFiles: []string{"/etc/etcd.env"}},
		References: []host.Reference{{File: host.AdminConf}, {File: "/root/.kube/config"}},
		Files: host.Files{
			host.Manifests + "/kube-apiserver.yaml": pod("kube-apiserver", `--advertise-address=192.0.2.1 --tls-cert-file=/etc/kubernetes/ssl/apiserver.crt
				--etcd-certfile=/etc/ssl/etcd/ssl/node-a.pem --etcd-cafile=/etc/ssl/etcd/ssl/ca.pem --client-ca-file=/etc/kubernetes/ssl/ca.crt`),
			host.Manifests + "/kube-scheduler.yaml": pod("kube-scheduler", "--kubeconfig=/etc/s.conf --authentication-kubeconfig=/etc/s.conf"),
			host.KubeletConf: []byte(`{current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], clusters: [{name: c, cluster: {server: x}}],
				users: [{name: u, user: {client-certificate: ssl/kubelet.pem}}]}`),
			"/etc/etcd.env": []byte(`ETCD_ADVERTISE_CLIENT_URLS=https://192.0.2.1:2379
ETCD_CERT_FILE=/etc/ssl/etcd/ssl/member-a.pem
ETCD_PEER_CERT_FILE=/etc/ssl/etcd/ssl/member-a.pem
ETCD_TRUSTED_CA_FILE=/etc/ssl/etcd/ssl/ca.pem
ETCDCTL_CERT=/etc/ssl/etcd/ssl/admin-a.pem
`),
		},
	}}}
	var got strings.Builder
	for _, p := range locations(m) {
		fmt.Fprintln(&got, p.follow(m.Files), p.NeedsRestart())
	}
	fmt.Fprintln(&got, m.Trust())
	const want = `{/etc/ssl/etcd/ssl/member-a.pem etcd 192.0.2.1:2379 false} false
{/etc/ssl/etcd/ssl/admin-a.pem etcd  false} false
{/etc/kubernetes/ssl/apiserver.crt kube-apiserver 192.0.2.1:6443 false} false
{/etc/ssl/etcd/ssl/node-a.pem kube-apiserver  false} true
{/etc/s.conf kube-scheduler  false} true
{/etc/kubernetes/admin.conf admin  false} false
{/etc/kubernetes/super-admin.conf admin  false} false
{/root/.kube/config admin  true} false
{/etc/kubernetes/ssl/kubelet.pem kubelet  false} false
[/etc/kubernetes/ssl/ca.crt /etc/ssl/etcd/ssl/ca.pem]
`
	if got.String() != want {
		t.Errorf("got\n%s", &got)
	}
}

func TestWhatIsDue(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		user     string
		from, to time.Duration
		due      bool
	}{
		{admin, -2 * day, 363 * day, true},
		{admin, -time.Hour, 365*day - time.Hour, false},
		{admin, -day, 36500 * day, false},
		{admin, 400 * day, 765 * day, true}, // signed by a clock that was ahead
		{kubelet, -320 * day, 45 * day, false},
		{kubelet, -335 * day, 30 * day, true},
		{kubelet, -day, day, false},
		{kubelet, -2 * day, -day, true},
	} {
		h := Cert{Location: Location{User: c.user}, Certificate: &x509.Certificate{NotBefore: now.Add(c.from), NotAfter: now.Add(c.to)}}
		if got := h.due(pki.Term{From: now, Life: 365 * day}); got != c.due {
			t.Errorf("%+v: due is %v", c, got)
		}
	}
}

func TestOnlyACopyOfAnAdminsKubeconfigIsRenewed(t *testing.T) {
	held := func(subject, issuer string, ifCopy bool) Cert {
		return Cert{Location: Location{User: admin, ifCopy: ifCopy}, Certificate: &x509.Certificate{RawSubject: []byte(subject), RawIssuer: []byte(issuer)}}
	}
	m, admins := new(cluster.Machine), []Cert{held("admin", "ca", false)}
	if !belongs(m, held("admin", "ca", true), admins) || belongs(m, held("contractor", "ca", true), admins) || belongs(m, held("admin", "other", true), admins) {
		t.Error("a copy is not told from another's kubeconfig")
	}
}
