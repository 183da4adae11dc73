package steps

import (
	"context"
	"maps"
	"slices"
	"time"

	"kwiz/engine/event"
	"kwiz/steps/internal/ops/certs"
	"kwiz/steps/internal/pki"
)

// CertsStatus is a cluster's certificates. Its JSON form is that of kwiz certs status --json.
type CertsStatus struct {
	Cluster      string          `json:"cluster"`
	Practice     bool            `json:"practice,omitempty"`
	Certificates []CertStatus    `json:"certificates"` // by host
	Findings     []event.Finding `json:"findings"`
}

// CertStatus is a certificate on a host.
type CertStatus struct {
	Host      string    `json:"host"`
	File      string    `json:"file"`
	User      string    `json:"user"` // a component, "kubelet", "admin", or "ca" for a CA's own
	Subject   string    `json:"subject"`
	Issuer    string    `json:"issuer"`
	Expires   time.Time `json:"expires"`
	SANs      []string  `json:"sans,omitempty"`
	Serves    string    `json:"serves,omitempty"` // the HOST:PORT at which it is served
	Renewable bool      `json:"renewable"`        // a host has the key of its CA, which has not expired
	Stale     bool      `json:"stale,omitempty"`  // its user may still have an older one
}

// Certs reads the certificates on every host, and needs neither the API nor etcd. The error is ctx's.
func (c *Cluster) Certs(ctx context.Context) (CertsStatus, error) {
	cfg := c.reload()
	survey := c.survey(ctx, cfg, cfg.Hosts)
	p := certs.ReadPKI(ctx, survey)
	s := CertsStatus{Cluster: cfg.Name, Practice: c.Practice(), Certificates: []CertStatus{}}
	s.Findings = certs.CheckStatus(survey.Facts, p)
	for _, h := range p.Holders {
		all := slices.Clone(h.Certs)
		for _, file := range slices.Sorted(maps.Keys(h.CAs)) {
			all = append(all, certs.Cert{Location: certs.Location{File: file, User: "ca"}, Certificate: h.CAs[file]})
		}
		for _, held := range all {
			s.Certificates = append(s.Certificates, CertStatus{
				Host: h.Name, File: held.File, User: held.User,
				Subject: held.Certificate.Subject.CommonName, Issuer: held.Certificate.Issuer.CommonName,
				Expires: held.Certificate.NotAfter.UTC(), SANs: pki.Union(pki.Names(held.Certificate)),
				Serves: held.Address, Renewable: held.Signable(p.Term.From),
				Stale: held.Outdated() || held.NeedsRestart() && slices.Contains(h.Stale, held.User),
			})
		}
	}
	return s, ctx.Err()
}
