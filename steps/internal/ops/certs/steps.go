package certs

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"

	"kwiz/engine"
	"kwiz/steps/internal/cluster"
	"kwiz/steps/internal/host"
	"kwiz/steps/internal/kubeadm"
	"kwiz/steps/internal/pki"
	"kwiz/steps/internal/step"
)

// A certificate is signed anew for the key that it has. So each change is of one file, and
// neither a crash nor a server that is just reading ever finds a certificate beside the wrong key.

// renew signs the certificates for a new term.
func renew(s *cluster.Survey, p PKI, m *cluster.Machine, due []Cert) engine.Step {
	base := engine.Step{ID: "renew", Title: fmt.Sprintf("Renew %d certificates", len(due))}
	if len(due) == 1 {
		base.Title = "Renew 1 certificate"
	}
	return recertify(s, p, m, base, due, func(ctx context.Context, c Cert) ([]byte, error) {
		term, names := pki.Term{From: time.Now(), Life: p.Term.Life}, pki.Names(c.Certificate)
		if !c.due(term) {
			return nil, nil
		}
		if c.servesAPI() {
			names = append(names, wantedSANs(s.Facts, m, nil)...)
		}
		engine.Logf(ctx, "%s: valid until %s", c.File, date(c.Issuer.End(term)))
		return c.Issuer.Renew(c.Certificate, names, term)
	})
}

// addNames gives an API server's certificate the names that it lacks. Its dates stay.
func addNames(s *cluster.Survey, p PKI, m *cluster.Machine, serving Cert, names []string) engine.Step {
	base := engine.Step{ID: "sans", Title: "Add SANs to certificate"}
	return recertify(s, p, m, base, []Cert{serving}, func(ctx context.Context, c Cert) ([]byte, error) {
		lacking := pki.Beyond(pki.Names(c.Certificate), names)
		if len(lacking) == 0 {
			return nil, nil
		}
		engine.Logf(ctx, "%s: added SAN %s", c.File, strings.Join(lacking, ", "))
		return c.Issuer.Rename(c.Certificate, append(pki.Names(c.Certificate), lacking...))
	})
}

// signer returns the certificate that is to replace c, in PEM, or nil if c is to stay.
type signer func(ctx context.Context, c Cert) ([]byte, error)

// recertify reads each certificate afresh, and replaces it with what sign makes of it.
func recertify(s *cluster.Survey, p PKI, m *cluster.Machine, base engine.Step, certs []Cert, sign signer) engine.Step {
	base.Timeout = s.Timeouts.Step
	if slices.ContainsFunc(certs, func(c Cert) bool { return c.User == kubelet }) {
		base.Disrupts = kubeletRestart(s, m)
	}
	base.Do = func(ctx context.Context) error {
		engine.Logf(ctx, "the old files are kept in %s", host.OldCertificates(s.Facts.Time))
		for _, c := range certs {
			text, now, err := reread(ctx, s, m, c)
			if err != nil {
				return err
			}
			if !slices.Equal(now.RawSubject, c.Certificate.RawSubject) {
				return engine.Refuse("%s has become the certificate of %q since the plan was made", c.File, now.Subject)
			}
			c.Certificate, c.Issuer = now, p.Ring.Issuer(now)
			signed, err := sign(ctx, c)
			if err == nil && signed == nil {
				continue
			} else if err == nil {
				text, err = withCertificate(text, signed)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", c.File, err)
			}
			var unit []string
			if c.User == kubelet {
				unit = []string{"kubelet"}
			}
			if err := s.Host(m).Recertify(ctx, c.File, text, s.Facts.Time, unit...); err != nil {
				return err
			}
		}
		return nil
	}
	return base
}

func reread(ctx context.Context, s *cluster.Survey, m *cluster.Machine, c Cert) ([]byte, *x509.Certificate, error) {
	files, err := s.Host(m).Read(ctx, c.File)
	if err != nil {
		return nil, nil, err
	}
	certificate, err := CertificateIn(files[c.File])
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", c.File, err)
	}
	return files[c.File], certificate, nil
}

// awaitServed waits until a handshake shows each certificate that is served as it is in its file.
func awaitServed(s *cluster.Survey, m *cluster.Machine, certs []Cert) engine.Step {
	return engine.Step{
		ID: "served", Title: "Verify served certificates", Timeout: s.Timeouts.Ready,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			for _, c := range certs {
				served := func(ctx context.Context) error { return serves(ctx, s, m, c) }
				if err := engine.Await(ctx, c.User+" to serve "+c.File, served); err != nil {
					return engine.WithFix(err, "Restart "+c.User+" on "+m.Name+
						": a container that mounts the file instead of its directory keeps the old certificate.")
				}
				engine.Logf(ctx, "%s serves %s", c.Address, c.File)
			}
			return nil
		},
	}
}

func serves(ctx context.Context, s *cluster.Survey, m *cluster.Machine, c Cert) error {
	_, want, err := reread(ctx, s, m, c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, s.Timeouts.Request)
	defer cancel()
	shown, err := s.Host(m).Served(ctx, c.Address)
	if err == nil && !shown.Equal(want) {
		return engine.NotYet("the served certificate is still the one that expires on %s", date(shown.NotAfter))
	}
	return engine.Retryable(err)
}

// awaitHeartbeat waits until the API takes a write from the machine's kubelet. That a node is Ready
// proves nothing: it stays so for as long as there is no controller manager to say otherwise.
func awaitHeartbeat(s *cluster.Survey, m *cluster.Machine) engine.Step {
	return engine.Step{
		ID: "heartbeat", Title: "Wait for kubelet heartbeat", Timeout: s.Timeouts.Ready,
		Harmless: true, Interruptible: true, Skippable: true,
		Do: func(ctx context.Context) error {
			before, err := s.API.Heartbeat(ctx, m.Name)
			if err != nil {
				return err
			}
			return step.WaitForHeartbeat(ctx, s, m, "the kubelet on "+m.Name+" to report", before)
		},
	}
}

// recordSANs adds names to kubeadm-config, from which a joining control plane makes its certificate.
func recordSANs(s *cluster.Survey, names []string) engine.Step {
	edit := func(ctx context.Context, c kubeadm.ClusterConfig, text []byte) ([]byte, error) {
		lacking := pki.Beyond(c.SANs, names)
		if len(lacking) == 0 {
			return text, nil
		}
		engine.Logf(ctx, "apiServer.certSANs: added %s", strings.Join(lacking, ", "))
		return kubeadm.Set(text, append(c.SANs, lacking...), "apiServer", "certSANs")
	}
	return step.EditKubeadmConfig(s, "sans", edit)
}

// kubeletRestart is step.KubeletRestart, unless there is no quorum to keep: the new certificates are to restore it.
func kubeletRestart(s *cluster.Survey, m *cluster.Machine) engine.Disruption {
	if s.Facts.APIProblem != nil || !s.Facts.Etcd.HasQuorum() {
		return engine.Nothing
	}
	return step.KubeletRestart(s, m)
}
