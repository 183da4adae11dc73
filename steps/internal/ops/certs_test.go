package ops_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"time"

	"kwiz/steps/internal/finding"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/ops/certs"
	"kwiz/steps/internal/pki"
)

// certSet is what every control plane holds: a serving and a client certificate with so many days left, from one CA.
type certSet struct {
	days, caDays int
	keyless      bool
	mutate       func(cp1 *certs.Holder)
}

func (v certSet) on(w *world) certs.PKI {
	public, key, _ := ed25519.GenerateKey(rand.Reader)
	ca := &x509.Certificate{Subject: pkix.Name{CommonName: "kubernetes"}, IsCA: true, BasicConstraintsValid: true}
	sign := func(template *x509.Certificate, days int) *x509.Certificate {
		template.NotBefore, template.NotAfter = w.Time.AddDate(-1, 0, 0), w.Time.AddDate(0, 0, days)
		der, _ := x509.CreateCertificate(rand.Reader, template, ca, public, key)
		c, _ := x509.ParseCertificate(der)
		return c
	}
	root, leaf := sign(ca, v.caDays), sign(new(x509.Certificate), v.days)
	var keys [][]byte
	if der, _ := x509.MarshalPKCS8PrivateKey(key); !v.keyless {
		keys = append(keys, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
	}
	p := certs.PKI{Term: pki.Term{From: w.Time, Life: 365 * 24 * time.Hour}}
	p.Ring = pki.NewRing([][]byte{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Raw})}, keys)
	for _, m := range w.APIServers() {
		h := &certs.Holder{Machine: m, CAs: map[string]*x509.Certificate{"ca.crt": root, "etcd/ca.crt": root}}
		for _, address := range []string{m.Address + ":6443", ""} {
			h.Certs = append(h.Certs, certs.Cert{Location: certs.Location{File: "/pki/a.crt", User: kubeadm.APIServer, Address: address}, Certificate: leaf, Issuer: p.Ring.Issuer(leaf)})
		}
		p.Holders = append(p.Holders, h)
	}
	if v.mutate != nil {
		v.mutate(p.Holders[0])
	}
	return p
}

func (v certSet) status(w *world) finding.List { return certs.CheckStatus(w.Facts, v.on(w)) }
func (v certSet) renewal(w *world) finding.List {
	return certs.Renew.Check(w.Facts, struct{}{}, certs.Renewal{Cluster: w.Facts, PKI: v.on(w)})
}

func (v certSet) addSAN(w *world) finding.List {
	return certs.AddSAN.Check(w.Facts, certs.SANOptions{SANs: []string{"new.example"}}, v.on(w))
}

func apiDown(w *world) { w.APIProblem, w.EtcdProblem, w.Nodes, w.Etcd = errDown, errDown, nil, nil }

var (
	usual = certSet{days: 100, caDays: 3000}

	certsStories = []story{
		{"all is well", 3, nil, usual.status, ""},
		{"expired, without an API", 1, apiDown, certSet{days: -1, caDays: 3000}.status, "cert-expired? cp1"},
		{"expiring with the CA", 1, nil, certSet{days: 9, caDays: 9}.status, "cert-expiring? cp1; ca-expiring? cp1"},
		{"an external CA is no news", 1, nil, certSet{days: 100, caDays: 3000, keyless: true}.status, ""},
		{"renewed without a restart", 3, nil, certSet{100, 3000, false, func(h *certs.Holder) { h.Stale = []string{kubeadm.Scheduler} }}.status, "cert-unused? cp1"},
		{"no host answers", 1, func(w *world) { apiDown(w); w.cutOff("cp1", errDown) }, usual.status, "unreachable cp1"},

		{"a renewal", 3, nil, usual.renewal, ""},
		{"a renewal without an API", 3, apiDown, certSet{days: -1, caDays: 3000}.renewal, ""},
		{"a renewal on one control plane", 1, nil, usual.renewal, "short-outage? prod"},
		{"a renewal with an external CA", 2, nil, certSet{days: 100, caDays: 3000, keyless: true}.renewal, "external-ca cp1, cp2"},
		{"an external CA that has signed for long", 2, nil, certSet{days: 1000, caDays: 3000, keyless: true}.renewal, ""},
		{"a renewal with an expired CA", 2, apiDown, certSet{days: 100, caDays: -1}.renewal, "ca-expired cp1, cp2"},
		{"a renewal that the CA cuts short", 2, nil, certSet{days: 100, caDays: 200}.renewal, "ca-expiring? cp1, cp2"},
		{"a renewal with a damaged file", 3, nil, certSet{100, 3000, false, func(h *certs.Holder) { h.Damaged = []string{"a.crt"} }}.renewal, "cert-unreadable cp1"},
		{"a renewal on a host that lags", 3, func(w *world) { w.Machines["cp2"].ClockAhead = -time.Hour }, usual.renewal, "clock-skew cp2"},
		{"a renewal without a worker", 3, cutOff("w1", errDown), usual.renewal, "peer-unreachable? w1"},
		{"a renewal without a control plane", 3, cutOff("cp3", errDown), usual.renewal, "peer-unreachable? cp3; left-behind cp3"},

		{"a name", 1, nil, usual.addSAN, ""},
		{"a name with an external CA", 1, nil, certSet{days: 1000, caDays: 3000, keyless: true}.addSAN, "external-ca cp1"},
		{"a name for an unlisted control plane", 3, func(w *world) { w.unlist("cp3") }, usual.addSAN, "left-behind cp3"},
	}
)
